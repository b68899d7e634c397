"""Follows the line through a picture of ink, as one height for each column."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.ecg.ink import INKED, Ink

_BLANK_COST = 0.45
"""A path gains each pixel's ink, from 0 to 1, less this. So it climbs a stroke, but does not cross blank to reach text."""
_LONGEST_BREAK = 9
"""Columns without ink that a line may have, where a mark covers it."""


class Line(NamedTuple):
    heights: NDArray[np.float64]
    """In pixels, upwards, for each column from `left`. Breaks are filled in."""
    is_drawn: NDArray[np.bool_]
    left: int


def follow_line(ink: Ink) -> Line | None:
    """The unbroken curve that covers the most ink, or None if there is none."""
    columns = np.flatnonzero(ink.max(0) >= INKED)
    if len(columns) < 2 * _LONGEST_BREAK:
        return None
    strength = ink[:, columns[0] : columns[-1] + 1].T / 255
    entries, exits = _best_path(strength - _BLANK_COST)
    rows = np.arange(strength.shape[1])
    tops, bottoms = np.minimum(entries, exits)[:, None], np.maximum(entries, exits)[:, None]
    weights = np.where((tops - 1 <= rows) & (rows <= bottoms + 1), strength, 0)
    is_drawn = weights.max(1) >= INKED / 255
    bridged = cv2.morphologyEx(is_drawn.astype(np.uint8)[None], cv2.MORPH_CLOSE, np.ones((1, _LONGEST_BREAK), np.uint8))
    known = np.flatnonzero(is_drawn)
    if len(known) < 2 * _LONGEST_BREAK:
        return None
    weights = weights[known] ** 2
    middles = weights @ rows / weights.sum(1)
    return Line(-np.interp(np.arange(len(strength)), known, middles), bridged[0] > 0, int(columns[0]))


def _best_path(gains: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows at which the path enters and leaves each column of (columns, rows). In between it runs up or down."""
    down_to = np.cumsum(gains, axis=1)
    down_before = down_to - gains
    totals = np.zeros((len(gains) + 1, gains.shape[1]))
    for column, (inclusive, exclusive) in enumerate(zip(down_to, down_before, strict=True)):
        arriving = totals[column]
        descending = np.maximum.accumulate(arriving - exclusive) + inclusive
        climbing = np.maximum.accumulate((arriving + inclusive)[::-1])[::-1] - exclusive
        np.maximum(descending, climbing, out=totals[column + 1])
    from_above, from_below = totals[:-1] - down_before, totals[:-1] + down_to
    rows = [int(totals[-1].argmax())]
    for column in range(len(gains) - 1, -1, -1):
        row = rows[-1]
        above = int(from_above[column, : row + 1].argmax())
        came_down = from_above[column, above] + down_to[column, row] >= totals[column + 1, row] - 1e-9
        rows.append(above if came_down else row + int(from_below[column, row:].argmax()))
    path = np.array(rows[::-1])
    return path[:-1], path[1:]
