"""Finds the part of a screen where tissue moves, as against noise, flicker and what is left of a shake."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Frames

_SIDE = 160
_DETAIL_SIGMAS = (0.8, 2.5)
"""In pixels at that size. Finer detail is mostly noise, and coarser detail is mostly lighting."""
_NOISE_IN_DETAIL = 0.28
"""The share of white noise that falls between those two sizes."""
_ABOVE_NOISE = 1.6
_FLICKER_SHARES = (0.02, 0.15)
"""Flicker and leftover shake change a still detail by a share of its contrast, measured within these bounds."""
_SHARE_OF_STRONGEST = 0.03
_LEAST_CHANGE = 0.05
"""In grey levels of detail."""
_LIVELIEST_SHARE = 0.35
"""Somewhere in a live scan, detail changes by more than this share of its contrast."""
_LEAST_CONTRAST = 1.5
_LEAST_AREA = 0.01
_PIECE_SHARE = 0.1
_MARGIN = 0.025
"""The sector's dim edges barely move, so it gets this share of the screen's side as room."""


def find_tissue(sample: Frames, writing: NDArray[np.uint8], crop: Box) -> NDArray[np.uint8]:
    """A mask of the convex area in `crop` that holds the moving tissue. It is empty if there is none.

    Args:
        sample: (T, H, W) frames from all over a scene.
        writing: a mask of what must not count, since a clock or an ECG moves too.
        crop: where to look, in the pixels of `sample`.
    """
    height, width = sample.shape[1:]
    shrink = min(_SIDE / max(height, width), 1)
    size = (max(round(width * shrink), 1), max(round(height * shrink), 1))
    change = _tissue_change(np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in sample]))
    allowed = np.zeros_like(writing)
    crop.cut(allowed[None])[:] = 1
    change *= cv2.resize(allowed & ~writing, size, interpolation=cv2.INTER_NEAREST)

    side = min(size)
    moving = _morph((change > 0).view(np.uint8), cv2.MORPH_CLOSE, 0.008 * side)
    solid = _morph(moving, cv2.MORPH_OPEN, 0.03 * side)
    if solid.mean() < _LEAST_AREA:
        return np.zeros_like(writing)
    sector = np.zeros_like(solid)
    cv2.fillConvexPoly(sector, cv2.convexHull(cv2.findNonZero(_largest_pieces(solid, change))), 1)
    sector = _morph(sector, cv2.MORPH_DILATE, _MARGIN * side)
    return (cv2.resize(sector * np.uint8(255), (width, height)) > 127).view(np.uint8)


def _tissue_change(sample: Frames) -> NDArray[np.float32]:
    """How much the detail changes at each place, or 0 where noise or flicker would explain it."""
    frames = sample.astype(np.float32)
    smooth, coarse = (
        np.stack([cv2.GaussianBlur(frame, (0, 0), sigma) for frame in frames]) for sigma in _DETAIL_SIGMAS
    )
    detail = smooth - coarse
    change = _typical_change(detail)
    # Nearly all of white noise is finer than the detail, and little of tissue is.
    noise = _NOISE_IN_DETAIL * _typical_change(frames - smooth)
    contrast = cv2.blur(np.abs(np.median(detail, 0)), (3, 3)) + 1e-3
    liveliness = cv2.blur(change, (5, 5)) / (cv2.blur(contrast, (5, 5)) + _LEAST_CONTRAST)
    if cv2.erode(liveliness, np.ones((9, 9), np.uint8)).max() < _LIVELIEST_SHARE:
        return np.zeros_like(change)
    steadiest = np.percentile((change / contrast)[contrast >= np.percentile(contrast, 95)], 10)
    flicker = np.clip(2.5 * steadiest, *_FLICKER_SHARES) * contrast
    strongest = float(np.percentile(change, 97))
    # Compression smooths noise until it looks like tissue. The quietest part of the screen shows its level.
    background = min(2.5 * float(np.percentile(change, 10)), 0.2 * strongest)
    least = max(_LEAST_CHANGE, _SHARE_OF_STRONGEST * strongest, background)
    return change * (change > np.maximum(np.maximum(_ABOVE_NOISE * noise, flicker), least))


def _typical_change(frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """The median over time, so that a title or a jolt in a few frames counts for nothing."""
    steps = np.abs(frames - np.roll(frames, len(frames) // 6 or 1, 0))
    return cv2.blur(np.median(steps, 0), (3, 3))


def _largest_pieces(solid: NDArray[np.uint8], change: NDArray[np.float32]) -> NDArray[np.uint8]:
    """A black cavity, or a line of text, can cut one sector into pieces."""
    _, pieces = cv2.connectedComponents(solid)
    weights = np.bincount(pieces.ravel(), (np.sqrt(change) * solid).ravel())
    return (weights[pieces] > _PIECE_SHARE * weights.max()).view(np.uint8)


def _morph(mask: NDArray[np.uint8], operation: int, radius: float) -> NDArray[np.uint8]:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * max(round(radius), 1) + 1,) * 2)
    return cv2.morphologyEx(mask, operation, disc)
