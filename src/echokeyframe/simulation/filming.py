"""Scans a heart or another organ: its motion, the sonographer's hand, and the scanner."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.simulation import doppler, organs, scanner
from echokeyframe.simulation.animation import animate, draw_curtain, sweep
from echokeyframe.simulation.camus import Stills
from echokeyframe.simulation.lung import lung, lung_base
from echokeyframe.simulation.noise import Image, log_uniform, pick, smooth_field, wander
from echokeyframe.simulation.other_video import other_video
from echokeyframe.simulation.plans import PLANS, Plan
from echokeyframe.simulation.probe import Probe, draw_probe
from echokeyframe.simulation.rhythm import Rhythm, Series, smoothstep
from echokeyframe.simulation.timing import Schedule
from echokeyframe.simulation.views import heart_phantom

NO_HEART_SHARES = {
    "lung": 0.25,
    "lung base": 0.15,
    "vessels": 0.13,
    "great vessel": 0.1,
    "solid organ": 0.09,
    "bowel": 0.1,
    "cyst": 0.08,
    "air": 0.01,
    "standstill": 0.05,
    "not ultrasound": 0.04,
}
_ORGANS = {
    "lung": lung,
    "lung base": lung_base,
    "vessels": organs.vessels,
    "great vessel": organs.great_vessel,
    "solid organ": organs.solid_organ,
    "bowel": organs.solid_organ,
    "cyst": organs.cyst,
    "air": organs.air,
}
_PULSE_CHANCE = {"vessels": 0.7, "great vessel": 0.9, "lung": 0.4, "lung base": 0.4, "solid organ": 0.3, "cyst": 0.15}
"""How often an organ moves in time with the heart, which makes it hardest to tell from one."""
_ORGAN_PROBES = {"phased": 0.33, "curved": 0.37, "linear": 0.17, "zoomed": 0.13}


def film_heart(
    rng: Generator, plan: Plan, beats: Rhythm, schedule: Schedule, size: int, stills: Stills | None, plain: bool
) -> tuple[Frames, NDArray[np.bool_]]:
    """The pictures, and which of them show the heart."""
    times = schedule.times
    probe, phantom = heart_phantom(rng, plan, size, stills, plain)
    is_steady = plain or plan.window in ("volume", "mouse")
    unsteadiness = _unsteadiness(rng, is_steady)
    frames = animate(rng, probe, phantom, beats, times, unsteadiness)
    in_view = np.ones(len(times), bool)
    has_several_beats = np.ptp(times) > 2.5 * np.median(np.diff(beats.ed_s))
    if not is_steady:
        if has_several_beats and rng.random() < 0.08:
            _, other_plane = heart_phantom(rng, plan, size, stills, plain)
            _fan_into(rng, probe, animate(rng, probe, other_plane, beats, times, unsteadiness), frames, times)
        if rng.random() < (0.4 if plan.window == "fetus" else 0.2):
            sweep(rng, probe, phantom, frames, times)
        if rng.random() < 0.05:
            draw_curtain(rng, probe, frames, times)
        if has_several_beats and rng.random() < 0.12:
            in_view = _slip_off(rng, probe, frames, times)
    scanner.degrade(rng, probe, frames, schedule.fps)
    if not is_steady and in_view.all():
        mode = pick(rng, {"grey": 0.84, "flow": 0.13, "tissue": 0.03})
        if mode == "flow":
            doppler.add_colour_flow(rng, probe, phantom, beats, times, frames)
        elif mode == "tissue":
            doppler.add_tissue_colour(rng, probe, phantom, beats, times, frames)
    return scanner.display(rng, probe, frames), in_view


def film_no_heart(
    rng: Generator, kind: str, pulse: Rhythm, schedule: Schedule, size: int, stills: Stills | None
) -> Frames:
    times = schedule.times
    if kind == "standstill":
        plans = [plan for variants in PLANS.values() for plan in variants.values()]
        probe, phantom = heart_phantom(rng, plans[rng.integers(len(plans))], size, stills, plain=False)
    else:
        probe = draw_probe(rng, size, pick(rng, _ORGAN_PROBES))
        if kind == "not ultrasound":
            return other_video(rng, probe.shape, len(times))
        phantom = _ORGANS[kind](rng, probe)
    pulses = rng.random() < _PULSE_CHANCE.get(kind, 0)
    frames = animate(rng, probe, phantom, pulse if pulses else None, times, log_uniform(rng, 0.001, 0.06))
    if kind == "bowel" or (kind == "cyst" and rng.random() < 0.5):
        organs.pass_through_pools(rng, probe, frames, times)
    if rng.random() < 0.4:
        sweep(rng, probe, phantom, frames, times)
    if kind in ("vessels", "solid organ", "cyst", "bowel") and rng.random() < 0.3:
        _fan_into(rng, probe, _ORGANS[kind](rng, probe).textures[0], frames, times)
    if rng.random() < (0.4 if kind == "lung base" else 0.1):
        draw_curtain(rng, probe, frames, times)
    scanner.degrade(rng, probe, frames, schedule.fps)
    if kind in ("vessels", "great vessel", "solid organ") and rng.random() < 0.15:
        doppler.add_colour_flow(rng, probe, phantom, pulse, times, frames)
    return scanner.display(rng, probe, frames)


def _unsteadiness(rng: Generator, is_steady: bool) -> float:
    """How far the probe wanders, as a share of the picture's height."""
    if is_steady:
        return log_uniform(rng, 0.0005, 0.003)
    return rng.uniform(0.02, 0.06) if rng.random() < 0.15 else log_uniform(rng, 0.0005, 0.025)


def _fan_into(rng: Generator, probe: Probe, other_plane: Image, frames: Image, times: Series) -> None:
    """The probe fans between two planes, in place. One gives way to the other patch by patch."""
    tilt = wander(rng, times, log_uniform(rng, 0.25, 1.2), 1)[..., None].astype(np.float32)
    share = (tilt + 0.5 * smooth_field(rng, probe.shape, 6) + 0.5).clip(0, 1)
    frames += (other_plane - frames) * share


def _slip_off(rng: Generator, probe: Probe, frames: Image, times: Series) -> NDArray[np.bool_]:
    """Lose the heart for the start or the end of the clip, in place. Returns the frames that still show it."""
    organ = _ORGANS[pick(rng, {"lung": 0.5, "solid organ": 0.25, "air": 0.25})]
    elsewhere = animate(rng, probe, organ(rng, probe), None, times, 0.02) * min(rng.uniform(0, 1.5), 1)
    lost = smoothstep((np.linspace(0, 1, len(times)) - rng.uniform(0.35, 0.7)) / 0.1)[:: rng.choice([-1, 1])]
    frames += (elsewhere - frames) * lost[:, None, None].astype(np.float32)
    return lost < 0.6
