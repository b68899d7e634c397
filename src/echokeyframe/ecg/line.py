"""Follows the line through a picture of ink, as one height for each column."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.ecg.ink import INKED, Ink, joined_to, runs

_BLANK_COST = 0.45
"""A path gains each pixel's ink, from 0 to 1, less this. So it climbs a stroke, and shuns blank."""
_LONGEST_BREAK = 9
"""Columns without ink that a line may have, where a mark covers it."""
_SHORTEST_LINE = 18
_LINE_AND_BLUR = np.ones((5, 7), np.uint8)
_NEIGHBOURHOOD = np.ones((5, 21), np.uint8)
_MARK_REACH = 10
"""Pixels above and below the baseline. A downstroke as tall is lost too, but the rest of its beat remains."""


class Line(NamedTuple):
    heights: NDArray[np.float64]
    """In pixels, upwards, for each column from `left`. Breaks are filled in."""
    is_drawn: NDArray[np.bool_]
    mess: NDArray[np.float64]
    """The pixels in each column that a clean line would not have: ink beside it, and blank that it leaps over."""
    left: int


def follow_line(ink: Ink, baseline: int, visited: slice) -> Line | None:
    """The curve that covers the most ink, or None if there is none.

    Args:
        ink: (H, W).
        baseline: a row that the line keeps near.
        visited: the columns that "now" has crossed. Ink that does not join them is text, or another trace.
    """
    ink = ink * joined_to(ink, baseline)
    has_ink = _bridged(ink.max(0) >= INKED)
    pieces = [(a, b) for a, b in runs(has_ink) if a < visited.stop and visited.start < b]
    if not pieces:
        return None
    left, right = pieces[0][0], pieces[-1][1]
    strength = ink[:, left:right].T / 255
    is_mark = _marks(strength, baseline)
    # Crossing a mark is almost free, and gains nothing.
    strength[is_mark] = 0.9 * _BLANK_COST
    entries, exits = _best_path(strength - _BLANK_COST)
    # A column's height is the middle of the ink that the path runs through.
    rows = np.arange(strength.shape[1])
    tops, bottoms = np.minimum(entries, exits)[:, None], np.maximum(entries, exits)[:, None]
    weights = np.where((tops - 1 <= rows) & (rows <= bottoms + 1), strength, 0)
    is_drawn = weights.max(1) >= INKED / 255
    known = np.flatnonzero(is_drawn)
    if len(known) < _SHORTEST_LINE:
        return None
    mess = _mess(strength, (tops <= rows) & (rows <= bottoms)) * ~is_mark
    weights = weights[known] ** 2
    middles = weights @ rows / weights.sum(1)
    kept = np.arange(known[0], known[-1] + 1)
    return Line(-np.interp(kept, known, middles), _bridged(is_drawn)[kept], mess[kept], left + int(known[0]))


def _mess(strength: NDArray[np.float64], on_path: NDArray[np.bool_]) -> NDArray[np.float64]:
    path = on_path.astype(np.uint8)
    beside = cv2.dilate(path, _NEIGHBOURHOOD) > cv2.dilate(path, _LINE_AND_BLUR)
    is_inked = (strength >= INKED / 255).astype(np.uint8)
    far_from_ink = cv2.dilate(is_inked, _LINE_AND_BLUR[:, 2:-2]) == 0
    return (beside * is_inked + path * far_from_ink).sum(1).astype(float)


def _bridged(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    bridged = mask.copy()
    for start, stop in runs(~mask):
        bridged[start:stop] = start > 0 and stop < len(mask) and stop - start <= _LONGEST_BREAK
    return bridged


def _marks(strength: NDArray[np.float64], baseline: int) -> NDArray[np.bool_]:
    """The columns of (columns, rows) in which an upright line crosses the baseline, as a loop's end marks do."""
    above = strength[:, max(baseline - _MARK_REACH, 0) : baseline]
    below = strength[:, baseline : baseline + _MARK_REACH]
    is_filled = np.minimum((above >= 0.3).sum(1), (below >= 0.3).sum(1))
    return is_filled >= _MARK_REACH - 1


def _best_path(gains: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows at which the path enters and leaves each column of (columns, rows). In between it runs up or down."""
    # totals[c, r] is the most that a path can gain before column c, if it enters that column at row r.
    down_to = np.cumsum(gains, axis=1)
    down_before = down_to - gains
    totals = np.zeros((len(gains) + 1, gains.shape[1]))
    for column, (inclusive, exclusive) in enumerate(zip(down_to, down_before, strict=True)):
        arriving = totals[column]
        descending = np.maximum.accumulate(arriving - exclusive) + inclusive
        climbing = np.maximum.accumulate((arriving + inclusive)[::-1])[::-1] - exclusive
        np.maximum(descending, climbing, out=totals[column + 1])
    # Walk back from the best end, and find again where each column was entered.
    from_above, from_below = totals[:-1] - down_before, totals[:-1] + down_to
    rows = [int(totals[-1].argmax())]
    for column in range(len(gains) - 1, -1, -1):
        row = rows[-1]
        above = int(from_above[column, : row + 1].argmax())
        came_down = from_above[column, above] + down_to[column, row] >= totals[column + 1, row] - 1e-9
        rows.append(above if came_down else row + int(from_below[column, row:].argmax()))
    path = np.array(rows[::-1])
    return path[:-1], path[1:]
