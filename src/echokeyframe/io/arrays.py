"""Frames that are in memory, and NumPy's files."""

import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.containers import archive
from echokeyframe.io.continuity import check_time_is_first
from echokeyframe.io.pictures import decode_picture
from echokeyframe.io.pixels import shrink
from echokeyframe.io.sources import CHANNEL_COUNTS, is_pil_image
from echokeyframe.io.stream import MIN_SIDE, Decode, Stream, check_loadable, check_sides, check_size, cut_off

_FRAMES_A_BATCH = 16
_CINE_NAMES = {"video", "frames", "clip", "cine", "image", "images"}
"""Where an .npz holds several stacks, such as a clip and its masks, one of these names picks the clip."""


def open_array(array: Any) -> Stream:
    array = _time_first(_as_numpy(array))
    stream = stream_of(array, array.shape)
    if array.ndim == 3 and array.dtype == np.uint8 and array.flags.c_contiguous:
        stream.frames = _block_decoders(array)
    return stream


def open_frames(frames: Sequence[Any]) -> Stream:
    """PIL images, arrays or tensors, one for each frame."""
    height, width = as_picture(frames[0]).shape[:2]
    check_size(width, height, len(frames))

    def pictures() -> Iterator[NDArray]:
        for index, picture in enumerate(map(as_picture, frames)):
            if picture.shape[:2] != (height, width):
                raise EchoKeyframeError(f"frame {index} differs in size from the first frame.")
            yield picture

    return Stream((width, height), decoders(pictures()), len(frames))


def open_decoder(decoder: Any) -> Stream:
    """A torchcodec `VideoDecoder`."""
    count, times = len(decoder), list[float]()

    def pictures() -> Iterator[NDArray]:
        for start in range(0, count, _FRAMES_A_BATCH):
            batch = decoder.get_frames_in_range(start, min(start + _FRAMES_A_BATCH, count))
            times.extend(batch.pts_seconds.tolist())
            yield from map(as_picture, batch.data)

    height, width = as_picture(decoder[0]).shape[:2]
    check_size(width, height, count)
    return Stream((width, height), decoders(pictures()), count, times, "timestamps")


def open_npy(file: IO[bytes]) -> Stream:
    shape, is_fortran, dtype = _npy_header(file)
    arranged = _time_first(np.broadcast_to(np.zeros((), dtype), shape)).shape
    check_size(arranged[2], arranged[1], arranged[0])
    if not is_fortran and shape[0] == arranged[0]:
        return stream_of((read_values(file, shape[1:], dtype) for _ in range(shape[0])), arranged)
    check_loadable(shape, dtype.itemsize)
    return open_array(read_values(file, shape[::-1], dtype).T if is_fortran else read_values(file, shape, dtype))


@contextmanager
def open_zip(file: IO[bytes]) -> Iterator[Stream]:
    """An .npz. Any other ZIP is left for the user to unpack."""
    with zipfile.ZipFile(file) as zipped:
        if not all(name.endswith(".npy") for name in zipped.namelist()):
            raise archive()
        with zipped.open(_cine_member(zipped)) as member:
            yield open_npy(member)


def stream_of(frames: Iterable[NDArray], shape: Sequence[int]) -> Stream:
    """The frames of a (T, H, W, ...) array, whose axes may be in another order than they seem."""
    count, height, width = shape[:3]
    check_size(width, height, count)
    return Stream((width, height), decoders(map(_channels_last, frames)), count, check_frames=check_time_is_first)


def as_picture(frame: Any) -> NDArray:
    """One frame as (H, W) or (H, W, 3)."""
    picture = decode_picture(frame, 0, True) if is_pil_image(frame) else _as_numpy(frame)
    has_channels = picture.ndim == 3 and (picture.shape[0] in CHANNEL_COUNTS or picture.shape[2] in CHANNEL_COUNTS)
    if picture.dtype.kind not in "buif" or not (picture.ndim == 2 or has_channels):
        raise EchoKeyframeError(
            f"a frame must be numbers shaped (H, W), (H, W, 3) or (3, H, W), not {picture.dtype} {picture.shape}."
        )
    picture = _channels_last(picture)
    check_sides(picture.shape[1], picture.shape[0])
    return picture


def read_values(file: IO[bytes], shape: Sequence[int], dtype: np.dtype) -> NDArray:
    length = math.prod(shape) * dtype.itemsize
    data = file.read(length)
    if len(data) < length:
        raise cut_off("it is shorter than its header says")
    return np.frombuffer(data, dtype).reshape(shape)


def decoders(pictures: Iterable[NDArray]) -> Iterator[Decode]:
    return (partial(_decoded, picture) for picture in pictures)


def _block_decoders(frames: NDArray[np.uint8]) -> Iterator[Decode]:
    """Frames that are halved a block at a time, as one tall picture. OpenCV shares that between cores."""
    height, width = frames.shape[1:]

    @lru_cache(maxsize=2)
    def block(number: int, halvings: int) -> NDArray:
        tall = frames[number * _FRAMES_A_BATCH : (number + 1) * _FRAMES_A_BATCH].reshape(-1, width)
        return shrink(tall, (width >> halvings, len(tall) >> halvings)).reshape(
            -1, height >> halvings, width >> halvings
        )

    def decode(index: int, halvings: int, in_colour: bool) -> NDArray:
        # Frames must not blend at their borders, and one that is only sampled is not worth a block.
        if in_colour or not halvings or height % 2**halvings or width % 2**halvings:
            return frames[index]
        number, place = divmod(index, _FRAMES_A_BATCH)
        return block(number, halvings)[place]

    return (partial(decode, index) for index in range(len(frames)))


def _decoded(picture: NDArray, _halvings: int, _in_colour: bool) -> NDArray:
    return picture


def _as_numpy(array: Any) -> NDArray:
    if hasattr(array, "detach"):
        # NumPy has no bfloat16.
        return (array.float() if array.is_floating_point() else array).numpy(force=True)
    return np.asarray(array)


def _time_first(array: NDArray) -> NDArray:
    """A view as (T, H, W) or (T, H, W, channels). No side is as short as an axis of channels."""
    shape = array.shape
    if array.ndim == 2 or (array.ndim == 3 and shape[2] in CHANNEL_COUNTS):
        raise NotACineError(f"its shape is {shape}, which is one picture. Pass the frames as a list or as (T, H, W).")
    channel_axes = [axis for axis in (3, 1, 0) if array.ndim == 4 and shape[axis] in CHANNEL_COUNTS]
    if channel_axes:
        array = np.moveaxis(array, channel_axes[0], -1)
    if array.dtype.kind not in "buif" or not (array.ndim == 3 or channel_axes):
        raise EchoKeyframeError(
            "expected numbers with the axes (T, H, W), (T, H, W, 3), (T, 3, H, W) or (3, T, H, W), "
            f"not {array.dtype} {shape}."
        )
    if len(array) >= MIN_SIDE > min(array.shape[1:3]):
        raise EchoKeyframeError(
            f"its shape is {shape}, but each side must be at least {MIN_SIDE}. Are its axes in another order?"
        )
    return array


def _channels_last(frame: NDArray) -> NDArray:
    if frame.ndim == 2:
        return frame
    if frame.shape[2] not in CHANNEL_COUNTS:
        frame = np.moveaxis(frame, 0, -1)
    return frame[..., 0] if frame.shape[2] == 1 else frame[..., :3]


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        return read_header(file)
    except ValueError:
        raise cut_off("its header does not parse") from None


def _cine_member(zipped: zipfile.ZipFile) -> str:
    stacks = []
    for name in zipped.namelist():
        with zipped.open(name) as member:
            shape, _, _ = _npy_header(member)
        if len(shape) >= 3:
            stacks.append(name)
    if not stacks:
        raise NotACineError("it holds no array of frames.")
    chosen = [name for name in stacks if name.removesuffix(".npy").lower() in _CINE_NAMES] or stacks
    if len(chosen) > 1:
        raise EchoKeyframeError(f"it holds {len(stacks)} arrays of frames. Name one 'video', or pass that array.")
    return chosen[0]
