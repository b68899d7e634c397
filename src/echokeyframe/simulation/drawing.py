"""Paints an outline of a heart as ultrasound."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import Anatomy
from echokeyframe.simulation.noise import Image, blur, smooth_field
from echokeyframe.simulation.probe import Probe
from echokeyframe.simulation.scene import Leaflet, Points, Pose, Scene

SUBPIXEL_BITS = 4


def subpixel(points: Points) -> np.ndarray:
    return np.round(points * 2**SUBPIXEL_BITS).astype(np.int32)


def fill(shape: tuple[int, ...], outlines: list[Points]) -> Image:
    """1 inside the outlines, with their corners rounded off."""
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:
        for _ in range(2):
            following = np.roll(outline, -1, 0)
            outline = np.stack([0.75 * outline + 0.25 * following, 0.25 * outline + 0.75 * following], 1).reshape(-1, 2)
        cv2.fillPoly(mask, [subpixel(outline)], 255, cv2.LINE_8, SUBPIXEL_BITS)
    return mask.astype(np.float32) / 255


def distance_from(mask: Image) -> Image:
    return cv2.distanceTransform((mask < 0.5).astype(np.uint8), cv2.DIST_L2, 3)


def mix(under: Image, over: Image | float, share: Image) -> Image:
    return under + (over - under) * share


def insonate(rng: Generator, probe: Probe, echo: Image) -> tuple[Image, Image]:
    """Two looks at a map of echo strength: borders that face the beam shine, and speckle covers everything."""
    unit = probe.size / 104
    slope_y, slope_x = np.gradient(blur(echo, 0.8 * unit))
    facing = np.abs(slope_x * probe.beam[..., 0] + slope_y * probe.beam[..., 1]) * unit
    echo = echo + rng.uniform(0, 2.2) * facing * np.exp(0.4 * smooth_field(rng, probe.shape, 10))
    echo = cv2.GaussianBlur(
        echo.astype(np.float32), (0, 0), rng.uniform(0.6, 1.7) * unit, sigmaY=rng.uniform(0.4, 0.9) * unit
    )
    contrast, change = rng.uniform(0.08, 0.3), rng.uniform(0.3, 1.0)
    kept = probe.speckle(rng) + 0.6 * probe.speckle(rng, 2.5)

    def look() -> Image:
        fresh = probe.speckle(rng) + 0.6 * probe.speckle(rng, 2.5) + 0.5 * smooth_field(rng, probe.shape, 12)
        return echo * np.exp(contrast * (kept + change * fresh) / (1 + change**2) ** 0.5)

    return look(), look()


def draw_heart(rng: Generator, probe: Probe, anatomy: Anatomy, pose: Pose, surroundings: Image) -> Scene:
    scale = float(np.sqrt(abs(np.linalg.det(pose.matrix))))
    waves, offsets = rng.normal(0, 3.5, (2, 4)), rng.uniform(0, 7, 4)
    bends = rng.normal(0, 0.018, (4, 2))

    def place(points: Points) -> Points:
        return pose.place(points + np.sin(points @ waves + offsets) @ bends)

    def area(outlines: list[Points]) -> Image:
        return fill(probe.shape, [place(outline) for outline in outlines])

    cavities = [area([chamber.outline]) for chamber in anatomy.chambers]
    unevenness = np.exp(0.15 * smooth_field(rng, probe.shape, 7))
    beyond_wall = np.min(
        [
            distance_from(cavity) / scale - chamber.wall * unevenness
            for cavity, chamber in zip(cavities, anatomy.chambers, strict=True)
        ],
        axis=0,
    )
    has_effusion = rng.random() < 0.17
    effusion = rng.uniform(0.04, 0.26) * np.exp(0.45 * smooth_field(rng, probe.shape, 4)) * has_effusion
    blood = rng.uniform(0.01, 0.1) * np.exp(0.35 * smooth_field(rng, probe.shape, 6))
    muscle = rng.uniform(0.18, 0.5) * np.exp(rng.uniform(0.15, 0.45) * smooth_field(rng, probe.shape, 8))
    far_side = ((probe.depth - probe.depth.mean(where=beyond_wall < 0)) * 5).clip(-1, 1)
    pericardium = rng.uniform(0.1, 0.5) * np.exp(0.35 * smooth_field(rng, probe.shape, 6) + 0.6 * far_side)

    echo = surroundings * np.exp(-rng.uniform(0, 2.5) * beyond_wall.clip(0, None) * (far_side > 0) * far_side)
    echo = echo + pericardium * np.exp(-(beyond_wall - effusion).clip(0, None) / rng.uniform(0.03, 0.14))
    echo = np.where(beyond_wall < effusion, blood, echo)
    echo = np.where(
        beyond_wall < 0, muscle + has_effusion * pericardium * np.exp(beyond_wall.clip(None, 0) / 0.03), echo
    )
    pools = blur(np.max([*cavities, area(anatomy.channels)], axis=0) * (1 - area(anatomy.muscles)), 0.025 * scale)
    ragged = rng.uniform(0.03, 0.2) * probe.speckle(rng, 3)
    has_contrast_agent = rng.random() < 0.02
    echo = mix(
        echo,
        blood + 0.7 * has_contrast_agent,
        ((pools - 0.5 + ragged * (pools > 0.03)) * rng.uniform(1.5, 4) + 0.5).clip(0, 1),
    )

    weak_wall = 1 + rng.uniform(0, 0.35) * smooth_field(rng, probe.grid.shape, 4)[..., None]
    motion = (
        anatomy.motion(pose.unplace(probe.grid), has_effusion and rng.random() < 0.4)
        @ pose.matrix.T
        * weak_wall.clip(0.1, 1.4)
    )
    if has_effusion:
        # A heart in fluid moves freely, and the sac around it stays put.
        motion *= cv2.resize(np.exp(-beyond_wall.clip(0, None) / 0.08), motion.shape[1::-1])[..., None]
    return Scene(
        textures=insonate(rng, probe, echo),
        motion=motion.astype(np.float32),
        centre=pose.place(np.array(anatomy.centre)),
        radius=0.75 * scale,
        leaflets=[Leaflet(place(shut), place(open_), is_outflow) for shut, open_, is_outflow in anatomy.leaflets],
        swing=rng.uniform(0.02, 0.17) if has_effusion else rng.uniform(0, 0.03),
    )
