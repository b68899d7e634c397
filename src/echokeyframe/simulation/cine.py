"""One seeded cine, with its exact labels."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.beats import SYSTOLE_SHARE
from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.simulation.camus import Stills, list_patients
from echokeyframe.simulation.filming import NO_HEART_SHARES, film_heart, film_no_heart
from echokeyframe.simulation.noise import log_uniform, pick
from echokeyframe.simulation.plans import OTHER_VIEW, PLANS
from echokeyframe.simulation.recording import record
from echokeyframe.simulation.rhythm import RHYTHMS, Series, draw_rhythm
from echokeyframe.simulation.timing import schedule_loop, schedule_systole

NO_HEART = "none"
VIEW_SHARES = {
    "A4C": 0.13,
    "A2C": 0.06,
    "A3C": 0.05,
    "PLAX": 0.125,
    "PSAX": 0.145,
    "subcostal": 0.04,
    "TEE": 0.075,
    "fetal": 0.085,
    OTHER_VIEW: 0.04,
    NO_HEART: 0.25,
}
VARIANT_SHARES = {view: {name: plan.share for name, plan in plans.items()} for view, plans in PLANS.items()}
VARIANT_SHARES[NO_HEART] = NO_HEART_SHARES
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
    variant: str | None = None,
    n_frames: int | None = None,
    frames_per_cycle: float | None = None,
    bpm: float | None = None,
    rhythm: str | None = None,
    systole_only: bool = False,
    size: int = 224,
    stills: str | None = None,
    split: str = "train",
    plain: bool = False,
) -> Cine:
    """Make a cine. The seed chooses whatever is left as None.

    Args:
        view: one of `VIEWS`, "other" for the right ventricle's own views, or "none" for a clip with no heart.
        variant: one of the view's `VARIANT_SHARES`, such as "aortic valve" for "PSAX", or "lung" for "none".
        rhythm: "sinus", "fibrillation", "ectopic" or "pause".
        systole_only: spread the frames from one ED to its ES, as a stress protocol does.
        size: the height in pixels. The width is 1.25 times that.
        stills: CAMUS stills to animate, as a zip or the official download. Without them every view is drawn.
        split: which CAMUS patients to use. Each split also has its own random stream.
        plain: the view's ordinary variant under a steady probe, whole and always in view, with no Doppler or contrast,
            and exported as it was scanned.

    Returns:
        The frames and their labels.

    Raises:
        EchoKeyframeError: a name is unknown, a number is out of range, or `stills` holds none.
    """
    _check_choice("view", view, VIEW_SHARES)
    _check_choice("rhythm", rhythm, RHYTHMS)
    _check_choice("split", split, _SPLITS)
    _check_range("seed", seed, 0, 2**63)
    _check_range("size", size, 32, 1024)
    _check_range("n_frames", n_frames, 2, 2000)
    _check_range("bpm", bpm, 20, 700)
    _check_range("frames_per_cycle", frames_per_cycle, 3, 300)
    if stills is not None:
        list_patients(stills, split)  # Refuses a wrong path, even if this clip would have been drawn.

    rng = np.random.default_rng([seed, _SPLITS.index(split)])
    view = view or pick(rng, VIEW_SHARES)
    _check_choice(f"variant of {view}", variant, VARIANT_SHARES[view])
    cycle = frames_per_cycle or log_uniform(rng, 5, 70)
    count = n_frames or max(round(cycle * (SYSTOLE_SHARE if systole_only else rng.uniform(2.2, 4.5))), 3)
    variant = variant or _choose_variant(rng, view, plain, cycles=count / cycle)
    bpm = bpm or _heart_rate(rng, view, variant, cycle)
    fps = cycle * bpm / 60
    beats = draw_rhythm(rng, bpm, 2 * count / fps, rhythm or ("sinus" if plain else pick(rng, RHYTHMS)))
    schedule = (
        schedule_systole(rng, beats, count) if systole_only else schedule_loop(rng, beats, count, fps, cycle, plain)
    )

    camus = None if stills is None else Stills(stills, split)
    if view == NO_HEART:
        pictures = film_no_heart(rng, variant, beats, schedule, size, camus)
        in_view = np.zeros(len(pictures), bool)
    else:
        pictures, in_view = film_heart(rng, PLANS[view][variant], beats, schedule, size, camus, plain)
    frames = pictures if plain else record(rng, pictures, schedule.shown, cycle, is_from_volume=variant == "volume")
    return Cine(
        frames=frames,
        fps=schedule.fps,
        view=view,
        ed_positions=schedule.frame_positions(beats.ed_s),
        es_positions=schedule.frame_positions(beats.es_s),
        phase=(1 - beats.contraction(schedule.times))[schedule.shown],
        in_view=in_view[schedule.shown],
    )


def _check_choice(name: str, value: str | None, allowed: Collection[str]) -> None:
    if value is not None and value not in allowed:
        raise EchoKeyframeError(f"Unknown {name} '{value}'. Choose from: {', '.join(allowed)}.")


def _check_range(name: str, number: float | None, low: float, high: float) -> None:
    if number is not None and not low <= number <= high:
        raise EchoKeyframeError(f"{name} must be between {low} and {high}, not {number}.")


def _choose_variant(rng: Generator, view: str, plain: bool, cycles: float) -> str:
    if plain and view in PLANS:
        return next(iter(PLANS[view]))
    # In less than a beat, a weak heart cannot be told from one at standstill, and weak hearts are far more common.
    return pick(
        rng, {name: share for name, share in VARIANT_SHARES[view].items() if name != "standstill" or cycles > 1}
    )


def _heart_rate(rng: Generator, view: str, variant: str, cycle: float) -> float:
    if variant == "mouse":
        return rng.uniform(330, 620)
    if view == "fetal":
        return rng.uniform(115, 180)
    if rng.random() < 0.12:
        return log_uniform(rng, 30, 220)
    # Clips with few frames a cycle tend to be those of fast hearts.
    usual = 78 * (30 / cycle) ** 0.15
    return float(np.clip(rng.lognormal(np.log(usual), 0.24), 40, 190))
