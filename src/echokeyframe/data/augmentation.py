"""Random changes to a training window. All of its frames change alike."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel

from echokeyframe.clip import Frames


class Augmentation(BaseModel, extra="forbid"):
    mirror: bool = True
    """Flip half of the windows from left to right."""
    quarter_turns: float = 0.0
    """The chance of a turn by a multiple of 90 degrees."""
    rotation: float = 10.0
    """The largest turn either way, in degrees."""
    translation: float = 0.04
    """The largest shift either way, as a share of the side."""
    scale: tuple[float, float] = (0.92, 1.15)
    geometry_chance: float = 0.6
    """The chance that a window is turned, shifted and scaled at all."""
    brightness: float = 0.0
    contrast: float = 0.2
    gamma: float = 0.3
    blur: tuple[float, float] | None = None
    """The range of a Gaussian blur's sigma, in pixels."""
    noise: float = 0.0


def augment(rng: Generator, frames: Frames, settings: Augmentation) -> NDArray[np.float32]:
    """(T, H, W) in 0-1."""
    if settings.mirror and rng.random() < 0.5:
        frames = frames[..., ::-1]
    if rng.random() < settings.quarter_turns:
        frames = np.rot90(frames, int(rng.integers(1, 4)), (1, 2))
    levels = np.linspace(0, 1, 256) ** np.exp(rng.uniform(-1, 1) * settings.gamma)
    levels = levels * (1 + rng.uniform(-1, 1) * settings.contrast) + rng.uniform(-1, 1) * settings.brightness
    pictures = levels.clip(0, 1).astype(np.float32)[np.ascontiguousarray(frames)]
    size = pictures.shape[1]
    if rng.random() < settings.geometry_chance:
        centre = ((size - 1) / 2,) * 2
        move = cv2.getRotationMatrix2D(centre, rng.uniform(-1, 1) * settings.rotation, rng.uniform(*settings.scale))
        move[:, 2] += rng.uniform(-1, 1, 2) * settings.translation * size
        pictures = np.stack([cv2.warpAffine(picture, move, (size, size)) for picture in pictures])
    if settings.blur:
        sigma = rng.uniform(*settings.blur)
        pictures = np.stack([cv2.GaussianBlur(picture, (0, 0), sigma) for picture in pictures])
    if settings.noise:
        pictures = (pictures + settings.noise * rng.standard_normal(pictures.shape, np.float32)).clip(0, 1)
    return pictures
