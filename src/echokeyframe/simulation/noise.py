"""Random choices, fields and curves."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Image = NDArray[np.floating]


def pick(rng: Generator, shares: Mapping[str, float]) -> str:
    weights = np.array(list(shares.values()), float)
    return list(shares)[rng.choice(len(weights), p=weights / weights.sum())]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(rng: Generator, shape: tuple[int, ...], rows: int, columns: int | None = None) -> Image:
    """Noise of about unit variance, with about `rows` by `columns` bumps."""
    coarse = rng.standard_normal((rows, columns or rows), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def wander(rng: Generator, times: NDArray, seconds: float, count: int) -> NDArray:
    """`count` smooth random curves of about unit size that turn every `seconds` or so. Shape (T, count)."""
    rates = rng.lognormal(0, 0.7, (count, 4)) / seconds
    waves = np.sin(times[:, None, None] * rates + rng.uniform(0, 2 * np.pi, (count, 4)))
    curves = (waves * np.minimum(1 / (rates * seconds), 1)).sum(-1)
    return 0.8 * (curves - curves.mean(0))


def blur(image: NDArray, sigma: float) -> Image:
    return cv2.GaussianBlur(image.astype(np.float32, copy=False), (0, 0), sigma)


def rotation(degrees: float) -> NDArray:
    """Turns (x, y) column vectors clockwise on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])
