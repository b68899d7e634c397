"""Scenes with no beating heart, so that a model learns to refuse them."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import ellipse
from echokeyframe.simulation.drawing import distance_from, fill, insonate, mix
from echokeyframe.simulation.noise import Image, blur, log_uniform, rotation, smooth_field, wander
from echokeyframe.simulation.probe import Probe, pixel_grid
from echokeyframe.simulation.scene import Scene

NO_HEART_PROBES = {"phased": 0.45, "curved": 0.2, "linear": 0.2, "zoomed": 0.15}


def lung(rng: Generator, probe: Probe) -> Scene:
    """A chest wall, a sliding pleural line, and its reverberations and comet tails."""
    pleura = rng.uniform(0.1, 0.42) + 0.015 * smooth_field(rng, probe.shape, 2, 4) + rng.normal(0, 0.04) * probe.across
    below = probe.depth / pleura.clip(0.05, None)
    between_ribs = np.exp(-(((probe.across - rng.normal(0, 0.2)) / rng.uniform(0.3, 1.1)) ** 4))
    lines = np.exp(-(((below - np.round(below).clip(1, None)) * pleura / 0.015) ** 2)) * rng.uniform(0.2, 0.8) ** (
        below - 1
    )
    beams = np.interp(probe.across, np.linspace(-1, 1, 24), rng.exponential(1, 24) ** 2) * rng.uniform(0, 0.15)
    air = (rng.uniform(0.05, 0.45) + beams.clip(0, 0.5)) * np.exp(-rng.uniform(0, 2) * (probe.depth - pleura))
    fascia = np.exp(rng.uniform(0, 0.5) * smooth_field(rng, probe.shape, int(rng.integers(25, 60)), 4))
    echo = np.where(below < 1, probe.tissue(rng), air * between_ribs) * fascia
    echo = echo + rng.uniform(0.2, 0.8) * lines * between_ribs
    sliding = probe.beam[..., ::-1] * (1, -1) * ((below > 0.95) * (0.3 + probe.depth))[..., None]
    # Over a pneumothorax nothing slides. The echoes of the wall move with it, and further the deeper they lie.
    slide = rng.uniform(-0.06, 0.06) * (rng.random() < 0.7)
    heave = rng.normal(0, 0.02) * probe.beam * probe.depth[..., None]
    return _scene(rng, probe, echo, (slide * sliding + heave) * probe.size + _nudge(rng, probe, 0.012))


def vessels(rng: Generator, probe: Probe) -> Scene:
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
    return _scene(rng, probe, echo, motion + _nudge(rng, probe, 0.025))


def cyst(rng: Generator, probe: Probe) -> Scene:
    """One large pool, such as an eye or a bladder, which grows and shrinks as the probe fans through it."""
    x, y = np.array([probe.shape[1] / 2, 0.3 * probe.size]) + rng.normal(0, 0.1, 2) * probe.size
    radius = rng.uniform(0.12, 0.35) * probe.size
    pool = blur(fill(probe.shape, [ellipse(x, y, radius * rng.uniform(0.9, 1.5), radius)]), 1.0)
    echo = mix(probe.tissue(rng) * (1 + 2 * blur(pool, 0.06 * probe.size)), rng.uniform(0.01, 0.12), pool)
    offset = pixel_grid(probe.shape) - (x, y)
    swelling = offset / np.maximum((offset**2).sum(-1, keepdims=True) / radius**2, 1) * rng.uniform(-0.1, 0.4, 2)
    return _scene(rng, probe, echo, swelling + _nudge(rng, probe, 0.04))


def air(rng: Generator, probe: Probe) -> Scene:
    """A probe off the skin shows only its own ringing."""
    ringing = np.cos(probe.depth * rng.uniform(40, 120)) ** 2 * np.exp(
        -probe.depth.clip(0, None) / rng.uniform(0.05, 0.3)
    )
    return _scene(rng, probe, 0.6 * ringing + rng.uniform(0.01, 0.2), np.zeros((*probe.shape, 2)))


ORGANS = {"lung": lung, "vessels": vessels, "cyst": cyst, "air": air}


def other_video(rng: Generator, shape: tuple[int, ...], count: int) -> np.ndarray:
    """Not ultrasound at all: noise, or shapes that move, pulse and flash."""
    if rng.random() < 0.2:
        cells = int(log_uniform(rng, 6, shape[0]))
        return (
            np.stack([128 + 50 * smooth_field(rng, shape, cells) for _ in range(count)]).clip(0, 255).astype(np.uint8)
        )
    backdrop = rng.uniform(0, 200) + sum(rng.uniform(0, 30) * smooth_field(rng, shape, cells) for cells in (3, 10, 40))
    steps = np.arange(count, dtype=float)
    pan = wander(rng, steps, log_uniform(rng, 3, 30), 1)[:, 0] * rng.choice([0, 8])
    flash = 1 + rng.choice([0, 0.3]) * np.sin(steps / log_uniform(rng, 1, 8))
    frames = np.stack([np.roll(backdrop, int(shift), 1) * gain for shift, gain in zip(pan, flash, strict=True)])
    frames = frames.clip(0, 255).astype(np.uint8)
    for _ in range(rng.integers(1, 7)):
        swing = np.sin(steps[:, None] / log_uniform(rng, 1, 10) + rng.uniform(0, 7, 3)) * rng.uniform(0, 0.3, 3)
        path = (rng.uniform(0.15, 0.85, 2) + swing[:, :2] * rng.random()) * shape[::-1]
        radii = rng.uniform(0.04, 0.3) * shape[0] * (1 + swing[:, 2])
        shade, thickness, sides = int(rng.integers(256)), int(rng.choice([-1, -1, 2, 6])), rng.choice([1, 3])
        for frame, (x, y), radius in zip(frames, path, radii, strict=True):
            cv2.drawContours(frame, [ellipse(x, y, radius, radius)[::sides].astype(np.int32)], 0, shade, thickness)
    return frames


def _nudge(rng: Generator, probe: Probe, most: float) -> Image:
    return np.stack([smooth_field(rng, probe.shape, 3) for _ in range(2)], -1) * rng.uniform(0, most) * probe.size


def _scene(rng: Generator, probe: Probe, echo: Image, motion: Image) -> Scene:
    return Scene(
        textures=insonate(rng, probe, echo.astype(np.float32)),
        motion=cv2.resize(motion.astype(np.float32), probe.grid.shape[1::-1], interpolation=cv2.INTER_AREA),
        centre=np.array(probe.shape[::-1]) / 2,
        radius=probe.size / 2,
        is_heart=False,
        swing=rng.uniform(0, 0.02),
    )
