"""When each frame of a loop was taken."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.simulation.rhythm import Rhythm, Series


class Schedule(NamedTuple):
    times: Series
    """When each picture was taken, on the rhythm's clock."""
    shown: NDArray[np.int_]
    """The picture that each frame shows. An export may repeat them."""
    fps: float

    def frame_positions(self, events_s: Series) -> Series:
        """Where events fall among the frames, carrying on past both ends. A held picture stands mid-hold."""
        middles = np.bincount(self.shown, np.arange(len(self.shown))) / np.bincount(self.shown)
        far_s = 1e3
        times = [self.times[0] - far_s, *self.times, self.times[-1] + far_s]
        return np.interp(events_s, times, [middles[0] - far_s * self.fps, *middles, middles[-1] + far_s * self.fps])


def schedule_loop(rng: Generator, beats: Rhythm, count: int, fps: float, cycle: float, plain: bool) -> Schedule:
    steps, shown = (np.arange(count),) * 2 if plain else _export_pattern(rng, count, cycle)
    return Schedule(steps / fps + _start_time(rng, beats, steps[-1] / fps, fps), shown, fps)


def schedule_systole(rng: Generator, beats: Rhythm, count: int) -> Schedule:
    """From one ED to its ES, as stress protocols store it. Many go on a little past ES."""
    systole = float(beats.es_s[beats.ed_s.searchsorted(-1e-9)])
    step = systole / (count - 1)
    overrun = rng.uniform(0, 0.3) * systole if rng.random() < 0.35 else rng.uniform(-0.3, 0.45) * step
    times = np.linspace(rng.uniform(-0.45, 0.3) * step, systole + overrun, count)
    return Schedule(times, np.arange(count), 1 / float(times[1] - times[0]))


def _export_pattern(rng: Generator, count: int, cycle: float) -> tuple[NDArray, NDArray]:
    """The steps at which pictures were taken, and the picture that each frame shows."""
    steps, luck = np.arange(count), rng.random()
    if luck < 0.12 and cycle > 9:
        rate = 1 / rng.uniform(1.1, min(3, cycle / 5))
        # A screen recorder that falls behind holds one picture, and skips the next.
        late = rng.exponential(rng.choice([0, 0.7]) + 1e-9, count) * (steps > 0)
        taken, shown = np.unique(np.maximum.accumulate((steps - late).clip(0) * rate).astype(int), return_inverse=True)
        if len(taken) > 1:
            return taken / rate, shown
    if luck > 0.92:
        return np.cumsum(1 + (rng.random(count) < rng.uniform(0.03, 0.25)) * (steps > 0) * (cycle > 8)) - 1, steps
    return steps, steps


def _start_time(rng: Generator, beats: Rhythm, duration_s: float, fps: float) -> float:
    """Gated loops start or end on ED, and some studies are cut at ES. Other clips are cut anywhere."""
    cycle, luck = float(beats.ed_s[4]), rng.random()
    jitter = rng.normal(0, 0.012) * cycle + rng.uniform(-0.4, 0.4) / fps
    if luck < 0.22:
        return jitter
    if luck < 0.5:
        ends = beats.ed_s if luck < 0.44 else beats.es_s
        return float(ends[np.searchsorted(ends, duration_s)]) - duration_s + jitter
    return rng.uniform(0, cycle)
