"""Luminance, shrinking and scaling to bytes."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames

_SHORT_SIDE = 128
_LONG_SIDE = 640
_CROP_SIDE = 64


def count_halvings(size: tuple[int, int], crop_side: int | None = None) -> int:
    """Halving matches JPEG's own scaled decoding, so every format shrinks to the same picture."""
    halvings = 0
    while min(size) >> halvings >= 2 * _SHORT_SIDE or (
        max(size) >> halvings > _LONG_SIDE and min(size) >> halvings >= 32
    ):
        halvings += 1
    if crop_side and halvings and crop_side >> halvings < _CROP_SIDE:
        return halvings - 1
    return halvings


def shrink(picture: NDArray, size: tuple[int, int]) -> NDArray:
    """A new luminance picture of `size`, from a grey or RGB one."""
    if picture.dtype not in (np.uint8, np.uint16, np.float32):
        picture = picture.astype(np.float32)
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    original = picture
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        height, width = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(picture[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    if picture.shape[::-1] != size:
        return cv2.resize(picture, size)
    return picture.copy() if picture is original else picture


def to_bytes(frames: NDArray) -> Frames:
    """Scale a whole clip to 0-255, from floats in 0-1 or 0-255, or from any deeper range."""
    if frames.dtype == np.uint8:
        return frames
    if frames.dtype.kind == "f":
        frames = np.nan_to_num(frames, copy=False, posinf=0, neginf=0)
    low, high = float(frames.min()), float(frames.max())
    if low >= 0 and high <= 255.5:
        low, top = 0.0, 1.0 if high <= 1.001 else 255.0
    else:
        # A darkest value near zero is the picture's own, and any other is an offset.
        low = 0.0 if 0 <= low < 0.1 * high else low
        # Headers overstate their bit depth, so take the fewest bits that hold the data.
        top = 2 ** np.ceil(np.log2(high - low + 1)) - 1 if high - low > 255 else max(high - low, 1e-6)
    rows = frames.reshape(len(frames), -1)
    return cv2.convertScaleAbs(rows, alpha=255 / top, beta=-255 * low / top).reshape(frames.shape)
