"""Finds the R waves in a line, or decides that it is not a readable ECG.

Nothing here rests on time, since a file's frame rate is often only a playback speed. A QRS complex is told by its
shape: it is far steeper than the rest of the line, and brief.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echokeyframe.ecg.ink import Series
from echokeyframe.ecg.line import Line

# Steepness is given as a share of a usual beat's.
_LEAST_BEAT = 0.58
"""Breathing and whole pixels change a beat's steepness by a third. A tall T wave reaches about half."""
_LEAST_ODD_BEAT = 0.3
"""For a broad ectopic beat, or one that the trace's end cuts short. It must also come where no other beat does."""
_MOST_BACKGROUND = 0.3
"""The median over the whole line. Noise and breathing are steep nearly everywhere."""
_CLEAR_RIVAL, _MOST_RIVAL = 0.33, 0.7
"""The steepest thing that is not a beat, against the weakest beat. Between the two, beats must also look alike."""
_LEAST_LIKENESS = 0.6
_LEAST_HEIGHT = 3.5
"""Pixels. A flat line steps by one or two."""
_MOST_STROKE = 0.09
"""One stroke of a QRS complex, as a share of the cycle."""
_SHORTEST_CYCLE = 0.45
"""As a share of the median. Anything earlier is a T wave or an artefact."""
_STROKE_LIMITS = (3, 16)
DEBUG = []


class _Peak(NamedTuple):
    line: int
    column: int
    steepness: float
    is_whole: bool
    shape: Series
    """The line's height above its baseline, for three strokes on each side."""


def find_r_waves(lines: Sequence[Line]) -> list[list[int]] | None:
    """For each line of one trace, the columns of its R waves, counted from its own left end. None if in doubt."""
    stroke = _stroke_width(lines)
    peaks, background = _find_peaks(lines, stroke)
    if not peaks:
        return None
    usual = _usual_steepness(peaks)
    beats = [peak for peak in peaks if peak.steepness >= _LEAST_BEAT * usual]
    others = [peak for peak in peaks if peak.steepness < _LEAST_BEAT * usual]
    cycles = [later.column - earlier.column for earlier, later in pairwise(beats) if earlier.line == later.line]
    cycle = float(np.median(cycles)) if cycles else max(line.is_drawn.sum() for line in lines)
    odd_beats, rivals = _odd_beats(others, beats, usual, cycle) if cycles else ([], others)

    rival = max((peak.steepness for peak in rivals if peak.is_whole), default=0) / min(b.steepness for b in beats)
    DEBUG.append({k: round(float(v), 2) for k, v in dict(n=len(beats), odd=len(odd_beats), st=stroke, h=np.median([np.ptp(beat.shape) for beat in beats]), riv=rival, bg=background/usual, wid=stroke/cycle, gap=min(cycles, default=cycle)/cycle, like=_likeness(beats, stroke)).items()})
    is_ecg = (
        np.median([np.ptp(beat.shape) for beat in beats]) >= _LEAST_HEIGHT
        and background <= _MOST_BACKGROUND * usual
        and stroke <= _MOST_STROKE * cycle
        and min(cycles, default=cycle) >= _SHORTEST_CYCLE * cycle
        and (rival <= _CLEAR_RIVAL or (rival <= _MOST_RIVAL and _likeness(beats, stroke) >= _LEAST_LIKENESS))
    )
    return _tips([*beats, *odd_beats], lines) if is_ecg else None


def _stroke_width(lines: Sequence[Line]) -> int:
    """The columns that the steepest stroke takes to climb, which sets the scale for everything else."""
    slopes = np.concatenate([np.pad(np.gradient(line.heights), 1) for line in lines])
    steepest = int(np.abs(slopes).argmax())
    if not slopes[steepest]:
        return _STROKE_LIMITS[0]
    slack = np.flatnonzero(slopes / slopes[steepest] < 0.3)
    return int(np.clip(slack[slack > steepest][0] - slack[slack < steepest][-1] - 1, *_STROKE_LIMITS))


def _find_peaks(lines: Sequence[Line], stroke: int) -> tuple[list[_Peak], float]:
    """Every place that is steeper than its neighbourhood, in order, and the median steepness."""
    peaks, everywhere = [], []
    reach = 3 * stroke
    for index, line in enumerate(lines):
        wave = _without_baseline(line.heights, reach)
        steepness = _steepness(wave, line, stroke)
        everywhere.append(steepness[line.is_drawn])
        shapes = sliding_window_view(np.pad(wave, reach), 2 * reach + 1)
        is_whole = sliding_window_view(np.pad(line.is_drawn, stroke), 2 * stroke + 1).all(1)
        highest = cv2.dilate(steepness[None], np.ones((1, 2 * reach + 1), np.uint8))[0]
        columns = np.flatnonzero((steepness == highest) & (steepness > 0))
        for column in columns[np.diff(columns, prepend=-reach - 1) > reach].tolist():
            peaks.append(_Peak(index, column, steepness[column], is_whole[column], shapes[column]))
    return peaks, float(np.median(np.concatenate(everywhere)))


def _without_baseline(heights: Series, reach: int) -> Series:
    """A running median follows wander and most of a T wave, and passes under a QRS complex."""
    reach = min(reach, (len(heights) - 1) // 2)
    baseline = np.median(sliding_window_view(heights, 2 * reach + 1), axis=1)
    return heights - np.pad(baseline, reach, "edge")


def _steepness(wave: Series, line: Line, stroke: int) -> Series:
    """The root of the summed squares of the slopes around each column."""
    lag = max(stroke // 2, 2)
    padded = np.pad(wave, (lag // 2, lag - lag // 2), "edge")
    rises = (padded[lag:] - padded[:-lag]) * line.is_drawn
    return np.sqrt(np.convolve(rises**2, np.hanning(4 * stroke + 1))[2 * stroke : 2 * stroke + len(wave)])


def _usual_steepness(peaks: Sequence[_Peak]) -> float:
    """That of a usual beat. One outsize beat or artefact does not set it, where three others are alike."""
    values = np.sort([peak.steepness for peak in peaks])[::-1]
    has_outlier = len(values) > 3 and values[3] >= 0.75 * values[1] >= 0.3 * values[0]
    top = values[1] if has_outlier else values[0]
    return float(np.median(values[values >= _LEAST_BEAT * top]))


def _odd_beats(
    others: Sequence[_Peak], beats: Sequence[_Peak], usual: float, cycle: float
) -> tuple[list[_Peak], list[_Peak]]:
    """Split lesser peaks into beats and the rest. An odd beat is far from any other, and outdoes the P and T waves."""

    def is_near_a_beat(peak: _Peak) -> bool:
        return any(beat.line == peak.line and abs(beat.column - peak.column) < 0.55 * cycle for beat in beats)

    near = [peak for peak in others if is_near_a_beat(peak)]
    apart = [peak for peak in others if not is_near_a_beat(peak)]
    waves = max((peak.steepness for peak in near), default=0)
    odd: list[_Peak] = []
    for peak in sorted(apart, key=lambda peak: -peak.steepness):
        is_alone = all(beat.line != peak.line or abs(beat.column - peak.column) >= 0.55 * cycle for beat in odd)
        least = max(_LEAST_ODD_BEAT * usual, (2 if peak.is_whole else 1.2) * waves)
        (odd if peak.steepness >= least and is_alone else near).append(peak)
    return odd, near


def _likeness(beats: Sequence[_Peak], stroke: int) -> float:
    """The median correlation between neighbouring beats, at their best alignment. One beat is like itself."""
    shapes = [beat.shape / np.linalg.norm(beat.shape) for beat in beats if beat.is_whole and beat.shape.any()]
    middle = 6 * stroke
    matches = [np.correlate(a, b, "full")[middle - stroke : middle + stroke + 1].max() for a, b in pairwise(shapes)]
    return float(np.median(matches)) if matches else 1.0


def _tips(beats: Sequence[_Peak], lines: Sequence[Line]) -> list[list[int]]:
    """The column of each beat's R wave: its highest point, or its lowest where the complex points down."""
    columns: list[list[int]] = [[] for _ in lines]
    for beat in beats:
        points_up = beat.shape.max() >= -0.6 * beat.shape.min()
        tip = beat.shape.argmax() if points_up else beat.shape.argmin()
        column = beat.column + int(tip) - len(beat.shape) // 2
        columns[beat.line].append(min(max(column, 0), len(lines[beat.line].heights) - 1))
    return [sorted(found) for found in columns]
