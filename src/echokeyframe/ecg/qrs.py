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
from numpy.typing import NDArray

from echokeyframe.ecg.ink import Series
from echokeyframe.ecg.line import Line

# Steepness is given as a share of a usual beat's.
_LEAST_BEAT = 0.58
"""Breathing and whole pixels change a beat's steepness by a third. A tall T wave reaches about half."""
_LEAST_ODD_BEAT = 0.3
"""For a broad ectopic beat, or one that the trace's end cuts short. It must also come where no other beat does."""
_CLEAR_BACKGROUND, _MOST_BACKGROUND = 0.15, 0.3
"""The median over the whole line. Noise and breathing are steep nearly everywhere."""
_CLEAR_RIVAL, _MOST_RIVAL = 0.36, 0.7
"""The steepest thing that is not a beat, against the weakest beat."""
_LEAST_LIKENESS, _TWIN_LIKENESS = 0.7, 0.86
"""Correlations: of a beat in a mess with a clean one, and of two beats that prove each other."""
_BEATS_COMPARED = 8
_LEAST_SPIKE, _LEAST_LONE_SPIKE = 3.2, 6
"""Pixels. A flat line steps by one or two."""
_LEAST_HALF = 10
"""Pixels, for a beat whose first half is cut off."""
_SOME_MESS, _MOST_MESS = 0.15, 0.3
"""A clean beat has next to none, and text or a colour box across it gives about 1."""
_LEAST_STROKE, _MOST_STROKE = 0.011, 0.105
"""One stroke of a QRS complex, as a share of the cycle. It lasts some 30 ms."""
_SHORTEST_CYCLE, _SHORTEST_MESSY_CYCLE = 0.45, 0.75
"""As a share of the median. Anything earlier is a T wave or an artefact, and sooner so where the line is in a mess."""
_STROKE_LIMITS = (3, 16)
"""Pixels. The least is what a line's own width blurs a stroke to."""
_EARLIEST_ODD_BEAT = 0.55
"""Cycles from any other beat. The T wave comes sooner."""


class _Peak(NamedTuple):
    line: int
    column: int
    steepness: float
    is_whole: bool
    mess: float
    """The line's mess around the peak, for each pixel of the peak's own height and width."""
    shape: Series
    """The line's height above its baseline, for three strokes on each side."""
    is_drawn: NDArray[np.bool_]
    """Where `shape` is not padding."""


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
    is_messy = any(beat.mess > _SOME_MESS for beat in beats)
    could_be_ecg = (
        background <= _MOST_BACKGROUND * usual
        and rival <= _MOST_RIVAL
        and _LEAST_STROKE * cycle <= stroke <= _MOST_STROKE * cycle
        and min(cycles, default=cycle) >= (_SHORTEST_MESSY_CYCLE if is_messy else _SHORTEST_CYCLE) * cycle
    )
    stands_out = rival <= _CLEAR_RIVAL and background <= _CLEAR_BACKGROUND * usual
    if not could_be_ecg or not _are_vouched_for(beats, stands_out):
        return None
    return _tips([*beats, *(beat for beat in odd_beats if beat.mess <= _MOST_MESS or not beat.is_whole)], lines)


def _are_vouched_for(beats: Sequence[_Peak], stands_out: bool) -> bool:
    """Whether the beats are more than an accident of noise, text or tissue.

    There must be two alike, or one tall spike on a quiet line. Any beat in a mess must be like a clean one.
    """
    clean = [beat for beat in beats if beat.mess <= _MOST_MESS]
    spikes = [beat for beat in clean if _spike(beat) >= _LEAST_SPIKE]
    # A looped export shows one beat several times, always in the same column.
    has_twins = any(
        abs(beat.column - other.column) > 2 and _likeness(beat, other) >= _TWIN_LIKENESS
        for beat in spikes[:_BEATS_COMPARED]
        for other in beats[:_BEATS_COMPARED]
    )
    is_tall = any(_spike(beat) >= _LEAST_LONE_SPIKE for beat in spikes)
    # A scanner starts a loop on an R wave, so a loop of one beat may show only the second half of it.
    starts_on_a_beat = any(not beat.is_drawn[0] and np.ptp(beat.shape) >= _LEAST_HALF for beat in clean)
    return (has_twins or (stands_out and (is_tall or starts_on_a_beat))) and all(
        any(_likeness(beat, other) >= _LEAST_LIKENESS for other in clean[:_BEATS_COMPARED] if other is not beat)
        for beat in beats
        if beat.mess > (_SOME_MESS if beat.is_whole else 2 * _MOST_MESS)
    )


def _spike(beat: _Peak) -> float:
    """The pixels by which the beat both leaves the line before it and comes back, upwards or downwards."""
    heights = []
    for shape in (beat.shape, -beat.shape):
        drawn = shape[beat.is_drawn]
        tip = int(drawn.argmax())
        heights.append(drawn[tip] - max(drawn[: tip + 1].min(), drawn[tip:].min()))
    return float(max(heights))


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
        is_real = sliding_window_view(np.pad(np.ones(len(wave), bool), reach), 2 * reach + 1)
        is_drawn_near = sliding_window_view(np.pad(line.is_drawn, stroke), 2 * stroke + 1)
        highest = cv2.dilate(steepness[None], np.ones((1, 2 * reach + 1), np.uint8))[0]
        columns = np.flatnonzero((steepness == highest) & (steepness > 0))
        for column in columns[np.diff(columns, prepend=-reach - 1) > reach].tolist():
            shape = shapes[column]
            mess = line.mess[max(column - 2 * stroke, 0) : column + 2 * stroke + 1].sum() / (np.ptp(shape) + 4 * stroke)
            is_whole = bool(is_drawn_near[column].all())
            peaks.append(_Peak(index, column, steepness[column], is_whole, mess, shape, is_real[column]))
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
        return any(
            beat.line == peak.line and abs(beat.column - peak.column) < _EARLIEST_ODD_BEAT * cycle for beat in beats
        )

    near = [peak for peak in others if is_near_a_beat(peak)]
    apart = [peak for peak in others if not is_near_a_beat(peak)]
    waves = max((peak.steepness for peak in near), default=0)
    odd: list[_Peak] = []
    for peak in sorted(apart, key=lambda peak: -peak.steepness):
        is_alone = all(
            beat.line != peak.line or abs(beat.column - peak.column) >= _EARLIEST_ODD_BEAT * cycle for beat in odd
        )
        # Half a beat has less to show.
        least = max(_LEAST_ODD_BEAT * usual, (2 if peak.is_whole else 1.2) * waves)
        (odd if peak.steepness >= least and is_alone else near).append(peak)
    return odd, near


def _likeness(beat: _Peak, other: _Peak) -> float:
    """The correlation of two beats' shapes, at their best alignment."""
    size = np.linalg.norm(beat.shape) * np.linalg.norm(other.shape)
    return float(np.correlate(beat.shape, other.shape, "same").max() / size) if size else 0.0


def _tips(beats: Sequence[_Peak], lines: Sequence[Line]) -> list[list[int]]:
    """The column of each beat's R wave: its highest point, or its lowest where the complex points down."""
    columns: list[list[int]] = [[] for _ in lines]
    for beat in beats:
        points_up = beat.shape.max() >= -0.6 * beat.shape.min()
        tip = beat.shape.argmax() if points_up else beat.shape.argmin()
        column = beat.column + int(tip) - len(beat.shape) // 2
        columns[beat.line].append(min(max(column, 0), len(lines[beat.line].heights) - 1))
    return [sorted(found) for found in columns]
