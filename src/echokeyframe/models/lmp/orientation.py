"""Tells the ES end of the motion plane from the ED end, with no labels."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray


def direction_of_contraction(clips: Iterable[tuple[NDArray, NDArray]]) -> NDArray:
    """The latent direction in which the ventricle's dark blood pool gives way to bright wall, voted over many clips.

    Each clip is its trajectory and its frames.
    In an apical view the ventricles fill the upper middle of the picture. The atria below them swell in systole.
    """
    votes = []
    for trajectory, frames in clips:
        size = frames.shape[1]
        brightness = np.sqrt(frames[:, size // 6 : size * 3 // 5, size // 4 : size * 3 // 4]).mean((1, 2))
        centred = trajectory - trajectory.mean(0)
        scale = len(frames) * brightness.std() * centred.std()
        votes.append((brightness - brightness.mean()) @ centred / (scale + 1e-12))
    return np.mean(votes, axis=0)
