"""Collects pictures while a clip is decoded, and reads the R waves of their ECG."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from echokeyframe.clip import Box, ClipInfo, Frames
from echokeyframe.ecg.line import follow_line
from echokeyframe.ecg.locating import find_bands
from echokeyframe.ecg.qrs import find_r_waves
from echokeyframe.ecg.scrolling import unscroll
from echokeyframe.ecg.tracking import Series, find_track
from echokeyframe.ecg.unrolling import Sweep, unroll

_BATCH = 160
_OVERLAP = 32
_LEAST_PICTURES = 5
_SPARSE_PICTURES = 14
_MOST_STEP = 4
_MOST_HEIGHT = 900


class _Reading(NamedTuple):
    r_waves: list[float]
    seen: list[tuple[float, float]]
    cycle: float | None


class TraceReader:
    def __init__(self, n_frames: int | None = None, sparse: bool = False) -> None:
        self._last = n_frames - 1 if n_frames else None
        self._step = min(max(n_frames // _SPARSE_PICTURES, 1), _MOST_STEP) if sparse and n_frames else 1
        self._pictures: deque[tuple[int, Frames]] = deque(maxlen=_BATCH)
        self._unread = 0
        self._readings: list[_Reading] = []
        self._has_failed = False

    def wants(self, index: int) -> bool:
        return not self._has_failed and (index % self._step == 0 or index == self._last)

    def add(self, index: int, picture: Frames) -> None:
        if self._has_failed:
            return
        if self._unread >= (_BATCH - _OVERLAP if self._readings else _BATCH):
            self._read_batch(index)
        self._pictures.append((index, _as_rgb(picture)))
        self._unread += 1

    def r_wave_frames(self, clip: ClipInfo) -> tuple[int, ...] | None:
        if self._unread and not self._has_failed:
            self._read_batch(clip.n_frames, clip.ecg_region)
        return None if self._has_failed else _join(self._readings, clip.n_frames)

    def _read_batch(self, end: int, region: Box | None = None) -> None:
        indices, pictures = zip(*self._pictures, strict=True)
        reading = _read(pictures, np.array(indices, float), end, region)
        self._unread = 0
        if reading:
            self._readings.append(reading)
        else:
            self._has_failed = True
            self._pictures.clear()


def _as_rgb(picture: Frames) -> Frames:
    while len(picture) > _MOST_HEIGHT:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture


def _read(pictures: Sequence[Frames], frames: Series, end: int, region: Box | None) -> _Reading | None:
    if len(pictures) < _LEAST_PICTURES:
        return None
    for sweeps in _possible_sweeps(pictures, frames, end, region):
        reading = _read_sweeps(sweeps)
        if reading and _is_complete(reading, frames[0], end - 1):
            return reading
    return None


def _possible_sweeps(pictures: Sequence[Frames], frames: Series, end: int, region: Box | None) -> Iterator[list[Sweep]]:
    for band in find_bands(pictures, region):
        strips = np.stack([picture[band.rows] for picture in pictures])
        ink = band.pen.ink(strips)
        if sweep := unscroll(ink, frames, end):
            yield [sweep]
        elif track := find_track(strips, ink, frames):
            yield unroll(ink, frames, track, end)


def _read_sweeps(sweeps: Sequence[Sweep]) -> _Reading | None:
    inks = {id(sweep.ink): sweep.ink for sweep in sweeps}
    lines = {key: line for key, ink in inks.items() if (line := follow_line(ink))}
    found = find_r_waves(list(lines.values())) if lines else None
    if found is None:
        return None
    columns = dict(zip(lines, found, strict=True))
    r_waves, seen, cycles = [], [], []
    for sweep in sweeps:
        if line := lines.get(id(sweep.ink)):
            frames = sweep.frames[line.left : line.left + len(line.heights)]
            times = frames[columns[id(sweep.ink)]]
            cycles += np.diff(times).tolist()
            r_waves += [time for time in times.tolist() if sweep.first <= time <= sweep.last]
            edges = np.flatnonzero(np.diff(line.is_drawn, prepend=False, append=False)).reshape(-1, 2)
            seen += [(max(frames[a], sweep.first), min(frames[b - 1], sweep.last)) for a, b in edges]
    return _Reading(r_waves, [(a, b) for a, b in seen if a < b], float(np.median(cycles)) if cycles else None)


def _is_complete(reading: _Reading, first: float, last: float) -> bool:
    """Whether no beat can have passed while the trace was out of sight."""
    beats = sorted(reading.r_waves)
    if not beats:
        return False
    cycle = reading.cycle or max(np.diff([first, *beats, last]))
    unseen, reached = [], first
    for start, stop in [*sorted(reading.seen), (last, last)]:
        if start - reached > max(0.06 * cycle, 1.0):
            unseen.append((reached, start))
        reached = max(reached, stop)
    if sum(b - a for a, b in unseen) > 0.35 * (last - first):
        return False
    stretches = [(first, beats[0], 1.15), *((a, b, 1.5) for a, b in pairwise(beats)), (beats[-1], last, 1.15)]
    for start, stop, usual in stretches:
        is_hidden = any(a < stop and start < b for a, b in unseen)
        if stop - start > cycle * (usual if is_hidden else 2.6):
            return False
    return True


def _join(readings: Sequence[_Reading], n_frames: int) -> tuple[int, ...] | None:
    beats = sorted(time for reading in readings for time in reading.r_waves)
    if not beats:
        return None
    cycles = [reading.cycle for reading in readings if reading.cycle]
    cycle = np.median(cycles) if cycles else max(np.diff([0, *beats, n_frames]))
    groups = np.split(beats, np.flatnonzero(np.diff(beats) > 0.25 * cycle) + 1)
    return tuple(sorted({int(np.clip(round(group[-1]), 0, n_frames - 1)) for group in groups}))
