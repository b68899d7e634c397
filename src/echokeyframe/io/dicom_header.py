"""What a DICOM header says about a cine: its kind, timing, region and pixel shape.

Section numbers are those of the DICOM standard, part 3.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.uid import EnhancedUSVolumeStorage, MediaStorageDirectoryStorage

from echokeyframe.clip import Box, Spacing, Timing
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.stream import cut_off
from echokeyframe.notices import Notice

_BAD_VECTOR = Notice("bad_frame_times", "The Frame Time Vector does not fit the frames, so it was not used.")
_OTHER_MODALITIES = {"CR", "CT", "DX", "MG", "MR", "NM", "OPT", "PT", "RF", "RTDOSE", "SEG", "SM", "XA"}
_SPATIAL_INCREMENTS = {Tag("SliceLocationVector"), Tag("GridFrameOffsetVector")}
# Region Spatial Format and Region Data Type, C.8.5.5.1.1 and C.8.5.5.1.2.
_FORMAT_2D, _TISSUE = 1, 1
_ECG_TRACE, _CENTIMETRES = 10, 3
_STRIPS = {2: "M-mode", 3: "spectral Doppler"}
# The bits of Image Type's fourth value, C.8.5.6.1.1.
_IMAGING_2D, _M_MODE, _SPECTRAL, _VOLUME = 0x0001, 0x0022, 0x000C, 0x0440


def values(header: Dataset, keyword: str) -> list[Any]:
    value = header.get(keyword)
    return list(value) if isinstance(value, MultiValue | list) else [] if value in (None, "") else [value]


def numbers(header: Dataset, keyword: str) -> NDArray[np.float64]:
    """An optional numeric attribute. One that is malformed counts as absent."""
    try:
        found = np.array(values(header, keyword), float)
    except ValueError:
        return np.empty(0)
    return found if np.isfinite(found).all() else np.empty(0)


def explain_no_pixels(header: Dataset) -> EchoKeyframeError:
    sop_class = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    if sop_class == MediaStorageDirectoryStorage:
        return NotACineError("it is a DICOMDIR, an index of other files.")
    if "Rows" in header or not sop_class or "Image Storage" in sop_class.name or not len(header):
        return cut_off("it ends before its pixel data")
    return NotACineError("it is a DICOM report or another object with no pictures.")


def require_cine(header: Dataset) -> None:
    if header.get("Modality") in _OTHER_MODALITIES:
        raise NotACineError(f"its modality is {header.Modality}, not ultrasound.")
    image_type = values(header, "ImageType")
    modes = int(image_type[3], 16) if len(image_type) > 3 and re.fullmatch("[0-9A-F]{4}", image_type[3]) else 0
    is_spatial = _SPATIAL_INCREMENTS.intersection(values(header, "FrameIncrementPointer"))
    if header.get("SOPClassUID") == EnhancedUSVolumeStorage or modes & _VOLUME or is_spatial:
        raise NotACineError("it is a 3D volume, not a 2D cine.")
    if strip := _strip_kind(header, modes):
        raise NotACineError(f"it is {strip}, not a 2D cine.")


def frame_times(header: Dataset, count: int) -> tuple[NDArray[np.float64] | None, Timing, list[Notice]]:
    """Times in seconds, their origin, and warnings. Recommended Display Frame Rate is only for playback (C.7.6.5)."""
    vector, step, rate = (numbers(header, keyword) for keyword in ("FrameTimeVector", "FrameTime", "CineRate"))
    increments = vector[1:] if len(vector) == count else vector
    found: dict[Timing, NDArray[np.float64]] = {}
    if len(increments) == count - 1 and (increments > 0).all():
        is_running_total = count > 5 and (np.diff(increments) > 0.3 * increments[0]).all()
        found["frame_time_vector"] = np.array([0, *(increments if is_running_total else np.cumsum(increments))]) / 1000
    if len(step) and step[0] > 0:
        found["frame_time"] = np.arange(count) * step[0] / 1000
    if len(rate) and rate[0] > 0:
        found["cine_rate"] = np.arange(count) / rate[0]
    points_at_step = Tag("FrameTime") in values(header, "FrameIncrementPointer") and "frame_time" in found
    timing: Timing = "frame_time" if points_at_step else next(iter(found), "unknown")
    is_vector_bad = len(vector) > 0 and "frame_time_vector" not in found and not points_at_step
    return (
        found.get(timing),
        timing,
        [_BAD_VECTOR] if is_vector_bad else [],
    )


def tissue_region(header: Dataset) -> tuple[Box | None, float]:
    """The largest B-mode region if it fits the picture, and a pixel's width over its height."""
    regions = [(box, item) for box, item in _regions(header) if item.get("RegionSpatialFormat") == _FORMAT_2D]
    regions = [(box, item) for box, item in regions if item.get("RegionDataType") == _TISSUE]
    box, item = max(regions, key=lambda region: _area(region[0]), default=(None, Dataset()))
    deltas = np.abs([*numbers(item, "PhysicalDeltaY"), *numbers(item, "PhysicalDeltaX")])
    shapes = (numbers(header, "PixelAspectRatio"), numbers(header, "PixelSpacing"), deltas)
    aspect = next((float(shape[1] / shape[0]) for shape in shapes if len(shape) == 2 and (shape > 0).all()), 1.0)
    # A region far outside the picture was written for a larger one, so none of its corners can be trusted.
    if box is None or box.right > 1.02 * header.Columns or box.bottom > 1.02 * header.Rows:
        return None, aspect
    box = box._replace(right=min(box.right, header.Columns), bottom=min(box.bottom, header.Rows))
    return (box if min(box.width, box.height) >= 32 else None), aspect


def spacings(header: Dataset) -> tuple[tuple[Box, Spacing], ...]:
    found = []
    for box, item in _regions(header):
        units = {item.get("PhysicalUnitsXDirection"), item.get("PhysicalUnitsYDirection")}
        deltas = 10 * np.abs([*numbers(item, "PhysicalDeltaX"), *numbers(item, "PhysicalDeltaY")])
        fits = box.right <= 1.02 * header.Columns and box.bottom <= 1.02 * header.Rows
        if (
            item.get("RegionSpatialFormat") == _FORMAT_2D
            and units == {_CENTIMETRES}
            and fits
            and np.count_nonzero(deltas) == 2
        ):
            found.append((box, (float(deltas[0]), float(deltas[1]))))
    return tuple(found)


def ecg_region(header: Dataset) -> Box | None:
    boxes = (box for box, item in _regions(header) if item.get("RegionDataType") == _ECG_TRACE)
    return next((box for box in boxes if box.right <= header.Columns and box.bottom <= header.Rows), None)


def r_wave_frames(header: Dataset, times_s: NDArray[np.float64] | None) -> tuple[int, ...] | None:
    if times_s is None:
        return None
    waves, margin = numbers(header, "RWaveTimeVector") / 1000, np.median(np.diff(times_s))
    inside = waves[(waves > -margin) & (waves < times_s[-1] + margin)]
    return tuple(sorted({int(np.abs(times_s - wave).argmin()) for wave in inside})) or None


def tag_texts(header: Dataset, keywords: Sequence[str]) -> dict[str, str | None]:
    return {keyword: "\\".join(map(str, values(header, keyword))) or None for keyword in keywords}


def scanner_bpm(header: Dataset) -> float | None:
    """Scanners write 0 when no ECG is connected."""
    return next((float(rate) for rate in numbers(header, "HeartRate") if rate > 0), None)


def sop_instance_uid(header: Dataset) -> str | None:
    uid = str(header.get("SOPInstanceUID", ""))
    return uid if re.fullmatch(r"[0-9.]{1,64}", uid) else None


def _regions(header: Dataset) -> list[tuple[Box, Dataset]]:
    found = []
    for item in header.get("SequenceOfUltrasoundRegions") or []:
        corners = [item.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
        if all(isinstance(corner, int) and corner >= 0 for corner in corners):
            found.append((Box(corners[0], corners[1], corners[2] + 1, corners[3] + 1), item))
    return found


def _area(box: Box) -> int:
    return max(box.width, 0) * max(box.height, 0)


def _strip_kind(header: Dataset, modes: int) -> str | None:
    """M-mode and spectral pictures carry a small 2D view, so go by the largest region."""
    areas = [(_area(box), item.get("RegionSpatialFormat")) for box, item in _regions(header)]
    if areas := [(area, kind) for area, kind in areas if kind in (_FORMAT_2D, *_STRIPS)]:
        return _STRIPS.get(max(areas)[1])
    if modes & _IMAGING_2D:
        return None
    return "M-mode" if modes & _M_MODE else "spectral Doppler" if modes & _SPECTRAL else None
