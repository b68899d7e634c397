"""Finds the R waves in a line, or decides that it is not a readable ECG.

Nothing here rests on time, since a file's frame rate is often only a playback speed. A QRS complex is told by its
shape: it is far steeper than the rest of the line, brief, and like the other beats.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echokeyframe.ecg.line import Line
from echokeyframe.ecg.tracking import Series

_LEAST_HEIGHT = 3.0
_BEAT_SHARE = 0.58
_MOST_RIVAL = 0.75
_MOST_BACKGROUND = 0.25
DEBUG = []


class _Peak(NamedTuple):
    line: int
    column: int
    steepness: float


def find_r_waves(lines: Sequence[Line]) -> list[list[int]] | None:
    """For each line of one trace, the columns of its R waves, counted from its own left end."""
    stroke = _stroke_width(lines)
    waves = [_without_baseline(line.heights, stroke) for line in lines]
    steepness = [_steepness(line, wave, stroke) for line, wave in zip(lines, waves, strict=True)]
    peaks = [
        _Peak(index, column, curve[column]) for index, curve in enumerate(steepness) for column in _maxima(curve, 3 * stroke)
    ]
    if not peaks:
        return None
    usual = _usual_steepness(peaks)
    beats = [peak for peak in peaks if peak.steepness >= _BEAT_SHARE * usual]
    weakest = min(beat.steepness for beat in beats)

    def is_cut(peak: _Peak) -> bool:
        drawn = np.pad(lines[peak.line].is_drawn, 2 * stroke)
        return not drawn[peak.column : peak.column + 4 * stroke + 1].all()

    rival = max((peak.steepness for peak in peaks if peak not in beats and not is_cut(peak)), default=0)
    background = np.quantile(np.concatenate([c[line.is_drawn] for c, line in zip(steepness, lines, strict=True)]), 0.5)
    shapes = np.array([np.pad(waves[b.line], 3 * stroke)[b.column : b.column + 6 * stroke + 1] for b in beats])
    height = float(np.median(np.ptp(shapes, axis=1)))
    gaps = [b.column - a.column for a, b in zip(beats, beats[1:], strict=False) if a.line == b.line]
    length = max(line.is_drawn.sum() for line in lines)
    cycle = np.median(gaps) if gaps else length
    up = np.median(shapes.max(1)) >= 0.7 * np.median(-shapes.min(1))
    tips = (shapes if up else -shapes).argmax(1)
    columns = [int(np.clip(b.column + tip - 3 * stroke, 0, len(waves[b.line]) - 1)) for b, tip in zip(beats, tips, strict=True)]
    whole = np.array([np.pad(waves[b.line], 4 * stroke)[c : c + 8 * stroke + 1] for b, c in zip(beats, columns, strict=True) if not is_cut(b)])
    alike = 1.0
    if len(whole) > 1:
        unit = whole / np.linalg.norm(whole, axis=1, keepdims=True)
        alike = float(np.median((unit @ unit.T)[np.triu_indices(len(unit), 1)]))
    f = dict(n=len(beats), whole=len(whole), stroke=stroke, h=height, rival=rival / weakest, rivu=rival/usual, bg=background / usual, wid=stroke / cycle, mingap=min(gaps, default=cycle) / cycle, alike=alike)
    DEBUG.append({k: round(float(v), 2) for k, v in f.items()})
    if height < _LEAST_HEIGHT or f["rival"] > _MOST_RIVAL or f["bg"] > _MOST_BACKGROUND or f["wid"] > 0.09 or f["mingap"] < 0.45 or alike < 0.7:
        return None
    return [[c for b, c in zip(beats, columns, strict=True) if b.line == index] for index in range(len(lines))]


def _stroke_width(lines: Sequence[Line]) -> int:
    """The columns that the steepest stroke takes to climb, which sets the scale for everything else."""
    line = max(lines, key=lambda line: np.abs(np.diff(line.heights)).max())
    slopes = np.gradient(line.heights)
    steepest = int(np.abs(slopes).argmax())
    is_slack = np.flatnonzero(np.pad(slopes / slopes[steepest] < 0.3, 1, constant_values=True)) - 1 if slopes[steepest] else np.array([-1, len(slopes)])
    width = is_slack[is_slack > steepest][0] - is_slack[is_slack < steepest][-1] - 1
    return int(np.clip(width, 3, 16))


def _without_baseline(heights: Series, stroke: int) -> Series:
    reach = min(3 * stroke, (len(heights) - 1) // 2)
    baseline = np.median(sliding_window_view(heights, 2 * reach + 1), axis=1)
    return heights - np.pad(baseline, reach, "edge")


def _steepness(line: Line, wave: Series, stroke: int) -> Series:
    lag = max(stroke // 2, 2)
    padded = np.pad(wave, (lag // 2, lag - lag // 2), "edge")
    rises = (padded[lag:] - padded[:-lag]) * line.is_drawn
    window = np.hanning(4 * stroke + 1)
    return np.sqrt(np.convolve(rises**2, window)[2 * stroke : 2 * stroke + len(wave)])


def _maxima(curve: Series, reach: int) -> list[int]:
    highest = cv2.dilate(curve[None], np.ones((1, 2 * reach + 1), np.uint8))[0]
    columns = np.flatnonzero((curve == highest) & (curve > 0))
    return columns[np.diff(columns, prepend=-reach - 1) > reach].tolist()


def _usual_steepness(peaks: Sequence[_Peak]) -> float:
    """That of a usual beat. One outsize beat or artefact does not set it, where there are enough others."""
    values = np.sort([peak.steepness for peak in peaks])[::-1]
    has_outlier = len(values) > 3 and values[3] >= 0.75 * values[1] >= 0.3 * values[0]
    top = values[1] if has_outlier else values[0]
    return float(np.median(values[values >= 0.6 * top]))
