"""Joins the pictures of a trace that scrolls to the left into one long sweep."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.ecg.ink import INKED, Ink
from echokeyframe.ecg.tracking import Series
from echokeyframe.ecg.unrolling import Sweep

_PAIRS_COMPARED = 8
_LEAST_MATCH = 0.45
_LEAST_SPEED = 0.3
_LEAST_WIDTH = 40


def unscroll(ink: Ink, frames: Series, n_frames: float) -> Sweep | None:
    """The whole trace, or None if it does not scroll.

    Args:
        ink: (pictures, H, W).
        frames: when each picture was shown.
        n_frames: the frame up to which the sweep is to speak.
    """
    matches = _matches(ink)
    gaps = np.diff(frames)
    best = matches.argmax(1)
    is_moving = (best > 0) & (matches.max(1) >= _LEAST_MATCH)
    if is_moving.mean() < 0.3:
        return None
    speed = float(np.median(best[is_moving] / gaps[is_moving]))
    if speed < _LEAST_SPEED:
        return None
    return _stitch(ink, frames, n_frames, best, matches.max(1) >= _LEAST_MATCH, speed)


def _matches(ink: Ink) -> Series:
    """(pairs, shifts): how well each picture matches the next when it is moved left by each number of pixels."""
    count, height, width = ink.shape
    usual = np.sort(ink[np.linspace(0, count - 1, 5).astype(int)], axis=0)[2]
    moving = np.maximum(ink, usual) - usual
    rows = np.arange(height, dtype=np.float32)
    baseline = usual.sum(1).argmax()
    weights = np.stack([(rows < baseline), (rows > baseline)]).astype(np.float32)
    curves = weights @ moving.astype(np.float32)
    curves -= cv2.blur(curves.reshape(-1, width), (31, 1)).reshape(curves.shape)
    spectra = np.fft.rfft(curves, 2 * width)
    products = np.fft.irfft((spectra[:-1] * spectra[1:].conj()).sum(1))[:, : width // 6]
    sizes = np.sqrt((curves**2).sum((1, 2))) + 1
    return products / (sizes[:-1] * sizes[1:])[:, None]


def _stitch(ink: Ink, frames: Series, n_frames: float, shifts: NDArray, is_sure: NDArray, speed: float) -> Sweep | None:
    count, height, width = ink.shape
    expected = speed * np.diff(frames)
    is_sure = is_sure & (np.abs(shifts - expected) <= 1.5 + 1.1 * speed)
    if is_sure.mean() < 0.7:
        return None
    # Whole-pixel shifts of a steady scroll are off by a fraction each, which would add up.
    offsets = np.round(np.concatenate([[0], np.cumsum(np.where(is_sure, shifts, expected))])).astype(int)
    left, right = _extent(ink)
    if right - left < _LEAST_WIDTH:
        return None
    total = np.zeros((height, right - left + offsets[-1]), np.uint16)
    seen = np.zeros(total.shape[1], np.uint16)
    for picture, offset in zip(ink, offsets, strict=True):
        start = 0 if offset == 0 else max(right - left - 4 * int(expected.max()) - 8, 0)
        total[:, offset + start : offset + right - left] += picture[:, left + start : right]
        seen[offset + start : offset + right - left] += 1
    nows, first_seen = np.unique(offsets + right - left - 1, return_index=True)
    every = np.arange(len(seen))
    times = every / speed + np.interp(every, nows, frames[first_seen] - nows / speed)
    return Sweep((total // seen.clip(1)).astype(np.uint8), times, frames[0] - 1, n_frames)


def _extent(ink: Ink) -> tuple[int, int]:
    """The longest run of columns that hold the line in nearly every picture."""
    always = np.quantile(ink.max(1), 0.15, axis=0) >= INKED
    always = cv2.morphologyEx(always.astype(np.uint8)[None], cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8))[0]
    edges = np.flatnonzero(np.diff(always, prepend=0, append=0)).reshape(-1, 2)
    return tuple(max(edges.tolist(), key=lambda run: run[1] - run[0], default=(0, 0)))
