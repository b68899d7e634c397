"""Lays a heart under the probe as a plan says."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation import anatomy
from echokeyframe.simulation.camus import STILL_SIZE, Stills, list_patients, load_pair, place_pair
from echokeyframe.simulation.drawing import distance_from, fill, mix
from echokeyframe.simulation.heart import draw_heart
from echokeyframe.simulation.noise import Image, blur, log_uniform, pick, rotation, smooth_field
from echokeyframe.simulation.phantom import Phantom, Points, Pose
from echokeyframe.simulation.plans import Plan
from echokeyframe.simulation.probe import Probe, draw_probe

_ZOOM_CHANCE = 0.12
_ZOOM_PROBES = {"zoomed": 0.6, "curved": 0.4}
_CONTRAST_CHANCE = 0.04
_HIDDEN_VALVES_CHANCE = {"volume": 0.6, "fetus": 0.2, "mouse": 0.3}
_USUAL_HIDDEN_VALVES_CHANCE = 0.06
_MIDDLE_DEPTH = {"liver": 0.6, "oesophagus": 0.42}
"""How deep the middle of the heart lies, as a share of the picture's height. Elsewhere it is about half-way."""


def heart_phantom(rng: Generator, plan: Plan, size: int, stills: Stills | None, plain: bool) -> tuple[Probe, Phantom]:
    """A `plain` heart is whole, with no contrast agent, and its valves show."""
    can_zoom = not plain and plan.window in ("apex", "chest", "oesophagus")
    zoom = rng.uniform(1.2, 1.8) if can_zoom and rng.random() < _ZOOM_CHANCE else 1.0
    probe = draw_probe(rng, size, pick(rng, _ZOOM_PROBES if zoom > 1 else plan.probes), zoom)
    length = min(log_uniform(rng, *plan.length) * zoom, 1.2) * size
    stretch = np.exp(rng.normal(0, 0.1))
    flip = -1 if plan.from_behind else 1
    turn = rotation(rng.normal(*plan.degrees)) @ np.diag([flip * stretch, 1 / stretch])
    target = _target(rng, plan, probe, length, is_zoomed=zoom > 1)
    surroundings = _surroundings(rng, plan, probe, target, length)
    if stills and rng.random() < plan.still_share:
        return probe, _still_phantom(rng, plan, probe, stills, Pose(length * turn, target), surroundings)

    heart = plan.planes[rng.integers(len(plan.planes))](rng, _ejection_fraction(rng))
    is_aimed = zoom > 1 or (plan.window == "volume" and rng.random() < 0.6)
    aim = heart.landmarks[rng.integers(len(heart.landmarks))] if is_aimed else heart.centre
    pose = Pose(length * turn, target - length * turn @ aim)
    has_contrast = not plain and plan.window in ("apex", "chest") and rng.random() < _CONTRAST_CHANCE
    phantom = draw_heart(rng, probe, heart, pose, surroundings, _blood_echo(rng, plan, has_contrast))
    hidden_chance = 0.7 if has_contrast else _HIDDEN_VALVES_CHANCE.get(plan.window, _USUAL_HIDDEN_VALVES_CHANCE)
    if not plain and rng.random() < hidden_chance:
        phantom = replace(phantom, leaflets=[])
    return probe, phantom


def _target(rng: Generator, plan: Plan, probe: Probe, length: float, is_zoomed: bool) -> Points:
    """Where the middle of the heart lies in the picture."""
    scatter = 0.1 if plan.window in ("fetus", "liver") or rng.random() < 0.2 else 0.055
    x, y = rng.normal(0, scatter, 2) * probe.size
    if is_zoomed:
        y += 0.5 * probe.size
    elif plan.window == "apex":
        y = rng.uniform(0.02, 0.22) * probe.size + 0.75 * length
    else:
        y += _MIDDLE_DEPTH.get(plan.window, 0.52) * probe.size
    return np.array([probe.shape[1] / 2 + x, y])


def _surroundings(rng: Generator, plan: Plan, probe: Probe, target: Points, length: float) -> Image:
    if plan.window in ("fetus", "volume"):
        return _fetal_chest(rng, probe, target, length)
    if plan.window == "liver":
        liver = rng.uniform(0.12, 0.4) * np.exp(0.1 * smooth_field(rng, probe.shape, 6))
        veins = smooth_field(rng, probe.shape, 14) > 1.8
        return np.where(probe.depth < target[1] / probe.size, np.where(veins, 0.04, liver), probe.tissue(rng))
    # Lung and fat lie around most hearts, and often send back less than its walls.
    return probe.tissue(rng) * min(log_uniform(rng, 0.3, 1.6), 1)


def _blood_echo(rng: Generator, plan: Plan, has_contrast: bool) -> float:
    if has_contrast:
        return rng.uniform(0.9, 1.8)
    # Blood scatters at the high frequencies that a mouse needs.
    return rng.uniform(0.03, 0.2) if plan.window == "mouse" else log_uniform(rng, 0.012, 0.11)


def _still_phantom(
    rng: Generator, plan: Plan, probe: Probe, stills: Stills, pose: Pose, surroundings: Image
) -> Phantom:
    """`pose` gives the ventricle's length and turn, and where its middle goes."""
    patient = str(rng.choice(list_patients(stills.path, stills.split)))
    pair = load_pair(stills.path, patient, str(rng.choice(plan.still_views)))
    is_apical = plan.window == "apex"
    if is_apical:
        # The still is an apical picture already, so it keeps its own place in the fan.
        matrix = rng.uniform(0.85, 1.15) * probe.size / STILL_SIZE[1] * rotation(rng.normal(0, 6))
        origin = np.array([STILL_SIZE[0] / 2, 0])
        target = np.array([probe.shape[1] / 2, rng.normal(0, 0.03) * probe.size])
    else:
        base = pair.hinges.mean(0)
        matrix = pose.matrix / np.hypot(*(base - pair.apex))
        origin, target = 0.75 * base + 0.25 * pair.apex, pose.shift
    surroundings = surroundings * np.exp(0.2 * probe.speckle(rng)) * (0.45 if is_apical else 0.7)
    return place_pair(rng, probe, pair, Pose(matrix, target - matrix @ origin), surroundings, embed=not is_apical)


def _ejection_fraction(rng: Generator) -> float:
    return rng.uniform(0.08, 0.93) if rng.random() < 0.5 else rng.uniform(0.45, 0.72)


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
