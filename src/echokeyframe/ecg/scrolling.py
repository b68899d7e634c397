"""Joins the pictures of a trace that scrolls to the left into one long sweep."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.ecg.ink import INKED, Ink, Series, runs, thin_parts
from echokeyframe.ecg.tracking import LEAST_SPEED
from echokeyframe.ecg.unrolling import Sweep, column_frames

_LEAST_MATCH = 0.45
"""The correlation at which two pictures are taken to show the same waves."""
_LEAST_MOVING = 0.3
"""The share of steps in which the trace must be seen to move. It may first grow until it fills the screen."""
_LEAST_STEADY = 0.7
"""The share of steps that must fit one speed."""
_LEAST_WIDTH, _SHORTEST_PIECE = 40, 12
"""Pixels, of the whole trace and of a part of it. A letter is narrower."""
_MOST_BEYOND = 2.5
"""Columns' worth of moving ink just past the trace's end."""
_THICKEST = 9
"""Pixels of ink in a column of the line, on average."""
_VIEWS_AVERAGED = 4
"""More would blur the line, since each shift is rounded to a pixel."""
_CURSOR_REACH = 7
_CURSOR_CONTRAST = 50


def unscroll(strips: Frames, ink: Ink, baseline: int, frames: Series, end: float) -> Sweep | None:
    """The whole trace, or None if it does not scroll steadily.

    Args:
        strips: (pictures, H, W, 3), the trace's band.
        ink: the same band's ink.
        baseline: a row that the line keeps near.
        frames: when each picture was shown.
        end: the frame up to which the sweep is to speak.
    """
    matches = _matches(ink, baseline)
    shifts, is_matched = matches.argmax(1), matches.max(1) >= _LEAST_MATCH
    is_moving = is_matched & (shifts > 0)
    if is_moving.mean() < _LEAST_MOVING:
        return None
    steps = np.diff(frames)
    speed = float(np.median(shifts[is_moving] / steps[is_moving]))
    left, right = _extent(ink[is_moving.argmax() + 1 :])
    if speed < LEAST_SPEED or right - left < _LEAST_WIDTH:
        return None
    ink = ink[:, :, left:right]

    fronts = _fronts(ink)
    expected = np.maximum(speed * steps - np.diff(fronts), 0)
    is_growing = fronts[1:] < fronts[-1]
    # A recording of a screen can repeat or drop a frame.
    is_steady = is_matched & ~is_growing & (np.abs(shifts - expected) <= 1.5 + 1.1 * speed)
    if (is_steady | is_growing).mean() < _LEAST_STEADY:
        return None
    shifts = np.where(is_growing, 0, np.where(is_steady, shifts, expected))
    offsets = np.round(np.cumsum([0, *shifts])).astype(int)

    if not _end_scrolls(ink, np.diff(offsets), is_steady):
        return None

    uprights = _still_uprights(strips[:, :, left:right], baseline)
    # One short line that the trace scrolls past is its cursor. A tall one may be that, or the side of a colour box.
    if any(is_tall for _, is_tall in uprights):
        return None
    nows = offsets + (uprights[0][0] if len(uprights) == 1 else fronts)
    whole = _stitch(ink, offsets, fronts, recent=_VIEWS_AVERAGED * round(speed * steps.max() + 2))
    width = whole.shape[1]
    return Sweep(whole, column_frames(nows, frames, speed, width), frames[0] - 1, end, slice(0, width))


def _matches(ink: Ink, baseline: int) -> Series:
    """(steps, shifts): how well each picture matches the next when it is moved left by each number of pixels."""
    count, _, width = ink.shape
    # Taking away what stays in place leaves the waves, which are summed above and below the baseline.
    still = np.minimum(ink[0], ink[count // 2]), np.minimum(ink[count // 2], ink[-1]), np.minimum(ink[0], ink[-1])
    usual = np.maximum.reduce(still)
    moving = np.maximum(ink, usual) - usual
    sides = moving[:, :baseline], moving[:, baseline + 1 :]
    curves = np.stack([side.sum(1, dtype=np.uint16) for side in sides], 1).astype(np.float32)
    curves -= cv2.blur(curves.reshape(-1, width), (31, 1)).reshape(curves.shape)
    most_shift = width // 6
    length = cv2.getOptimalDFTSize(width + most_shift)
    spectra = np.fft.rfft(curves, length)
    products = np.fft.irfft((spectra[:-1] * spectra[1:].conj()).sum(1), length)[:, :most_shift]
    sizes = np.sqrt((curves**2).sum((1, 2))) + 1
    return products / (sizes[:-1] * sizes[1:])[:, None]


def _extent(ink: Ink) -> tuple[int, int]:
    """The columns that the line runs through: those that nearly always hold ink, but not always in one place."""
    presence = cv2.blur((ink.max(1) >= INKED).mean(0)[None], (3, 1))[0]
    changes = (ink.max(0) - ink.min(0)).max(0) >= INKED
    pieces = [(a, b) for a, b in runs(presence >= 0.5) if b - a >= _SHORTEST_PIECE and changes[a:b].mean() >= 0.3]
    if not pieces:
        return 0, 0
    left, right = pieces[0][0], pieces[-1][1]
    # Where the line fades out over tissue, its true end is unknown, and so is every beat's time.
    beyond = (presence * changes)[right + 2 : right + 2 * _SHORTEST_PIECE]
    return (left, right) if beyond.sum() <= _MOST_BEYOND else (0, 0)


def _fronts(ink: Ink) -> NDArray[np.intp]:
    """The newest column of each picture: the last, once the trace has filled the screen."""
    last = ink.shape[2] - 1
    blank = (ink.max(1) >= INKED)[:, ::-1].argmax(1)
    return np.maximum.accumulate(np.where(blank <= 2, last, last - blank))


def _end_scrolls(ink: Ink, shifts: NDArray[np.intp], is_steady: NDArray[np.bool_]) -> bool:
    """Whether the ink at the right end moves with the trace. If not, it is flow or tissue, and "now" lies elsewhere."""
    kept = total = 0
    for step in np.flatnonzero(is_steady):
        stop = ink.shape[2] - shifts[step]
        if stop >= _SHORTEST_PIECE:
            newest = ink[step, :, -_SHORTEST_PIECE:] >= INKED
            moved = cv2.dilate(ink[step + 1, :, stop - _SHORTEST_PIECE : stop], None) >= INKED / 2
            kept, total = kept + int(moved[newest].sum()), total + int(newest.sum())
    is_thin = total <= _THICKEST * _SHORTEST_PIECE * is_steady.sum()
    return bool(is_thin and kept >= _LEAST_STEADY * total > 0)


def _still_uprights(strips: Frames, baseline: int) -> list[tuple[int, bool]]:
    """The column of each still, upright line across the trace, and whether it runs out of the top of the band."""
    still = cv2.cvtColor(strips[:: max(len(strips) // 6, 1)].min(0), cv2.COLOR_RGB2GRAY)
    is_line = thin_parts(still) >= _CURSOR_CONTRAST
    is_upright = is_line[max(baseline - _CURSOR_REACH, 0) : baseline + _CURSOR_REACH + 1].mean(0) >= 0.85
    return [
        ((start + stop) // 2, bool(is_line[:2, start - _CURSOR_REACH : stop + _CURSOR_REACH].any()))
        for start, stop in runs(is_upright)
        if _SHORTEST_PIECE < start < len(is_upright) - _SHORTEST_PIECE
    ]


def _stitch(ink: Ink, offsets: NDArray[np.intp], fronts: NDArray[np.intp], recent: int) -> Ink:
    """All of the first picture, and the `recent` columns of each later one, averaged where they overlap."""
    total = np.zeros((ink.shape[1], ink.shape[2] + offsets[-1]), np.uint32)
    views = np.zeros(total.shape[1], np.uint32)
    for index, (picture, offset, front) in enumerate(zip(ink, offsets, fronts, strict=True)):
        start = max(front - recent, 0) if index else 0
        total[:, offset + start : offset + front + 1] += picture[:, start : front + 1]
        views[offset + start : offset + front + 1] += 1
    return (total // views.clip(1)).astype(np.uint8)
