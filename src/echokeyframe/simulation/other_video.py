"""Video that is not ultrasound at all."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import ellipse
from echokeyframe.simulation.noise import log_uniform, smooth_field, wander


def other_video(rng: Generator, shape: tuple[int, ...], count: int) -> np.ndarray:
    """Noise, or shapes that move, pulse and flash."""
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
