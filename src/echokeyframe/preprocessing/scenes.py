"""Finds the cuts in an edited video: a title card, a blank frame, a fade or a change of view."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames

_THUMBNAIL_SIDE = 24
_LEAST_STEP = 0.2
"""In grey levels. Smaller steps are a held picture, and say nothing of how fast the scene moves."""
_SHARE_OF_CONTRAST = 0.5
_JUMP = 3.0
_NEIGHBOURS = 12
_FADED_OUT = 0.2


def find_cuts(frames: Frames) -> list[int]:
    """The frames that start a new scene."""
    stride = max(min(frames.shape[1:]) // _THUMBNAIL_SIDE, 1)
    pixels = frames[:, stride // 2 :: stride, stride // 2 :: stride].reshape(len(frames), -1).astype(np.int16)
    brightness = pixels.mean(1)
    fade_out = (len(frames) - frame for frame in _fade_in(brightness[::-1]))
    return sorted({*_fade_in(brightness), *_jumps(pixels), *fade_out})


def split_scenes(cuts: Sequence[int], count: int) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise([0, *cuts, count])]


def _jumps(pixels: NDArray[np.int16]) -> Iterator[int]:
    """Where most of the picture changes, and far more than in the steps around."""
    changes = np.abs(np.diff(pixels, axis=0)).mean(1)
    moving = np.flatnonzero(changes > _LEAST_STEP)
    for place, step in enumerate(moving.tolist()):
        around = sorted(changes[moving[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]].tolist())
        # The three largest may be this cut and the two sides of a flash.
        if len(around) > 3 and changes[step] > _JUMP * around[-4]:
            pair = pixels[step : step + 2]
            if changes[step] > _SHARE_OF_CONTRAST * np.abs(pair - np.median(pair, 1, keepdims=True)).mean(1).max():
                yield step + 1


def _fade_in(brightness: NDArray[np.float64]) -> list[int]:
    """Each step by which a clip that starts nearly black brightens. A fade would pass for motion."""
    usual = np.median(brightness)
    if brightness[0] >= _FADED_OUT * usual:
        return []
    is_rising = np.diff(brightness, append=0) > 0.01 * usual
    end = np.argmax((brightness >= 0.5 * usual) & ((brightness >= usual) | ~is_rising))
    return (np.flatnonzero(is_rising[:end]) + 1).tolist()
