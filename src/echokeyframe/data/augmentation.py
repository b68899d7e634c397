"""Random changes to a training window. None of them moves an event."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel

from echokeyframe.clip import Frames
from echokeyframe.simulation.noise import log_uniform, smooth_field, wander

Pictures = NDArray[np.float32]

_WIDEST_SWAY = (0.06, 0.06, 7.0, 0.04)
"""Standard deviations: right and down as shares of the side, the turn in degrees, and the swelling."""
_SWAY_FRAMES = (2.0, 25.0)
"""The range of times in which a sway turns round. A shaking phone is at one end, and a breath at the other."""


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
    unsteady_chance: float = 0.0
    """The chance that the picture slides, turns and swells from frame to frame, as under a restless hand."""
    restyle_chance: float = 0.0
    """The chance, for each, of another sharpness, a harder grey map, uneven gain and fine grain."""


def augment(rng: Generator, frames: Frames, settings: Augmentation) -> Pictures:
    """(T, H, W) in 0-1."""
    if settings.mirror and rng.random() < 0.5:
        frames = frames[..., ::-1]
    if rng.random() < settings.quarter_turns:
        frames = np.rot90(frames, int(rng.integers(1, 4)), (1, 2))
    levels = np.linspace(0, 1, 256) ** np.exp(rng.uniform(-1, 1) * settings.gamma)
    if settings.restyle_chance and rng.random() < settings.restyle_chance:
        levels = (levels - rng.uniform(0, 0.3) * frames.mean() / 128) * rng.uniform(1, 2.2)
    levels = levels * (1 + rng.uniform(-1, 1) * settings.contrast) + rng.uniform(-1, 1) * settings.brightness
    pictures = levels.clip(0, 1).astype(np.float32)[np.ascontiguousarray(frames)]
    size = pictures.shape[1]
    if settings.restyle_chance:
        pictures = _restyled(rng, pictures, settings.restyle_chance)
    if settings.unsteady_chance and rng.random() < settings.unsteady_chance:
        pictures = _swayed(rng, pictures, fan=frames.max(0) > 0 if rng.random() < 0.7 else None)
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


def _restyled(rng: Generator, pictures: Pictures, chance: float) -> Pictures:
    """Scanners differ in how they treat a picture more than a simulator can list."""
    if rng.random() < chance:
        sigma, sharpening = rng.uniform(0.6, 1.5), rng.uniform(-1, 1.5)
        soft = np.stack([cv2.GaussianBlur(picture, (0, 0), sigma) for picture in pictures])
        pictures = pictures + np.float32(sharpening) * (pictures - soft)
    if rng.random() < chance:
        pictures = pictures * np.exp(np.float32(0.4) * smooth_field(rng, pictures.shape[1:], int(rng.integers(3, 8))))
    if rng.random() < chance:
        grain = rng.random(pictures.shape, np.float32) - np.float32(0.5)
        pictures = pictures + np.float32(log_uniform(rng, 0.02, 0.2)) * grain * np.sqrt(pictures.clip(0, 1))
    return pictures.clip(0, 1)


def _swayed(rng: Generator, pictures: Pictures, fan: NDArray[np.bool_] | None) -> Pictures:
    """The tissue moves under the `fan`. With none, the whole picture moves, as when a screen is filmed."""
    count, size = pictures.shape[:2]
    pace = log_uniform(rng, *_SWAY_FRAMES)
    # A hand that shakes fast does not go far.
    reach = rng.uniform(0.2, 1.3) * min(pace / 6, 1) * np.array(_WIDEST_SWAY)
    path = wander(rng, np.arange(count, dtype=float), pace, len(reach)) * reach
    border = int(rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT]))
    swayed = np.empty_like(pictures)
    for picture, target, (right, down, degrees, swelling) in zip(pictures, swayed, path.tolist(), strict=True):
        move = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, degrees, 1 + swelling)
        move[:, 2] += (right * size, down * size)
        cv2.warpAffine(picture, move, (size, size), target, borderMode=border)
    return swayed if fan is None else swayed * fan
