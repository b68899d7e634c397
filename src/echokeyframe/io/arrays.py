"""Arrays, tensors, and files that hold one array: NumPy, NIfTI and MetaImage."""

import math
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.containers import bytes_left
from echokeyframe.io.stream import Decode, Stream, check_size, cut_off

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_METAIMAGE_TYPES = {"MET_UCHAR": "u1", "MET_USHORT": "u2", "MET_SHORT": "i2", "MET_FLOAT": "f4", "MET_DOUBLE": "f8"}


def open_array(array: Any) -> Stream:
    if hasattr(array, "detach"):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    array = np.asarray(array)
    if array.ndim == 4 and array.shape[1] in (1, 3):
        array = array.transpose(0, 2, 3, 1)
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4)):
        raise NotACineError(f"its shape is {array.shape}, which is one picture. Stack the frames as (T, H, W).")
    if not (array.ndim == 3 or (array.ndim == 4 and array.shape[3] in (1, 3, 4))) or array.dtype.kind not in "buif":
        raise EchoKeyframeError(f"expected numbers shaped (T, H, W) or (T, H, W, 3), not {array.dtype} {array.shape}.")
    check_size(array.shape[2], array.shape[1], len(array))
    return Stream((array.shape[2], array.shape[1]), _decoders(array))


def open_npy(file: BinaryIO) -> Stream:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    open_array(np.broadcast_to(np.zeros((), dtype), shape))
    if bytes_left(file) < math.prod(shape) * dtype.itemsize:
        raise cut_off("it is shorter than its header says")
    return open_array(
        np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(
            shape, order="F" if is_fortran else "C"
        )
    )


def open_nifti(file: BinaryIO) -> Stream:
    import nibabel  # Slow to import, and few users need it.

    is_second_version = file.read(7)[4:] == b"n+2"
    file.seek(0)
    image = (nibabel.Nifti2Image if is_second_version else nibabel.Nifti1Image).from_stream(file)  # type: ignore[arg-type]
    width, height, *rest = image.shape
    if sum(length > 1 for length in rest) > 1:
        raise NotACineError("it is a 3D volume over time, not a 2D cine.")
    count = math.prod(rest)
    check_size(width, height, count)
    data, zooms = image.dataobj.reshape((width, height, count)), image.header.get_zooms()  # type: ignore[attr-defined]
    # Only the fourth axis is time. CAMUS keeps its frames on the third, with no rate.
    step = _SECONDS.get(image.header.get_xyzt_units()[1], 0) * float(zooms[3]) if rest[1:2] == [count] else 0
    return Stream(
        (width, height),
        _decoders(data[..., index].T for index in range(count)),
        times_s=[index * step for index in range(count)],
        timing="header",
        pixel_aspect=float(zooms[0] / zooms[1]) if zooms[1] else 1.0,
    )


def open_metaimage(file: BinaryIO, path: Path | None) -> Stream:
    lines = file.read(65536).decode("latin-1").splitlines()
    header = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
    if path is None or header["ElementDataFile"] in ("LOCAL", "LIST"):
        raise EchoKeyframeError("a MetaImage must be given as the path of an .mhd file, beside its one data file.")
    width, height, *rest = map(int, header["DimSize"].split())
    shape = (math.prod(rest), height, width)
    check_size(width, height, shape[0])
    order = ">" if header.get("BinaryDataByteOrderMSB") == "True" else "<"
    dtype = np.dtype(order + _METAIMAGE_TYPES[header["ElementType"]])
    data = path.with_name(Path(header["ElementDataFile"]).name).read_bytes()
    if header.get("CompressedData") == "True":
        data = zlib.decompressobj().decompress(data, math.prod(shape) * dtype.itemsize)
    spacing = [float(value) for value in header.get("ElementSpacing", "1 1").split()]
    stream = open_array(np.frombuffer(data, dtype).reshape(shape))
    stream.pixel_aspect = spacing[0] / spacing[1]
    return stream


def _decoders(frames: Iterable[NDArray]) -> Iterable[Decode]:
    return (partial(_picture, frame) for frame in frames)


def _picture(frame: NDArray, _halvings: int | None) -> NDArray:
    if frame.dtype.names:
        frame = structured_to_unstructured(frame)
    return frame if frame.ndim == 2 else frame[..., 0] if frame.shape[2] == 1 else frame[..., :3]
