"""Shapes, and their look under ultrasound."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.noise import Image, blur, log_uniform, smooth_field
from echokeyframe.simulation.phantom import Points
from echokeyframe.simulation.probe import Probe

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


def facing(probe: Probe, image: Image) -> tuple[Image, Image]:
    """How steeply the image changes along the beam, and how steeply in all, for each pixel of a 104-pixel picture."""
    unit = probe.size / 104
    slope_y, slope_x = np.gradient(blur(image, 0.8 * unit) * unit)
    return np.abs(slope_x * probe.beam[..., 0] + slope_y * probe.beam[..., 1]), np.hypot(slope_x, slope_y)


def insonate(rng: Generator, probe: Probe, first: Image, second: Image) -> tuple[Image, Image]:
    """Two maps of echo strength, as one scanner shows them: borders that face the beam shine, under speckle."""
    unit = probe.size / 104
    shine = rng.uniform(0, 2.6) * np.exp(0.4 * smooth_field(rng, probe.shape, 10))
    across, down = log_uniform(rng, 0.4, 1.7) * unit, log_uniform(rng, 0.3, 0.85) * unit
    contrast, change = rng.uniform(0.06, 0.34), rng.uniform(0.3, 1.0)
    kept = probe.speckle(rng) + 0.6 * probe.speckle(rng, 2.5)

    def look(echo: Image) -> Image:
        echo = cv2.GaussianBlur((echo + shine * facing(probe, echo)[0]).astype(np.float32), (0, 0), across, sigmaY=down)
        fresh = probe.speckle(rng) + 0.6 * probe.speckle(rng, 2.5) + 0.5 * smooth_field(rng, probe.shape, 12)
        return echo * np.exp(contrast * (kept + change * fresh) / (1 + change**2) ** 0.5)

    return look(first), look(second)


def sample(image: np.ndarray, points: Points) -> np.ndarray:
    return cv2.remap(
        image, points.astype(np.float32, copy=False), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
