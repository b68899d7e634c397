"""Organs that are not a heart, so that a model learns to refuse them."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import ellipse
from echokeyframe.simulation.animation import weighted_sum
from echokeyframe.simulation.drawing import distance_from, fill, insonate, mix
from echokeyframe.simulation.noise import Image, blur, log_uniform, rotation, smooth_field, wander
from echokeyframe.simulation.phantom import Phantom
from echokeyframe.simulation.probe import Probe, pixel_grid
from echokeyframe.simulation.rhythm import Series, smoothstep


def vessels(rng: Generator, probe: Probe) -> Phantom:
    """An organ with vessels cut along or across, which pulse and nudge the tissue around them."""
    size = probe.size
    echo = mix(probe.tissue(rng), rng.uniform(0.1, 0.45), np.float32(rng.random()) * np.ones(probe.shape, np.float32))
    pixels = pixel_grid(probe.shape)
    motion = np.zeros_like(pixels)
    for index in range(rng.integers(1, 7)):
        centre = np.array([probe.shape[1] / 2, 0.55 * size]) + rng.normal(0, 0.17, 2) * size
        half = rng.uniform(0.03, 0.11) * size if index == 0 else rng.uniform(0.01, 0.05) * size
        length = half * (rng.uniform(4, 12) if rng.random() < (0.75 if index == 0 else 0.3) else rng.uniform(1, 1.8))
        degrees = rng.normal(0, 22 if index == 0 else 60)
        if index == 0:
            centre[1] += 0.05 * size
        lumen = blur(
            fill(
                probe.shape,
                [ellipse(centre[0], centre[1], length, half, degrees) + rng.normal(0, 0.25 * half, (12, 2))],
            ),
            0.008 * size,
        )
        echo = mix(
            echo + rng.uniform(0, 1.3) * blur(lumen, rng.uniform(0.015, 0.05) * size), rng.uniform(0.01, 0.08), lumen
        )
        local = (pixels - centre) @ rotation(degrees)
        reach = np.maximum(((local / (length, half)) ** 2).sum(-1, keepdims=True), 1)
        motion += (local * (half / length, 1) / reach) @ rotation(degrees).T * rng.normal(0, 0.16)
    if rng.random() < 0.6:
        x, y = np.array([probe.shape[1] / 2, 0.4 * size]) + rng.normal(0, 0.15, 2) * size
        organ = blur(fill(probe.shape, [ellipse(x, y, *rng.uniform(0.25, 0.55, 2) * size)]), 0.015 * size)
        echo = echo + rng.uniform(0.6, 2.2) * organ * (1 - organ) * np.exp(0.5 * smooth_field(rng, probe.shape, 4))
        # Free fluid or an effusion may lie beyond the organ's bright capsule.
        beyond = distance_from(organ) / size * np.exp(smooth_field(rng, probe.shape, 3))
        echo = np.where((beyond > 0.02) & (beyond < rng.uniform(-0.1, 0.12)), 0.03, echo)
    return organ_phantom(rng, probe, echo, motion + nudge(rng, probe, 0.025))


def cyst(rng: Generator, probe: Probe) -> Phantom:
    """One large pool, such as an eye or a bladder, which grows and shrinks as the probe fans through it."""
    x, y = np.array([probe.shape[1] / 2, 0.3 * probe.size]) + rng.normal(0, 0.1, 2) * probe.size
    radius = rng.uniform(0.12, 0.35) * probe.size
    pool = blur(fill(probe.shape, [ellipse(x, y, radius * rng.uniform(0.9, 1.5), radius)]), 1.0)
    echo = mix(probe.tissue(rng) * (1 + 2 * blur(pool, 0.06 * probe.size)), rng.uniform(0.01, 0.12), pool)
    offset = pixel_grid(probe.shape) - (x, y)
    if rng.random() < 0.4:
        # Sludge, stones or a mass.
        echo = echo + rng.uniform(0.1, 0.5) * pool * (2 * probe.speckle(rng, log_uniform(rng, 3, 12))).clip(0, 1)
    swelling = offset / np.maximum((offset**2).sum(-1, keepdims=True) / radius**2, 1) * rng.uniform(-0.1, 0.4, 2)
    return organ_phantom(rng, probe, echo, swelling + nudge(rng, probe, 0.04))


def air(rng: Generator, probe: Probe) -> Phantom:
    """A probe off the skin shows only its own ringing."""
    ringing = np.cos(probe.depth * rng.uniform(40, 120)) ** 2 * np.exp(
        -probe.depth.clip(0, None) / rng.uniform(0.05, 0.3)
    )
    return organ_phantom(rng, probe, 0.6 * ringing + rng.uniform(0.01, 0.2), np.zeros((*probe.shape, 2)))


def great_vessel(rng: Generator, probe: Probe) -> Phantom:
    """The aorta from the oesophagus or the neck: one wide lumen near the probe, which the pulse jolts."""
    size = probe.size
    radius = rng.uniform(0.09, 0.24) * size
    length = radius * (rng.uniform(2.5, 6) if rng.random() < 0.5 else rng.uniform(1, 1.3))
    x, y = probe.shape[1] / 2 + rng.normal(0, 0.04) * size, radius + log_uniform(rng, 0.01, 0.3) * size
    lumen = blur(fill(probe.shape, [ellipse(x, y, length, radius, rng.normal(0, 12))]), 0.01 * size)
    beyond = distance_from(lumen) / size
    tails = np.interp(probe.across, np.linspace(-1, 1, 20), rng.uniform(0.3, 1.7, 20))
    tissue = probe.tissue(rng) * tails * np.exp(-rng.uniform(0, 7) * beyond)
    wall = rng.uniform(0.2, 0.9) * np.exp(-beyond / rng.uniform(0.015, 0.08) + 0.4 * smooth_field(rng, probe.shape, 5))
    offset = pixel_grid(probe.shape) - (x, y)
    reach = np.maximum(((offset / (length, radius)) ** 2).sum(-1, keepdims=True), 1)
    pulse = offset * (radius / length, 1) / reach * rng.uniform(0.02, 0.18) + rng.normal(0, 0.018, 2) * size
    return organ_phantom(
        rng, probe, mix(tissue + wall, rng.uniform(0.01, 0.08), lumen), pulse + nudge(rng, probe, 0.02)
    )


def solid_organ(rng: Generator, probe: Probe) -> Phantom:
    """Liver, kidney or muscle, with bright capsules and planes of fat, sliding with the breath."""
    field = smooth_field(rng, probe.shape, int(rng.integers(3, 7)), int(rng.integers(2, 5)))
    capsules = np.exp(-((field / rng.uniform(0.05, 0.25)) ** 2) + 0.6 * smooth_field(rng, probe.shape, 5))
    inner = rng.uniform(0.08, 0.45) * np.exp(0.15 * probe.speckle(rng, 4))
    echo = np.where(field > 0, inner, probe.tissue(rng)) + rng.uniform(0.1, 0.6) * capsules
    slide = rng.normal(0, (0.06, 0.02)) * probe.size * smoothstep(6 * probe.depth - 0.7)[..., None]
    return organ_phantom(rng, probe, echo, slide + nudge(rng, probe, 0.02))


def pass_through_pools(rng: Generator, probe: Probe, frames: Image, times: Series) -> None:
    """Bowel, bladder or a sac of fluid: dark pools that swell, merge and vanish as the plane moves, in place."""
    cells = int(rng.integers(4, 9))
    fields = [smooth_field(rng, probe.shape, cells) for _ in range(4)]
    pace = log_uniform(rng, 0.15, 1.5)
    weights = np.column_stack([np.ones(len(times)), log_uniform(rng, 0.08, 0.6) * wander(rng, times, pace, 3)])
    middle = np.exp(-(((probe.depth - 0.5) / 0.35) ** 2) - probe.across**2).astype(np.float32)
    level = weighted_sum(weights, fields) + (1.5 * middle - rng.uniform(1, 2.2))
    rim = rng.uniform(0, 0.5) / (1 + (4 * level + 1) ** 2)
    frames += rim * np.exp(0.4 * smooth_field(rng, probe.shape, 8))
    frames *= 1 - rng.uniform(0.6, 0.97) * (level * rng.uniform(2, 8) + 0.5).clip(0, 1)


def nudge(rng: Generator, probe: Probe, most: float) -> Image:
    """A smooth random motion of up to about `most` of the picture's height."""
    return np.stack([smooth_field(rng, probe.shape, 3) for _ in range(2)], -1) * rng.uniform(0, most) * probe.size


def organ_phantom(rng: Generator, probe: Probe, echo: Image, motion: Image) -> Phantom:
    return Phantom(
        textures=insonate(rng, probe, echo, echo),
        motion=cv2.resize(motion.astype(np.float32), probe.grid.shape[1::-1], interpolation=cv2.INTER_AREA),
        centre=np.array(probe.shape[::-1]) / 2,
        radius=probe.size / 2,
        is_heart=False,
        swing=rng.uniform(0, 0.02),
    )
