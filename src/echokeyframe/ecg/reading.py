"""Reads the R waves from a run of pictures, by trying each line that may be an ECG."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from echokeyframe.clip import Box, Frames
from echokeyframe.ecg.ink import Series, joined_to, runs
from echokeyframe.ecg.line import follow_line
from echokeyframe.ecg.locating import Band, find_bands
from echokeyframe.ecg.qrs import find_r_waves
from echokeyframe.ecg.scrolling import unscroll
from echokeyframe.ecg.tracking import find_track
from echokeyframe.ecg.unrolling import Sweep, unroll

Span = tuple[float, float]

_LEAST_PICTURES = 5
_LEAST_SEEN = 0.3
"""The share of the time for which a trace that runs out of the picture must be in it."""
_MOST_LOST = 0.3
"""The share of the time for which a trace in the picture may be lost from sight."""
_BLINK = 0.06
"""A share of a cycle that is too short to hide a whole QRS complex."""
_LONGEST_PAUSE = 1.7
"""As a multiple of the longest usual wait. A longer flat line is a loose lead."""
_SIDE = 3
"""A line that comes within this many pixels of the picture's side has been cropped."""


class Reading(NamedTuple):
    """All values are in frames, with fractions."""

    r_waves: list[float]
    """In order. A beat at the point where an export loops may be listed twice."""
    cycle: float
    seen: list[Span]
    outside: list[Span]
    """When "now" was beyond the side of a cropped picture."""


def read_pictures(pictures: Sequence[Frames], frames: Series, end: float, region: Box | None = None) -> Reading | None:
    """The reading of the first line that proves to be an ECG, or None.

    Args:
        pictures: RGB, in order.
        frames: the frame number of each.
        end: the number of the first frame after those that the pictures stand for.
        region: where the header places the ECG.
    """
    if len(pictures) < _LEAST_PICTURES:
        return None
    for band in find_bands(pictures, region):
        sweeps = _sweeps(band, pictures, frames, end)
        reading = _read_sweeps(sweeps, band.baseline) if sweeps else None
        if reading and _is_complete(reading, frames[0], end - 1):
            return reading
    return None


def _sweeps(band: Band, pictures: Sequence[Frames], frames: Series, end: float) -> list[Sweep]:
    strips = np.stack([picture[band.rows] for picture in pictures])
    ink = band.pen.ink(strips)
    ink *= joined_to(ink.max(0), band.baseline)
    if sweep := unscroll(strips, ink, band.baseline, frames, end):
        return [sweep]
    track = find_track(strips, ink, frames)
    return unroll(ink, frames, track, end) if track else []


def _read_sweeps(sweeps: Sequence[Sweep], baseline: int) -> Reading | None:
    # The sweeps of a still trace share one picture, whose line is followed only once.
    distinct = {id(sweep.ink): sweep for sweep in sweeps}
    lines = {key: line for key, sweep in distinct.items() if (line := follow_line(sweep.ink, baseline, sweep.visited))}
    found = find_r_waves(list(lines.values())) if lines else None
    if found is None:
        return None
    tips = dict(zip(lines, found, strict=True))

    r_waves, cycles, seen, outside = [], [], [], []
    for sweep in sweeps:
        if not (line := lines.get(id(sweep.ink))):
            continue
        frames = sweep.frames[line.left : line.left + len(line.heights)]
        columns = tips[id(sweep.ink)]
        beats = frames[columns]
        # Across a break in the line, two beats may not be neighbours.
        cycles += [frames[b] - frames[a] for a, b in pairwise(columns) if line.is_drawn[a:b].all()]
        r_waves += [beat for beat in beats.tolist() if sweep.first <= beat <= sweep.last]
        seen += [(max(frames[a], sweep.first), min(frames[b - 1], sweep.last)) for a, b in runs(line.is_drawn)]
        if sweep.may_leave and (line.left < _SIDE or line.left + len(frames) > len(sweep.frames) - _SIDE):
            outside += [(sweep.may_leave[0], frames[0]), (frames[-1], sweep.may_leave[1])]
    seen, outside = ([(start, stop) for start, stop in spans if start < stop] for spans in (seen, outside))
    if not r_waves:
        return None
    # A trace of a single beat is about one cycle long.
    cycle = np.median(cycles) if cycles else max(stop - start for start, stop in seen or [(0, 0)])
    return Reading(sorted(r_waves), float(cycle), seen, outside)


def _is_complete(reading: Reading, first: float, last: float) -> bool:
    """Whether no beat can have passed unnoticed while the trace was in the picture."""
    blink = max(_BLINK * reading.cycle, 1.0)
    unseen = _gaps(reading.seen, first, last, blink)
    lost = _gaps([*reading.seen, *reading.outside], first, last, blink)
    if _length(unseen) > (1 - _LEAST_SEEN) * (last - first) or _length(lost) > _MOST_LOST * (last - first):
        return False
    beats = reading.r_waves
    # A wait may hold a beat if it is longer than a cycle at an end of the clip, or nearer two cycles between beats.
    waits = [(first, beats[0], 1.0), *((start, stop, 1.5) for start, stop in pairwise(beats)), (beats[-1], last, 1.0)]
    for start, stop, usual in waits:
        if _overlaps(lost, start, stop) and stop - start > (usual + _BLINK) * reading.cycle:
            return False
        if not _overlaps(unseen, start, stop) and stop - start > _LONGEST_PAUSE * usual * reading.cycle:
            return False
    return True


def _gaps(spans: Sequence[Span], first: float, last: float, shortest: float) -> list[Span]:
    gaps, reached = [], first
    for start, stop in sorted([*spans, (last, last)]):
        if start - reached > shortest and start <= last:
            gaps.append((reached, start))
        reached = max(reached, stop)
    return gaps


def _length(spans: Sequence[Span]) -> float:
    return sum(stop - start for start, stop in spans)


def _overlaps(spans: Sequence[Span], first: float, last: float) -> bool:
    return any(start < last and first < stop for start, stop in spans)
