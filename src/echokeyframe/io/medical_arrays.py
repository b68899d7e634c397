"""The array files of medical imaging tools: NIfTI, MetaImage and NRRD.

Each lists its axes fastest first, as (W, H, T), and none has a sure way to mark time.
"""

import io
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from echokeyframe.clip import Box
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.arrays import read_values, stream_of
from echokeyframe.io.containers import bytes_left
from echokeyframe.io.stream import MIN_SIDE, Stream, check_loadable, check_size, cut_off, volume

_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "usec": 1e-6}
_MILLIMETRES = {"mm": 1.0, "meter": 1e3, "micron": 1e-3}
_LONGEST_STEP_S = 0.5
"""No cine is slower than this. Such times are frame numbers, or a default."""
_COLOUR_COUNTS = (3, 4)
_METAIMAGE_TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_LONGEST_LINE = 65536
_NRRD_SPATIAL_KINDS = ("domain", "space", "???", "none")


def open_nifti(file: BinaryIO) -> Stream:
    import nibabel  # Slow to import, and few users need it.

    is_second_version = file.read(7)[4:] == b"n+2"
    file.seek(0)
    image: Any = (nibabel.Nifti2Image if is_second_version else nibabel.Nifti1Image).from_stream(file)  # type: ignore[arg-type]
    # ITK keeps colour on the fifth axis, and other tools on the fourth.
    has_colour_axis = image.ndim > 3 and image.shape[-1] in _COLOUR_COUNTS and math.prod(image.shape[2:-1]) > 1
    is_colour_still = image.shape[2:] == (1, 1, 3)
    channels = image.shape[-1] if has_colour_axis or is_colour_still else 1
    width, height, count = _plane_and_count(image.shape[:-1] if channels > 1 else image.shape)
    if channels > 1:
        check_loadable(image.shape, image.get_data_dtype().itemsize)
    data = image.dataobj.reshape((width, height, count, channels))

    def frames() -> Iterator[np.ndarray]:
        try:
            # Each colour is a whole clip in the file, and a compressed file cannot be read out of order.
            values = np.asarray(data) if channels > 1 else data
            for index in range(count):
                frame = values[:, :, index].transpose(1, 0, 2)
                yield structured_to_unstructured(frame[..., 0]) if frame.dtype.names else frame
        except (OSError, ValueError):
            raise cut_off("it is shorter than its header says") from None

    stream = stream_of(frames(), (count, height, width))
    zooms, (space_unit, time_unit) = image.header.get_zooms(), image.header.get_xyzt_units()
    if image.shape[:2] == (width, height):
        _set_spacing(stream, zooms[0], zooms[1], _MILLIMETRES.get(space_unit))
    # Only the fourth axis is time. CAMUS keeps its frames on the third, with no rate. A step of 1 was never set.
    if image.shape[3:4] == (count,) and time_unit in _SECONDS and zooms[3] != 1:
        _set_times(stream, np.arange(count) * float(zooms[3]) * _SECONDS[time_unit])
    return stream


@contextmanager
def open_metaimage(file: BinaryIO, path: Path | None) -> Iterator[Stream]:
    """Read here, since ITK, the only well-kept library for this format, is a very large install."""
    header = _metaimage_header(file)
    sizes = [int(size) for size in header["DimSize"].split()]
    width, height, count = _plane_and_count(sizes)
    element_type = header["ElementType"].removesuffix("_ARRAY")
    channels = int(header.get("ElementNumberOfChannels", 1))
    if element_type not in _METAIMAGE_TYPES or channels not in (1, *_COLOUR_COUNTS):
        raise EchoKeyframeError("its pixels are of a type that is not supported.")
    is_big_endian = _is_true(header, "BinaryDataByteOrderMSB") or _is_true(header, "ElementByteOrderMSB")
    dtype = np.dtype(_METAIMAGE_TYPES[element_type]).newbyteorder(">" if is_big_endian else "<")
    shape = (count, height, width, channels)

    with ExitStack() as stack:
        if header["ElementDataFile"].upper() != "LOCAL":
            file = stack.enter_context(_data_file(header["ElementDataFile"], path).open("rb"))
        data = _metaimage_data(file, header, math.prod(shape) * dtype.itemsize)
        stream = stream_of((read_values(data, shape[1:], dtype) for _ in range(count)), shape)
        if sizes[:2] == [width, height]:
            x, y, *_ = map(float, header.get("ElementSpacing", "1 1").split())
            _set_spacing(stream, x, y, 1.0)
        _set_times(stream, _plus_timestamps(header, count))
        yield stream


def open_nrrd(file: BinaryIO, path: Path | None) -> Stream:
    import nrrd

    try:
        header = nrrd.read_header(file)
        sizes, kinds = header["sizes"].tolist(), header.get("kinds") or ["domain"] * len(header["sizes"])
        axes = _nrrd_axes(sizes, kinds)
        check_loadable(sizes, _nrrd_item_bytes(header["type"]))
        for key in header.keys() & {"data file", "datafile"}:
            header[key] = str(_data_file(header[key], path).absolute())
        # The library reads a real file through its descriptor, which a user's file object may not have.
        values = nrrd.read_data(header, io.BytesIO(file.read()))
    except nrrd.NRRDError:
        raise cut_off("its header and its data disagree") from None

    x_axis, y_axis, time_axis, *colour_axis = axes
    arranged = np.moveaxis(values, [time_axis, y_axis, x_axis, *colour_axis], range(len(axes)))
    stream = stream_of(arranged.reshape(*arranged.shape[:3], -1), arranged.shape)
    steps = _nrrd_steps(header)
    is_millimetres = set(header.get("space units", ["mm"])) == {"mm"} and "units" not in header
    _set_spacing(stream, steps[x_axis], steps[y_axis], 1.0 if is_millimetres else None)
    _set_times(stream, _nrrd_times(header, time_axis, steps[time_axis]))
    return stream


def _plane_and_count(sizes: Sequence[int]) -> tuple[int, int, int]:
    """The width, height and number of frames, whatever axes of length 1 lie among them."""
    lengths = [int(size) for size in sizes if size != 1]
    if len(lengths) > 3:
        raise volume()
    width, height, count = (*lengths, 1, 1, 1)[:3]
    if count >= MIN_SIDE > min(width, height):
        raise EchoKeyframeError(f"its shape is {tuple(sizes)}, so its axes are not in the order (W, H, T).")
    check_size(width, height, count)
    return width, height, count


def _set_spacing(stream: Stream, x: float, y: float, unit_mm: float | None) -> None:
    if not (x > 0 and y > 0):
        return
    stream.pixel_aspect = float(x / y)
    # Every tool writes 1 where it knows no spacing.
    if unit_mm and (x, y) != (1, 1):
        stream.spacings = ((Box(0, 0, *stream.size), (float(x * unit_mm), float(y * unit_mm))),)


def _set_times(stream: Stream, times_s: Sequence[float] | np.ndarray) -> None:
    if len(times_s) == stream.expected_frames and np.median(np.diff(times_s)) < _LONGEST_STEP_S:
        stream.times_s, stream.timing = times_s, "header"


def _plus_timestamps(header: Mapping[str, Any], count: int) -> list[float]:
    """The Plus toolkit gives each frame's time, in seconds, in MetaImage and NRRD alike."""
    keys = (f"Seq_Frame{index:04d}_Timestamp" for index in range(count))
    return [float(header[key]) for key in keys if key in header]


def _data_file(name: str, header_path: Path | None) -> Path:
    """Only a file beside the header is opened, so that a header cannot reach others."""
    if name.startswith("LIST") or "%" in name:
        raise EchoKeyframeError("its data is split over many files, which is not supported. Save it as one file.")
    if header_path is None:
        raise EchoKeyframeError("its data is in a second file, so it must be given as a path.")
    path = header_path.with_name(name.replace("\\", "/").rpartition("/")[2])
    if not path.is_file():
        raise EchoKeyframeError(f"its data file, {path.name}, is not beside it.")
    return path


def _metaimage_header(file: BinaryIO) -> dict[str, str]:
    """Lines of `key = value`, of which the last names the data."""
    header: dict[str, str] = {}
    while "ElementDataFile" not in header:
        line = file.readline(_LONGEST_LINE)
        if not line:
            raise cut_off("it ends within its header")
        key, _, value = line.decode(errors="surrogateescape").partition("=")
        header[key.strip()] = value.strip()
    if not header.keys() >= {"DimSize", "ElementType"}:
        raise NotACineError("it is a MetaIO object with no pictures.")
    return header


def _is_true(header: Mapping[str, str], key: str) -> bool:
    return header.get(key, "").lower() in ("true", "1")


def _metaimage_data(file: BinaryIO, header: Mapping[str, str], length: int) -> BinaryIO:
    """A file that stands at the first of exactly `length` bytes of pixels."""
    skipped = int(header.get("HeaderSize", 0))
    if skipped == -1:  # The pixels are the file's last bytes.
        skipped = max(bytes_left(file) - length, 0)
    file.seek(skipped, io.SEEK_CUR)
    if _is_true(header, "CompressedData"):
        check_loadable([length], 1)
        any_wrapper = zlib.MAX_WBITS | 32
        file = io.BytesIO(zlib.decompressobj(any_wrapper).decompress(file.read(), length + 1))
    if bytes_left(file) < length:
        raise cut_off("it is shorter than its header says")
    if bytes_left(file) > length:
        raise EchoKeyframeError("its pixel data is longer than its header describes, so the pictures may be scrambled.")
    return file


def _nrrd_axes(sizes: Sequence[int], kinds: Sequence[str]) -> list[int]:
    """The axes of x, y and time, and of colour if there is one."""
    axes = [axis for axis, size in enumerate(sizes) if size > 1]
    colour = [axis for axis in axes if sizes[axis] in _COLOUR_COUNTS and kinds[axis] not in _NRRD_SPATIAL_KINDS][:1]
    # 3D Slicer puts time first, as a list. With no such axis, it is the slowest.
    arranged = sorted(set(axes) - set(colour), key=lambda axis: (kinds[axis] not in _NRRD_SPATIAL_KINDS, axis))
    _plane_and_count([sizes[axis] for axis in arranged])
    return arranged + colour


def _nrrd_item_bytes(type_name: str) -> int:
    """At most."""
    return 1 if "char" in type_name or "8" in type_name else 2 if "short" in type_name or "16" in type_name else 8


def _nrrd_steps(header: Mapping[str, Any]) -> np.ndarray:
    """The distance between samples along each axis, or NaN."""
    if "space directions" in header:
        return np.linalg.norm(np.asarray(header["space directions"], float), axis=1)
    return np.abs(header.get("spacings", np.full(len(header["sizes"]), np.nan)))


def _nrrd_times(header: Mapping[str, Any], axis: int, step: float) -> Sequence[float] | np.ndarray:
    count = int(header["sizes"][axis])
    unit = header["units"][axis] if "units" in header else header.get(f"axis {axis} units", "")
    if f"axis {axis} index values" in header and header.get(f"axis {axis} index type") != "text":
        return np.array(header[f"axis {axis} index values"].split(), float) * _SECONDS.get(unit, 1)
    if unit in _SECONDS:
        return np.arange(count) * step * _SECONDS[unit]
    return _plus_timestamps(header, count)
