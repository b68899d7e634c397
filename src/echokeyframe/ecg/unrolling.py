"""Turns each kind of display into the same thing: pictures of the trace in which every column has a time."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.ecg.ink import INKED, Ink, Series
from echokeyframe.ecg.tracking import Pass, Track

_CURSOR_REACH = 4
"""Columns on each side of a cursor's middle that it may hide."""
_LEAST_TRUSTED, _TRUSTED_SHARE = 2, 0.1
"""Unseen, "now" is taken to keep its speed for this many frames or this share of its pass. A video may have paused."""


class Sweep(NamedTuple):
    """A stretch of trace. It may show more than the clip's own time, which helps to tell what a beat looks like."""

    ink: Ink
    frames: Series
    """The frame in which each column is "now"."""
    first: float
    last: float
    """The frames that this stretch speaks for."""
    visited: slice
    """The columns that "now" crosses."""
    may_leave: tuple[float, float] | None = None
    """The frames between the sweeps on either side, in which "now" may have left the picture."""


def unroll(ink: Ink, frames: Series, track: Track, n_frames: float) -> list[Sweep]:
    """One sweep for each pass of "now". Those of a still trace share their ink."""
    still = _still_picture(ink, track) if _is_still(ink, track) else None
    columns = np.concatenate([one.columns for one in track.passes])
    visited = slice(int(columns.min()), int(columns.max()) + 1)
    sweeps = []
    for index, one in enumerate(track.passes):
        before, after = track.passes[:index][-1:], track.passes[index + 1 :][:1]
        # The jump back came at some time between two pictures, so both passes speak for that time.
        earliest = frames[before[0].pictures[-1]] + 0.5 if before else frames[0] - 1
        latest = frames[after[0].pictures[0]] - 0.5 if after else n_frames
        start, stop = frames[one.pictures[[0, -1]]]
        trusted = frames[1] - frames[0] + max(_LEAST_TRUSTED, _TRUSTED_SHARE * (stop - start))
        first, last = max(earliest, start - trusted), min(latest, stop + trusted)
        times = column_frames(one.columns, frames[one.pictures], track.speed, ink.shape[2])
        picture = still if still is not None else _drawn_picture(ink, one, track, times <= last - 0.5, after)
        sweeps.append(Sweep(picture, times, first, last, visited, (earliest, latest)))
    return sweeps


def column_frames(nows: NDArray, times: Series, speed: float, width: int) -> Series:
    """The frame of every column, from where "now" was at some times. Beyond those, it keeps its speed."""
    columns, first_seen = np.unique(np.maximum.accumulate(nows), return_index=True)
    every = np.arange(width)
    return every / speed + np.interp(every, columns, times[first_seen] - columns / speed)


def _is_still(ink: Ink, track: Track) -> bool:
    """Whether the line that "now" leaves behind was there before it came."""
    one = max(track.passes, key=lambda one: len(one.pictures))
    passed = slice(int(one.columns[0]) + 3 * _CURSOR_REACH, int(one.columns[-1]) - _CURSOR_REACH)
    before, after = ink[one.pictures[0], :, passed], ink[one.pictures[-1], :, passed]
    if not after.size:
        return False
    # A wiped trace keeps its baseline, so only the waves tell.
    level = cv2.morphologyEx(after, cv2.MORPH_OPEN, np.ones((1, 15), np.uint8))
    strokes = cv2.subtract(after, cv2.dilate(level, np.ones((5, 5), np.uint8))) >= INKED
    were_there = cv2.dilate(before, np.ones((3, 3), np.uint8)) >= INKED / 2
    line = after >= INKED
    return bool(were_there[line].sum() >= 0.8 * line.sum() and were_there[strokes].sum() >= 0.75 * strokes.sum())


def _still_picture(ink: Ink, track: Track) -> Ink:
    """The mean ink away from the cursor. Speckle moves, and so fades."""
    total, count = np.zeros(ink.shape[1:], np.uint16), np.zeros(ink.shape[2], np.uint16)
    for one in track.passes:
        for picture, column in zip(one.pictures, one.columns.astype(int), strict=True):
            for side in (slice(max(column - _CURSOR_REACH, 0)), slice(column + _CURSOR_REACH + 1, None)):
                total[:, side] += ink[picture, :, side]
                count[side] += 1
    return (total // count.clip(1)).astype(np.uint8)


def _drawn_picture(ink: Ink, one: Pass, track: Track, reached: NDArray[np.bool_], after: list[Pass]) -> Ink:
    """The mean ink of each column once "now" has passed it."""
    hidden = _CURSOR_REACH if track.has_cursor else -2
    total, count = np.zeros(ink.shape[1:], np.uint16), np.zeros(ink.shape[2], np.uint16)
    for picture, column in zip(one.pictures, one.columns.astype(int), strict=True):
        drawn = slice(max(column - hidden, 0))
        total[:, drawn] += ink[picture, :, drawn]
        count[drawn] += 1
    mean = (total // count.clip(1)).astype(np.uint8)
    if after:
        # A wiped trace still shows the end of this pass when the next one has begun.
        late = reached & (count == 0) & (np.arange(len(count)) > after[0].columns[0] + _CURSOR_REACH)
        mean[:, late] = ink[after[0].pictures[0]][:, late]
    return mean
