"""Paints the outline of a heart as ultrasound."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import Anatomy
from echokeyframe.simulation.drawing import distance_from, facing, fill, insonate, mix
from echokeyframe.simulation.noise import Image, blur, smooth_field
from echokeyframe.simulation.phantom import Leaflet, Phantom, Points, Pose
from echokeyframe.simulation.probe import Probe, pixel_grid

_EFFUSION_CHANCE = 0.12
_TAMPONADE_CHANCE = 0.4
"""Among effusions."""
_THROUGH_PLANE_CHANCE = 0.6
"""The heart moves through the scan plane, so that ES shows other tissue than ED."""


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

    pools = np.max([*cavities, area(anatomy.channels)], axis=0)
    blood = blood_echo * np.exp(0.3 * smooth_field(rng, probe.shape, 6))
    at_ed, at_es = (mix(echo, blood, share) for share in _blood_shares(rng, probe, pools, area(anatomy.muscles), scale))
    if rng.random() < _THROUGH_PLANE_CHANCE:
        at_es = at_es * np.exp(rng.uniform(0.1, 0.4) * probe.speckle(rng, 6) * np.exp(-3 * beyond_wall.clip(0, None)))

    has_tamponade = has_effusion and rng.random() < _TAMPONADE_CHANCE
    weak_walls = 1 + rng.uniform(0, 0.35) * smooth_field(rng, probe.grid.shape, 4)[..., None]
    motion = anatomy.motion(pose.unplace(probe.grid), has_tamponade) @ pose.matrix.T * weak_walls.clip(0.1, 1.4)
    if not has_effusion and rng.random() < 0.4:
        motion += _rocking(rng, probe, pose.place(np.array(anatomy.centre)), scale) * np.abs(motion).max()
    if has_effusion or rng.random() < 0.25:
        # The heart slides within its sac, and in fluid it moves freely while the sac stays put.
        reach = 0.08 if has_effusion else rng.uniform(0.06, 0.3)
        motion *= cv2.resize(np.exp(-beyond_wall.clip(0, None) / reach), motion.shape[1::-1])[..., None]
    return Phantom(
        textures=insonate(rng, probe, at_ed, at_es),
        motion=motion.astype(np.float32),
        centre=pose.place(np.array(anatomy.centre)),
        radius=0.75 * scale,
        leaflets=leaflets,
        swing=rng.uniform(0.02, 0.17) if has_effusion else rng.uniform(0, 0.04),
    )


def _rocking(rng: Generator, probe: Probe, centre: Points, scale: float) -> Image:
    """The whole heart shifts with each beat and drags its surroundings along, as a share of the walls' own travel."""
    near = np.exp(-((probe.grid - centre) ** 2).sum(-1, keepdims=True) / (rng.uniform(0.7, 1.5) * scale) ** 2)
    uneven = np.stack([smooth_field(rng, probe.grid.shape, 4) for _ in range(2)], -1)
    return near * (rng.normal(0, 0.22, 2) + 0.1 * uneven)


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
    along_beam, slope = facing(probe, beyond_wall)
    # Muscle that runs along the beam sends little back, and what lies behind the heart shows in layers.
    muscle = muscle * (1 - rng.uniform(0, 0.75) * (1 - along_beam / (slope + 1e-6)) ** 2)
    bands = np.sin(beyond_wall * rng.uniform(25, 60) + 1.5 * smooth_field(rng, probe.shape, 5))
    echo = echo * np.exp(rng.uniform(0, 0.4) * bands * np.exp(-2 * outside))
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


def _blood_shares(rng: Generator, probe: Probe, pools: Image, muscles: Image, scale: float) -> list[Image]:
    """The share of each pixel that is blood, at ED and at ES.

    Trabeculae fray the border, and chords cross the cavity. They and the muscles may come into the plane or leave it.
    """
    softness, fray, sharpness = rng.uniform(0.012, 0.035) * scale, rng.uniform(0.03, 0.26), rng.uniform(1.3, 5)
    kept, change = probe.speckle(rng, 3), rng.uniform(0, 1.2)
    chords = probe.strands(rng) * rng.uniform(0, 1) ** 2
    shares = []
    for muscle_in_plane in (rng.uniform(0.3, 1.5), rng.uniform(0.6, 2)):
        soft = blur(pools * (1 - min(muscle_in_plane, 1) * muscles), softness)
        trabeculae = (kept + change * probe.speckle(rng, 3)) / np.hypot(1, change)
        share = ((soft - 0.5 + fray * trabeculae * (soft > 0.03)) * sharpness + 0.5).clip(0, 1)
        shares.append(share * (1 - rng.random() * chords))
    return shares
