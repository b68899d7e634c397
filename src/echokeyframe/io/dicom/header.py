"""What a DICOM header says about a cine: its kind, its regions and the size of its pixels."""

import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.uid import EnhancedUSVolumeStorage

from echokeyframe.clip import Box, Spacing
from echokeyframe.errors import NotACineError
from echokeyframe.io.stream import Stream, volume

OTHER_MODALITIES = {"CR", "CT", "DX", "MG", "MR", "NM", "OPT", "PT", "RF", "RTDOSE", "SEG", "SM", "XA"}
_SPATIAL_INCREMENTS = {Tag("SliceLocationVector"), Tag("GridFrameOffsetVector")}
_PHILIPS_SLICES = Tag(0x3001, 0x1001)
"""In a Cartesian 4D export, Number of Frames counts volumes, and this private tag counts the slices of each."""
# Region Spatial Format, Region Data Type and Physical Units: C.8.5.5.1.1, C.8.5.5.1.2 and C.8.5.5.1.15.
_FORMAT_2D = 1
_STRIPS = {2: "M-mode", 3: "spectral Doppler"}
_TISSUE, _COLOUR_FLOW, _ECG_TRACE = 1, 2, 10
_CENTIMETRES = 3
# The bits of Image Type's fourth value, C.8.5.6.1.1.
_IMAGING_2D, _M_MODE, _SPECTRAL, _COLOUR_DOPPLER, _VOLUME = 0x0001, 0x0022, 0x000C, 0x0110, 0x0440
_OVERSHOOT = 1.02
"""A region that reaches further past the picture was written for a larger one, so nothing in it can be trusted."""
_SMALLEST_REGION = 32
_WARNINGS_LOCK = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """For all work on a header: pydicom's warnings quote its values, which may name the patient."""
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        yield


def values(header: Dataset, keyword: str) -> list[Any]:
    value = header.get(keyword)
    if isinstance(value, MultiValue | list):
        return list(value)
    return [] if value in (None, "") else [value]


def numbers(header: Dataset, keyword: str) -> NDArray[np.float64]:
    """An optional numeric attribute. One that is malformed counts as absent."""
    try:
        found = np.array(values(header, keyword), float)
    except ValueError:
        return np.empty(0)
    return found if np.isfinite(found).all() else np.empty(0)


def positive(header: Dataset, keyword: str) -> float | None:
    """Scanners write 0 for what they do not know."""
    return next((float(number) for number in numbers(header, keyword) if number > 0), None)


def frame_groups(header: Dataset, group: str) -> list[Dataset]:
    """One functional group's item for each frame, or the one that they share (C.7.6.16)."""
    for sequence in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if items := [frame[group][0] for frame in header.get(sequence) or [] if frame.get(group)]:
            return items
    return []


def require_cine(header: Dataset) -> None:
    if header.get("Modality") in OTHER_MODALITIES:
        raise NotACineError(f"its modality is {header.Modality}, not ultrasound.")
    if _is_volume(header):
        raise volume()
    if strip := _strip_kind(header):
        raise NotACineError(f"it is {strip}, not a 2D cine.")
    if len({item.get("DataType") for item in frame_groups(header, "ImageDataTypeSequence")}) > 1:
        raise NotACineError("it stores tissue and Doppler data as separate frames, which is not supported.")


def describe(header: Dataset, tags: Sequence[str]) -> Stream:
    """A stream with no frames or times yet."""
    box, item = _tissue_region(header)
    is_usable = box is not None and _fits(box, header) and min(box.width, box.height) >= _SMALLEST_REGION
    traces = [box for box, item in _regions(header) if item.get("RegionDataType") == _ECG_TRACE and _fits(box, header)]
    has_colour_region = any(item.get("RegionDataType") == _COLOUR_FLOW for _, item in _regions(header))
    uid = str(header.get("SOPInstanceUID", ""))
    return Stream(
        size=(header.Columns, header.Rows),
        frames=[],
        is_dicom=True,
        pixel_aspect=_pixel_aspect(header, item),
        region=_within(box, header) if box and is_usable else None,
        sop_instance_uid=uid if re.fullmatch(r"[0-9.]{1,64}", uid) else None,
        scanner_bpm=positive(header, "HeartRate"),
        spacings=_spacings(header),
        ecg_region=_within(traces[0], header) if traces else None,
        # Ultrasound Color Data Present is no guide: scanners set it for a coloured ECG or logo.
        colour_doppler=has_colour_region or bool(_modes(header) & _COLOUR_DOPPLER),
        tags={keyword: _text(header, keyword) for keyword in tags},
    )


def _text(header: Dataset, keyword: str) -> str | None:
    found = values(header, keyword) or values(getattr(header, "file_meta", Dataset()), keyword)
    return "\\".join(map(str, found)) or None


def _modes(header: Dataset) -> int:
    image_type = values(header, "ImageType")
    return int(image_type[3], 16) if len(image_type) > 3 and re.fullmatch("[0-9A-F]{4}", image_type[3]) else 0


def _is_volume(header: Dataset) -> bool:
    if _modes(header) & _VOLUME or _SPATIAL_INCREMENTS.intersection(values(header, "FrameIncrementPointer")):
        return True
    if _PHILIPS_SLICES in header and header[_PHILIPS_SLICES].value not in (None, 1, b"\x01\0\0\0"):
        return True
    if header.get("SOPClassUID") != EnhancedUSVolumeStorage:
        return False
    # This class also holds a single plane over time. Only its functional groups can tell.
    planes = {
        tuple(numbers(item, "ImagePositionVolume")) for item in frame_groups(header, "PlanePositionVolumeSequence")
    }
    stack_places = {item.get("InStackPositionNumber") for item in frame_groups(header, "FrameContentSequence")}
    return len(planes) > 1 or len(stack_places) > 1 or not header.get("PerFrameFunctionalGroupsSequence")


def _strip_kind(header: Dataset) -> str | None:
    """M-mode and spectral pictures carry a small 2D view, so go by the largest region."""
    areas = [(box.area, item.get("RegionSpatialFormat")) for box, item in _regions(header)]
    if areas := [(area, kind) for area, kind in areas if kind in (_FORMAT_2D, *_STRIPS)]:
        return _STRIPS.get(max(areas)[1])
    modes = _modes(header)
    if modes & _IMAGING_2D:
        return None
    return "M-mode" if modes & _M_MODE else "spectral Doppler" if modes & _SPECTRAL else None


def _regions(header: Dataset) -> list[tuple[Box, Dataset]]:
    found = []
    for item in header.get("SequenceOfUltrasoundRegions") or []:
        corners = [item.get(f"RegionLocation{corner}") for corner in ("MinX0", "MinY0", "MaxX1", "MaxY1")]
        if all(isinstance(corner, int) and corner >= 0 for corner in corners):
            found.append((Box(corners[0], corners[1], corners[2] + 1, corners[3] + 1), item))
    return found


def _flat_regions(header: Dataset) -> list[tuple[Box, Dataset]]:
    return [(box, item) for box, item in _regions(header) if item.get("RegionSpatialFormat") == _FORMAT_2D]


def _tissue_region(header: Dataset) -> tuple[Box | None, Dataset]:
    """The largest B-mode region."""
    regions = [(box, item) for box, item in _flat_regions(header) if item.get("RegionDataType") == _TISSUE]
    return max(regions, key=lambda region: region[0].area) if regions else (None, Dataset())


def _fits(box: Box, header: Dataset) -> bool:
    return box.area > 0 and box.right <= _OVERSHOOT * header.Columns and box.bottom <= _OVERSHOOT * header.Rows


def _within(box: Box, header: Dataset) -> Box:
    return box._replace(right=min(box.right, header.Columns), bottom=min(box.bottom, header.Rows))


def _pair(across_and_down: NDArray[np.float64]) -> Spacing | None:
    """A delta is negative where the picture is flipped, and zero where it is a placeholder."""
    if len(across_and_down) != 2 or not across_and_down.all():
        return None
    return abs(float(across_and_down[0])), abs(float(across_and_down[1]))


def _deltas_mm(region: Dataset) -> Spacing | None:
    return _pair(10 * np.concatenate([numbers(region, "PhysicalDeltaX"), numbers(region, "PhysicalDeltaY")]))


def _pixel_spacing(header: Dataset) -> Spacing | None:
    """Pixel Spacing gives the step between rows first (10.7.1.3)."""
    holder = next(iter(frame_groups(header, "PixelMeasuresSequence")), header)
    return _pair(numbers(holder, "PixelSpacing")[::-1])


def _pixel_aspect(header: Dataset, tissue_region: Dataset) -> float:
    shape = _pair(numbers(header, "PixelAspectRatio")[::-1]) or _pixel_spacing(header) or _deltas_mm(tissue_region)
    return shape[0] / shape[1] if shape else 1.0


def _spacings(header: Dataset) -> tuple[tuple[Box, Spacing], ...]:
    calibrated = [
        (box, spacing)
        for box, item in _flat_regions(header)
        if item.get("PhysicalUnitsXDirection") == item.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and (spacing := _deltas_mm(item))
    ]
    if calibrated:
        # One region that overshoots shows that the picture was resized, and then all of them are stale.
        is_stale = any(box.area and not _fits(box, header) for box, _ in calibrated)
        return () if is_stale else tuple((_within(box, header), spacing) for box, spacing in calibrated)
    spacing = _pixel_spacing(header)
    # Converters write 1 where they know no spacing.
    return ((Box(0, 0, header.Columns, header.Rows), spacing),) if spacing and spacing != (1, 1) else ()
