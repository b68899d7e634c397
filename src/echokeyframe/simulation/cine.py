"""One seeded cine, with its exact labels."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.clip import VIEWS, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.simulation import doppler, scanner
from echokeyframe.simulation.animation import animate, sweep
from echokeyframe.simulation.camus import list_patients
from echokeyframe.simulation.no_heart import NO_HEART_PROBES, ORGANS, other_video
from echokeyframe.simulation.noise import Image, log_uniform, pick
from echokeyframe.simulation.probe import Probe, draw_probe
from echokeyframe.simulation.rhythm import RHYTHMS, Rhythm, Series, draw_rhythm, smoothstep
from echokeyframe.simulation.views import heart_scene

NO_HEART = "none"
VIEW_SHARES = {
    "A4C": 0.16,
    "A2C": 0.07,
    "A3C": 0.06,
    "PLAX": 0.15,
    "PSAX": 0.15,
    "subcostal": 0.05,
    "TEE": 0.05,
    "fetal": 0.11,
    NO_HEART: 0.2,
}
_NO_HEART_KINDS = {"lung": 0.3, "vessels": 0.34, "cyst": 0.1, "air": 0.02, "still": 0.14, "other": 0.1}
_SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Cine:
    frames: Frames
    fps: float
    view: str
    ed_positions: Series
    """The exact place of each ED, in frames. The list runs on past both ends of the clip."""
    es_positions: Series
    phase: Series
    """How full the ventricle is in each frame: about 1 at ED and 0 at ES."""
    in_view: NDArray[np.bool_]
    """The frames that show a beating heart."""

    @property
    def ed_frames(self) -> list[int]:
        return visible_frames(self.ed_positions, self.in_view)

    @property
    def es_frames(self) -> list[int]:
        return visible_frames(self.es_positions, self.in_view)


def visible_frames(positions: Series, in_view: NDArray[np.bool_]) -> list[int]:
    """The nearest frame to each event that falls inside the clip while the heart is in view."""
    return [frame for frame in map(round, positions.tolist()) if 0 <= frame < len(in_view) and in_view[frame]]


def simulate(
    seed: int = 0,
    *,
    view: str | None = None,
    n_frames: int | None = None,
    frames_per_cycle: float | None = None,
    bpm: float | None = None,
    rhythm: str | None = None,
    size: int = 224,
    stills: str | None = None,
    split: str = "train",
    plain: bool = False,
) -> Cine:
    """Make a cine. The seed chooses whatever is left as None.

    Args:
        view: one of `VIEWS`, or "none" for a clip with no heart.
        rhythm: "sinus", "fibrillation", "ectopic" or "pause".
        size: the height in pixels. The width is 1.25 times that.
        stills: CAMUS stills to animate, as a zip or the official download. Without them every view is drawn.
        split: which CAMUS patients to use. Each split also has its own random stream.
        plain: a steady probe, with no Doppler, no dropped or repeated frames, and the heart always in view.
    """
    for name, value, allowed in (
        ("view", view, (*VIEWS, NO_HEART)),
        ("rhythm", rhythm, RHYTHMS),
        ("split", split, _SPLITS),
    ):
        if value is not None and value not in allowed:
            raise EchoKeyframeError(f"Unknown {name} '{value}'. Choose from: {', '.join(allowed)}.")
    ranges = {
        "seed": (seed, 0, 2**63),
        "size": (size, 32, 1024),
        "n_frames": (n_frames, 2, 2000),
        "bpm": (bpm, 20, 600),
        "frames_per_cycle": (frames_per_cycle, 3, 300),
    }
    for name, (number, low, high) in ranges.items():
        if number is not None and not low <= number <= high:
            raise EchoKeyframeError(f"{name} must be between {low} and {high}, not {number}.")
    if stills is not None:
        list_patients(stills, split)  # Refuses a wrong path, even if this clip would have been drawn.
    rng = np.random.default_rng([seed, _SPLITS.index(split)])
    view = view or pick(rng, VIEW_SHARES)
    cycle = frames_per_cycle or log_uniform(rng, 5, 70)
    bpm = bpm or _heart_rate(rng, view, cycle)
    fps = cycle * bpm / 60
    count = n_frames or round(cycle * rng.uniform(2.2, 4.5))
    beats = draw_rhythm(rng, bpm, 2 * count / fps, rhythm or ("sinus" if plain else pick(rng, RHYTHMS)))
    steps, shown = (np.arange(count),) * 2 if plain else _export_pattern(rng, count, cycle)
    times = steps / fps + _start_time(rng, beats, steps[-1] / fps, fps)

    if view == NO_HEART:
        pictures = _film_no_heart(rng, beats, times, fps, size, stills, split)
        in_view = np.zeros(len(times), bool)
    else:
        probe, scene = heart_scene(rng, view, size, stills, split)
        unsteadiness = log_uniform(rng, 0.0005, 0.003 if plain else 0.035)
        frames = animate(rng, probe, scene, beats, times, unsteadiness)
        if not plain and rng.random() < (0.6 if view == "fetal" else 0.2):
            sweep(rng, probe, scene, frames, times)
        can_slip = not plain and len(times) > 2.5 * cycle and rng.random() < 0.07
        in_view = _slip_off(rng, probe, frames, times) if can_slip else np.ones(len(times), bool)
        scanner.degrade(rng, probe, frames, fps)
        if not plain and in_view.all() and (mode := rng.random()) < 0.13:
            (doppler.add_colour_flow if mode < 0.1 else doppler.add_tissue_colour)(
                rng, probe, scene, beats, times, frames
            )
        pictures = scanner.display(rng, probe, frames)

    # A held picture stands at the middle of its hold. Two far points carry the labels on past the ends.
    middles = np.bincount(shown, np.arange(count)) / np.bincount(shown)
    far_times, far_frames = (
        [times[0] - 1e3, *times, times[-1] + 1e3],
        [middles[0] - 1e3 * fps, *middles, middles[-1] + 1e3 * fps],
    )
    ed, es = (np.interp(events, far_times, far_frames) for events in (beats.ed_s, beats.es_s))
    return Cine(pictures[shown], fps, view, ed, es, (1 - beats.contraction(times))[shown], in_view[shown])


def _heart_rate(rng: Generator, view: str, cycle: float) -> float:
    if view == "fetal":
        return rng.uniform(115, 180)
    if rng.random() < 0.12:
        return log_uniform(rng, 30, 220)
    return float(np.clip(rng.lognormal(np.log(78 * (30 / cycle) ** 0.15), 0.24), 40, 190))


def _export_pattern(rng: Generator, count: int, cycle: float) -> tuple[NDArray, NDArray]:
    """The steps at which pictures were taken, and the picture that each frame shows."""
    steps, luck = np.arange(count), rng.random()
    if luck < 0.06 and cycle > 9:
        rate = 1 / rng.uniform(1.1, min(3, cycle / 5))
        shown = (steps * rate).astype(int)
        return np.arange(shown[-1] + 1) / rate, shown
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


def _slip_off(rng: Generator, probe: Probe, frames: Image, times: Series) -> NDArray[np.bool_]:
    """Lose the heart behind lung or air for the start or the end of the clip, in place."""
    elsewhere = animate(rng, probe, ORGANS[str(rng.choice(["lung", "lung", "air"]))](rng, probe), None, times, 0.02)
    lost = smoothstep((np.linspace(0, 1, len(times)) - rng.uniform(0.45, 0.7)) / 0.1)[:: rng.choice([-1, 1])]
    frames += (elsewhere - frames) * lost[:, None, None].astype(np.float32)
    return lost < 0.6


def _film_no_heart(
    rng: Generator, pulse: Rhythm, times: Series, fps: float, size: int, stills: str | None, split: str
) -> Frames:
    kind = pick(rng, _NO_HEART_KINDS)
    if kind == "still":
        probe, scene = heart_scene(rng, str(rng.choice(VIEWS)), size, stills, split)
    else:
        probe = draw_probe(rng, size, pick(rng, NO_HEART_PROBES))
        if kind == "other":
            return other_video(rng, probe.shape, len(times))
        scene = ORGANS[kind](rng, probe)
    pulses = rng.random() < {"vessels": 0.75, "lung": 0.5}.get(kind, 0)
    frames = animate(rng, probe, scene, pulse if pulses else None, times, log_uniform(rng, 0.002, 0.06))
    if rng.random() < 0.3:
        sweep(rng, probe, scene, frames, times)
    scanner.degrade(rng, probe, frames, fps)
    if kind == "vessels" and rng.random() < 0.08:
        doppler.add_colour_flow(rng, probe, scene, pulse, times, frames)
    return scanner.display(rng, probe, frames)
