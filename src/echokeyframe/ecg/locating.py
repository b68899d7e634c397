"""Finds the places where a trace may lie: thin lines that run across the picture."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Frames
from echokeyframe.ecg.ink import INKED, Ink, Pen, chroma_of, thin_parts

_TALLER_THAN_A_LINE = np.ones((7, 1), np.uint8)
_SLOPE_ALLOWANCE = np.ones((5, 1), np.uint8)
_LONGER_THAN_A_LETTER = np.ones((1, 15), np.uint8)
_LEAST_SATURATION, _LEAST_CONTRAST = 16, 35
"""Levels above the surroundings. Compression leaves a thin line a third of its colour."""
_SAME_LINE = 8
"""Rows."""
_LEAST_LENGTH = 24
"""Pixels of level line. A loop of one fast beat has little more."""
_LINES_TRIED = 3
"""For each of colour and grey. Frames, rules and a respiration trace can all be longer than the ECG."""
_PICTURES_OF_A_LOOP = 30
"""Fewer pictures are not of a looped export, and are searched less."""
_REACH = 0.13
"""The share of the picture's height that a trace can reach from its baseline."""
_MARGIN = 0.025
"""The share of the picture's height that is kept around a trace, for its cursor and for taller beats."""
_LEAST_CHANGE = 30
"""A line along which no value changes this much has no cursor, and is only decoration."""


class Band(NamedTuple):
    """The rows that hold a line, across the picture's whole width."""

    rows: slice
    baseline: int
    """The line's usual row, counted within `rows`."""
    pen: Pen


def find_bands(pictures: Sequence[Frames], region: Box | None = None) -> Iterator[Band]:
    """The likeliest bands first. Each is worked out only when it is asked for.

    Args:
        pictures: RGB, in order of time.
        region: where the header places the ECG. Lines there come first.
    """
    last = len(pictures) - 1
    # A growing trace is longest in the last picture, unless the export has just looped.
    views = [pictures[last], pictures[round(0.62 * last)], pictures[round(0.27 * last)]]
    tried: list[tuple[bool, int, int]] = []
    for view in views[: 3 if len(pictures) >= _PICTURES_OF_A_LOOP else 2]:
        for coloured in (True, False):
            strength = _thin_colour(view) if coloured else _thin_light(view)
            lines = (line for line in _level_lines(strength, region) if _changes(views, pictures[0], *line))
            for row, columns in islice(lines, _LINES_TRIED):
                length = len(columns)
                # A line is worth a second try only if much more of it has been drawn.
                if any(
                    kind == coloured and abs(row - at) < _SAME_LINE and length < 2 * size for kind, at, size in tried
                ):
                    continue
                tried.append((coloured, row, length))
                near = slice(max(row - 3, 0), row + 4)
                rows = near.start + strength[near, columns].argmax(0)
                if pen := _pen(view, rows, columns, coloured):
                    reached = _rows_reached(views, pen, rows, columns)
                    yield Band(reached, row - reached.start, pen)


def _thin_colour(picture: Frames) -> Ink:
    red, green, blue = cv2.split(picture)
    saturation = cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue)
    ridge = cv2.morphologyEx(saturation, cv2.MORPH_TOPHAT, _TALLER_THAN_A_LINE)
    return cv2.threshold(ridge, _LEAST_SATURATION, 0, cv2.THRESH_TOZERO)[1]


def _thin_light(picture: Frames) -> Ink:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    ridge = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, _TALLER_THAN_A_LINE)
    # Speckle is thin too, but is seldom twice as bright as what surrounds it.
    stands_out = cv2.compare(ridge, cv2.max(grey - ridge, _LEAST_CONTRAST), cv2.CMP_GT)
    return cv2.bitwise_and(ridge, stands_out)


def _level_lines(strength: Ink, region: Box | None) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """The row and the columns of each of the strongest lines that are nearly level."""
    level = cv2.morphologyEx(cv2.dilate(strength, _SLOPE_ALLOWANCE), cv2.MORPH_OPEN, _LONGER_THAN_A_LETTER)
    totals = cv2.reduce(level, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel().astype(float)
    totals = np.convolve(totals, [1, 1, 1], "same")
    if region:
        totals[region.top : region.bottom] *= 10
    for _ in range(3 * _LINES_TRIED):
        row = int(totals.argmax())
        columns = np.flatnonzero(level[row])
        if not totals[row] or len(columns) < _LEAST_LENGTH:
            return
        yield row, columns
        totals[max(row - _SAME_LINE - 2, 0) : row + _SAME_LINE + 3] = 0


def _changes(views: Sequence[Frames], first: Frames, row: int, columns: NDArray[np.intp]) -> bool:
    reach = round(_MARGIN * len(first))
    area = slice(max(row - reach, 0), row + reach), slice(columns[0], columns[-1] + 1)
    return any(cv2.absdiff(view[area], first[area]).max() >= _LEAST_CHANGE for view in views)


def _pen(picture: Frames, rows: NDArray[np.intp], columns: NDArray[np.intp], coloured: bool) -> Pen | None:
    """The pen that drew the given pixels."""
    top = max(rows.min() - 8, 0)
    ridge = thin_parts(cv2.cvtColor(picture[top : rows.max() + 9], cv2.COLOR_RGB2GRAY))
    peaks = cv2.dilate(ridge, np.ones((3, 1), np.uint8))[rows - top, columns]
    contrast = max(float(np.median(peaks)), _LEAST_CONTRAST)
    if not coloured:
        return Pen(contrast, None)
    chroma = np.median(chroma_of(picture[rows, columns]), axis=0)
    return Pen(contrast, chroma) if np.hypot(*chroma) >= _LEAST_SATURATION / 3 else None


def _rows_reached(views: Sequence[Frames], pen: Pen, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> slice:
    """The rows of all the ink that joins the given pixels, with a margin."""
    height, baseline = len(views[0]), int(np.median(rows))
    reach, margin = round(_REACH * height), round(_MARGIN * height)
    wide = slice(max(baseline - reach, 0), baseline + reach)
    ink = pen.ink(np.stack([view[wide] for view in views])).max(0)
    joined = cv2.dilate(cv2.compare(ink, INKED, cv2.CMP_GE), np.ones((3, 3), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    touched = stats[np.setdiff1d(labels[rows - wide.start, columns], [0])]
    top = wide.start + touched[:, cv2.CC_STAT_TOP].min(initial=baseline - wide.start)
    bottoms = touched[:, cv2.CC_STAT_TOP] + touched[:, cv2.CC_STAT_HEIGHT]
    bottom = wide.start + bottoms.max(initial=baseline - wide.start)
    return slice(int(max(top - margin, 0)), int(bottom + margin))
