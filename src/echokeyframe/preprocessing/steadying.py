"""Takes the sliding and turning of a hand out of small square frames."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames

_SIDE = 32
"""Motion is measured at this size, at which a frame seldom moves more than the pixel that a slope can follow."""
_ROUNDS = 2
"""One round undershoots a large step, and a second takes up what is left."""
_DRIFT_FRAMES = 121
"""Motion slower than this many frames is left in, so that errors cannot add up and carry the heart away."""


def steadied(frames: Frames, zoom: float = 1.0) -> Frames:
    """Each frame moved and turned to undo the motion of the whole picture, and enlarged about its middle."""
    small = np.stack([cv2.resize(frame, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA) for frame in frames])
    # The fan's edge stands still whatever moves inside it.
    inside = cv2.erode((small.max(0) > 0).view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0).view(bool)
    pictures = np.stack([cv2.GaussianBlur(picture, (0, 0), 0.6) for picture in np.sqrt(small, dtype=np.float32)])
    path = np.zeros((len(frames), 3))
    for _ in range(_ROUNDS):
        path[1:] += np.cumsum(_steps(_moved(pictures, path, 1.0), inside), axis=0)
    path -= cv2.blur(path, (1, _DRIFT_FRAMES), borderType=cv2.BORDER_REFLECT)
    return _moved(frames, path, zoom)


def _steps(pictures: NDArray[np.float32], inside: NDArray[np.bool_]) -> NDArray[np.float64]:
    """(T - 1, 3): each step right and down, as a share of the side, and its turn in radians. By Lucas and Kanade."""
    slope_y, slope_x = (slope[:, inside] for slope in np.gradient((pictures[1:] + pictures[:-1]) / 2, axis=(1, 2)))
    y, x = (np.argwhere(inside).T - (_SIDE - 1) / 2).astype(np.float32)
    effects = np.stack([slope_x * _SIDE, slope_y * _SIDE, x * slope_y - y * slope_x], 1)
    change = (pictures[:-1] - pictures[1:])[:, inside]
    # Valves and walls move by themselves, so the pixels that change most count least.
    typical = np.square(change).sum(1, keepdims=True) / max(inside.sum(), 1) + 1e-9
    weighted = effects / (1 + np.square(change) / typical)[:, None]
    normal = np.einsum("tip,tjp->tij", weighted, effects) + 1e-3 * np.eye(3)
    return np.linalg.solve(normal, np.einsum("tip,tp->ti", weighted, change)[..., None])[..., 0]


def _moved(frames: NDArray, path: NDArray[np.float64], zoom: float) -> NDArray:
    side = frames.shape[1]
    moved = np.empty_like(frames, order="C")
    for frame, target, (right, down, turn) in zip(frames, moved, path.tolist(), strict=True):
        source = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, -np.degrees(turn), 1 / zoom)
        source[:, 2] += (right * side, down * side)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(frame, source, (side, side), target, flags, cv2.BORDER_REPLICATE)
    return moved
