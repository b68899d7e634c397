"""Luminance, shrinking and scaling to bytes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames

_SHORT_SIDE = 128
"""Frames are halved while their shorter side stays this long, which leaves a sector more detail than a model takes."""
_LONG_SIDE = 640
"""A wide strip is halved further, down to `_THINNEST`."""
_THINNEST = 32
_CROP_SIDE = 64
"""A user's crop that would be left smaller than this gets one halving fewer."""
_MOST_STRETCH = 4
"""A pixel shape beyond this is a mistake in the header."""
_LEAST_STRETCH = 1.02


def count_halvings(size: tuple[int, int], crop: Sequence[int] | None = None) -> int:
    """Halving matches JPEG's own scaled decoding, so every format shrinks to the same picture."""
    short, long, halvings = min(size), max(size), 0
    while short >= 2 * _SHORT_SIDE or (long > _LONG_SIDE and short >= _THINNEST):
        short, long, halvings = short // 2, long // 2, halvings + 1
    if halvings and crop is not None and len(crop) == 4:
        left, top, right, bottom = map(int, crop)
        if min(right - left, bottom - top) >> halvings < _CROP_SIDE:
            return halvings - 1
    return halvings


def halved(size: tuple[int, int], halvings: int) -> tuple[int, int]:
    return size[0] >> halvings, size[1] >> halvings


def luminance(picture: NDArray) -> NDArray:
    picture = workable(picture)
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) if picture.ndim == 3 else picture


def shrink(picture: NDArray, size: tuple[int, int]) -> NDArray:
    """A new picture of `size`, which shares no memory with the decoder's."""
    shrunken = picture = workable(picture)
    while shrunken.shape[1] >= 2 * size[0] and shrunken.shape[0] >= 2 * size[1]:
        height, width = shrunken.shape[0] // 2, shrunken.shape[1] // 2
        shrunken = cv2.resize(shrunken[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    if shrunken.shape[1::-1] != size:
        return cv2.resize(shrunken, size)
    return picture.copy() if shrunken is picture else shrunken


def workable(picture: NDArray) -> NDArray:
    """The picture, in a type that OpenCV takes."""
    return picture if picture.dtype in (np.uint8, np.uint16, np.float32) else picture.astype(np.float32)


def square_pixels(frames: Frames, aspect: float) -> Frames:
    if aspect <= 0 or not _LEAST_STRETCH < max(aspect, 1 / aspect) <= _MOST_STRETCH:
        return frames
    size = (round(frames.shape[2] * max(aspect, 1)), round(frames.shape[1] / min(aspect, 1)))
    return np.stack([cv2.resize(frame, size) for frame in frames])


class ByteScale:
    """Scales pictures to 0-255, from floats in 0-1 or 0-255, or from any deeper range.

    It goes by all the values that it has seen, so a dark part of a clip is not brightened.
    """

    def __init__(self) -> None:
        self._low, self._high = math.inf, -math.inf

    def __call__(self, pictures: NDArray) -> Frames:
        if pictures.dtype == np.uint8:
            return pictures
        pictures = workable(pictures)
        if pictures.dtype.kind == "f":
            pictures = np.nan_to_num(pictures, posinf=0, neginf=0)
        self._low, self._high = min(self._low, float(pictures.min())), max(self._high, float(pictures.max()))
        black, span = _black_and_span(self._low, self._high)
        rows = pictures.reshape(len(pictures), -1)
        return cv2.convertScaleAbs(rows, alpha=255 / span, beta=-255 * black / span).reshape(pictures.shape)


def _black_and_span(low: float, high: float) -> tuple[float, float]:
    if low >= 0 and high <= 255.5:
        return 0, 1 if high <= 1.001 else 255
    # A darkest value near zero is the picture's own, and any other is an offset.
    black = 0 if 0 <= low < 0.1 * high else low
    if high - black <= 255:
        return black, max(high - black, 1e-6)
    # Headers overstate their bit depth, so take the fewest bits that hold the data.
    return black, 2 ** math.ceil(math.log2(high - black + 1)) - 1
