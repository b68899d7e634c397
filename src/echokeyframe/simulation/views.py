"""Where the heart lies under the probe in each view."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation import anatomy
from echokeyframe.simulation.camus import STILL_SIZE, list_patients, load_pair, place_pair
from echokeyframe.simulation.drawing import distance_from, draw_heart, fill, mix
from echokeyframe.simulation.noise import Image, blur, log_uniform, pick, rotation
from echokeyframe.simulation.probe import Probe, draw_probe
from echokeyframe.simulation.scene import Points, Pose, Scene

Plane = Callable[[Generator, float], anatomy.Anatomy]


class ViewPlan(NamedTuple):
    planes: tuple[Plane, ...]
    degrees: tuple[float, float]
    """The turn from apex-up: its mean and spread."""
    length: tuple[float, float]
    """The range of the left ventricle's length, as a share of the picture's height."""
    probes: dict[str, float]
    still_views: tuple[str, ...] = ()
    still_share: float = 0.0
    """How often a CAMUS still stands in for the drawing, where there are stills."""


_CARDIAC = {"phased": 0.88, "zoomed": 0.09, "curved": 0.03}
_LONG_AXES = (anatomy.four_chamber, anatomy.two_chamber, anatomy.three_chamber)
PLANS = {
    "A4C": ViewPlan((anatomy.four_chamber,), (0, 12), (0.38, 0.66), _CARDIAC, ("A4C",), 0.62),
    "A2C": ViewPlan((anatomy.two_chamber,), (0, 12), (0.42, 0.7), _CARDIAC, ("A2C",), 0.8),
    "A3C": ViewPlan((anatomy.three_chamber,), (0, 14), (0.42, 0.7), _CARDIAC),
    "PLAX": ViewPlan(
        (anatomy.three_chamber,), (-73, 13), (0.38, 0.8), _CARDIAC | {"linear": 0.04}, ("A2C", "A4C"), 0.12
    ),
    "PSAX": ViewPlan(
        (*[anatomy.short_axis] * 5, anatomy.aortic_short_axis),
        (0, 22),
        (0.48, 1.05),
        {"phased": 0.78, "zoomed": 0.12, "linear": 0.1},
    ),
    "subcostal": ViewPlan(
        (anatomy.four_chamber,), (65, 18), (0.32, 0.62), {"phased": 0.7, "curved": 0.3}, ("A4C",), 0.4
    ),
    "TEE": ViewPlan(_LONG_AXES, (165, 22), (0.42, 0.7), _CARDIAC, ("A2C", "A4C"), 0.45),
    "fetal": ViewPlan((anatomy.four_chamber,), (0, 360), (0.17, 0.5), {"curved": 0.45, "zoomed": 0.55}, ("A4C",), 0.25),
}


def heart_scene(rng: Generator, view: str, size: int, stills: str | None, split: str) -> tuple[Probe, Scene]:
    plan = PLANS[view]
    probe = draw_probe(rng, size, pick(rng, plan.probes))
    length = log_uniform(rng, *plan.length) * size
    degrees = rng.normal(*plan.degrees)
    is_apical = plan.degrees[0] == 0 and view.startswith("A")
    target = np.array([probe.shape[1] / 2, 0.52 * size]) + rng.normal(0, 0.1 if view == "fetal" else 0.045, 2) * size
    if is_apical:
        target[1] = rng.uniform(0.06, 0.2) * size + 0.75 * length
    stretch = np.exp(rng.normal(0, 0.08))
    shape = np.diag([stretch, 1 / stretch])
    surroundings = _fetal_chest(rng, probe, target, length) if view == "fetal" else probe.tissue(rng)

    if stills is None or rng.random() >= plan.still_share:
        heart = plan.planes[rng.integers(len(plan.planes))](rng, _ejection_fraction(rng))
        # Drawn from behind, so that the right ventricle of a PLAX lies nearest the probe.
        side = np.diag([-1, 1]) if plan.planes == (anatomy.three_chamber,) else np.eye(2)
        matrix = length * rotation(degrees) @ shape @ side
        return probe, draw_heart(rng, probe, heart, Pose(matrix, target - matrix @ heart.centre), surroundings)

    pair = load_pair(stills, str(rng.choice(list_patients(stills, split))), str(rng.choice(plan.still_views)))
    base = pair.hinges.mean(0)
    if is_apical:
        matrix = rng.uniform(0.85, 1.15) * size / STILL_SIZE[1] * rotation(degrees / 2) @ shape
        origin, target = np.array([STILL_SIZE[0] / 2, 0]), np.array([probe.shape[1] / 2, rng.normal(0, 0.03) * size])
    else:
        side = np.diag([-1, 1]) if view == "PLAX" else np.eye(2)
        matrix = length / np.hypot(*(base - pair.apex)) * rotation(degrees) @ shape @ side
        origin = 0.75 * base + 0.25 * pair.apex
    surroundings = surroundings * np.exp(0.2 * probe.speckle(rng)) * (0.45 if is_apical else 0.7)
    return probe, place_pair(rng, probe, pair, Pose(matrix, target - matrix @ origin), surroundings, not is_apical)


def _ejection_fraction(rng: Generator) -> float:
    return rng.uniform(0.1, 0.8) if rng.random() < 0.45 else rng.uniform(0.45, 0.72)


def _fetal_chest(rng: Generator, probe: Probe, heart: Points, length: float) -> Image:
    """Lungs around the heart, then ribs and skin, then amniotic fluid and the mother's tissue."""
    radius = length * rng.uniform(1.4, 2.0)
    x, y = heart + rotation(rng.uniform(0, 360)) @ (0.3 * radius, 0)
    outline = anatomy.ellipse(x, y, radius, radius * rng.uniform(0.8, 1), rng.uniform(0, 180))
    outside = distance_from(fill(probe.shape, [outline])) / radius
    ribs = [
        anatomy.ellipse(point[0], point[1], 0.12 * radius, 0.05 * radius, rng.normal(0, 25))
        for point in outline[rng.random(12) < 0.5]
    ]
    lungs = rng.uniform(0.25, 0.5) * np.exp(0.08 * probe.speckle(rng, 6))
    echo = np.where(outside == 0, lungs, probe.tissue(rng) * 1.3)
    fluid = (outside > 0.25) & (outside < 0.25 + rng.uniform(0, 0.4) * probe.speckle(rng, 25))
    skin = np.exp(-(((outside - 0.2) / 0.06) ** 2) + 0.4 * probe.speckle(rng, 8)) * rng.uniform(0, 0.7)
    return mix(np.where(fluid, 0.03, echo) + skin, rng.uniform(0.6, 1.2), blur(fill(probe.shape, ribs), 0.8))
