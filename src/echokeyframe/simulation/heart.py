"""Paints the outline of a heart as ultrasound."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import Anatomy
from echokeyframe.simulation.drawing import distance_from, fill, insonate, mix
from echokeyframe.simulation.noise import Image, blur, smooth_field
from echokeyframe.simulation.phantom import Leaflet, Phantom, Points, Pose
from echokeyframe.simulation.probe import Probe, pixel_grid

_EFFUSION_CHANCE = 0.12
_TAMPONADE_CHANCE = 0.4
"""Among effusions."""


def draw_heart(
    rng: Generator, probe: Probe, anatomy: Anatomy, pose: Pose, surroundings: Image, blood_echo: float
) -> Phantom:
    """`blood_echo` is near 0 in most scans, about that of muscle in a mouse, and above it with contrast."""
    scale = float(np.sqrt(abs(np.linalg.det(pose.matrix))))
    place = _bent(rng, pose)

    def area(outlines: list[Points]) -> Image:
        return fill(probe.shape, [place(outline) for outline in outlines])

    cavities = [area([chamber.outline]) for chamber in anatomy.chambers]
    unevenness = np.exp(0.17 * smooth_field(rng, probe.shape, 7))
    beyond_each = [
        distance_from(cavity) / scale - chamber.wall * unevenness
        for cavity, chamber in zip(cavities, anatomy.chambers, strict=True)
    ]
    beyond_wall = np.min(beyond_each, axis=0)
    has_effusion = rng.random() < _EFFUSION_CHANCE
    echo = _walls(rng, probe, surroundings, beyond_wall, has_effusion)
    leaflets = [Leaflet(place(shut), place(open_), is_outflow) for shut, open_, is_outflow in anatomy.leaflets]
    arteries = [beyond for beyond, chamber in zip(beyond_each, anatomy.chambers, strict=True) if chamber.is_artery]
    echo = echo + _fibrous_tissue(rng, probe, leaflets, arteries, scale)

    pools = np.max([*cavities, area(anatomy.channels)], axis=0) * (1 - area(anatomy.muscles))
    blood = _ragged(rng, probe, pools, scale)
    echo = mix(echo, blood_echo * np.exp(0.3 * smooth_field(rng, probe.shape, 6)), blood)

    has_tamponade = has_effusion and rng.random() < _TAMPONADE_CHANCE
    weak_walls = 1 + rng.uniform(0, 0.35) * smooth_field(rng, probe.grid.shape, 4)[..., None]
    motion = anatomy.motion(pose.unplace(probe.grid), has_tamponade) @ pose.matrix.T * weak_walls.clip(0.1, 1.4)
    if has_effusion or rng.random() < 0.35:
        # The heart slides within its sac, and in fluid it moves freely while the sac stays put.
        reach = 0.08 if has_effusion else rng.uniform(0.06, 0.3)
        motion *= cv2.resize(np.exp(-beyond_wall.clip(0, None) / reach), motion.shape[1::-1])[..., None]
    return Phantom(
        textures=insonate(rng, probe, echo),
        motion=motion.astype(np.float32),
        centre=pose.place(np.array(anatomy.centre)),
        radius=0.75 * scale,
        leaflets=leaflets,
        swing=rng.uniform(0.02, 0.17) if has_effusion else rng.uniform(0, 0.04),
    )


def _bent(rng: Generator, pose: Pose) -> Callable[[Points], Points]:
    """The pose, after a smooth random warp that makes each heart's shape its own."""
    waves, offsets = rng.normal(0, 3.5, (2, 4)), rng.uniform(0, 7, 4)
    bends = rng.normal(0, 0.022, (4, 2))
    return lambda points: pose.place(points + np.sin(points @ waves + offsets) @ bends)


def _walls(rng: Generator, probe: Probe, surroundings: Image, beyond_wall: Image, has_effusion: bool) -> Image:
    """Muscle, any fluid around it, and the pericardium, which is brightest on the far side."""
    effusion = rng.uniform(0.04, 0.26) * np.exp(0.45 * smooth_field(rng, probe.shape, 4)) * has_effusion
    muscle = rng.uniform(0.16, 0.5) * np.exp(rng.uniform(0.15, 0.5) * smooth_field(rng, probe.shape, 8))
    far_side = ((probe.depth - probe.depth.mean(where=beyond_wall < 0)) * 5).clip(-1, 1)
    pericardium = rng.uniform(0.05, 0.55) * np.exp(0.4 * smooth_field(rng, probe.shape, 6) + 0.7 * far_side)
    outside = beyond_wall.clip(0, None)
    echo = surroundings * np.exp(-outside * (rng.uniform(0, 3) * far_side.clip(0, 1) + rng.uniform(0, 1.5) ** 2))
    echo = echo + pericardium * np.exp(-(beyond_wall - effusion).clip(0, None) / rng.uniform(0.03, 0.2))
    echo = np.where(beyond_wall < effusion, rng.uniform(0.01, 0.08), echo)
    epicardium = has_effusion * pericardium * np.exp(beyond_wall.clip(None, 0) / 0.03)
    return np.where(beyond_wall < 0, muscle + epicardium, echo)


def _fibrous_tissue(
    rng: Generator, probe: Probe, leaflets: list[Leaflet], arteries: list[Image], scale: float
) -> Image:
    """The valve rings and the walls of the arteries, which shine more than muscle."""
    echo = np.zeros(probe.shape, np.float32)
    pixels, shine = pixel_grid(probe.shape), rng.uniform(0, 0.45)
    for leaflet in leaflets[:4]:
        radius = rng.uniform(0.04, 0.1) * scale
        offset = (pixels - leaflet.shut[0].astype(np.float32)) / radius
        echo += shine * rng.random() * np.exp(-(offset[..., 0] ** 2) - offset[..., 1] ** 2)
    for beyond_wall in arteries:
        echo += rng.uniform(0, 0.4) * (beyond_wall < 0) * np.exp(0.4 * smooth_field(rng, probe.shape, 9))
    return echo


def _ragged(rng: Generator, probe: Probe, pools: Image, scale: float) -> Image:
    """The share of each pixel that is blood. Trabeculae fray the border, and chords show as specks inside it."""
    soft = blur(pools, rng.uniform(0.02, 0.04) * scale)
    frayed = soft - 0.5 + rng.uniform(0.03, 0.24) * probe.speckle(rng, 3) * (soft > 0.03)
    return (frayed * rng.uniform(1.3, 4) + 0.5).clip(0, 1)
