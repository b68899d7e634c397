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
_BACKGROUND_SHARES = (0.03, 0.2)
"""Of the strongest change. The upper bound is for a scan that fills the screen, whose quietest part is tissue too."""
_ABOVE_QUIETEST = 2.5
"""The lowest tenth of some changes, times this, is above nearly all of them."""
_LEAST_CHANGE = 0.05
"""In grey levels of detail."""
_LIVELIEST_SHARE = 0.35
"""Somewhere in a live scan, detail changes by more than this share of its contrast."""
_LIVE_PATCH = (9, 9)
"""Thicker than a clock or an ECG."""
_LEAST_CONTRAST = 1.5
"""Keeps the noise on a blank screen from looking lively."""
_LEAST_AREA = 0.01
_GAP, _THINNEST = 0.008, 0.03
"""Radii, as shares of the screen's side: of the gaps in speckle that are filled, and of the thinnest tissue."""
_PIECE_SHARE = 0.1
"""A piece with less of the largest one's motion is not part of the sector."""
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
    allowed = np.zeros_like(writing)
    crop.cut(allowed[None])[:] = 1
    allowed = cv2.resize(allowed & ~writing, size, interpolation=cv2.INTER_NEAREST)
    small = np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in sample])
    change = _tissue_change(small, allowed)

    side = min(size)
    moving = _morph((change > 0).view(np.uint8), cv2.MORPH_CLOSE, _GAP * side)
    solid = _morph(moving, cv2.MORPH_OPEN, _THINNEST * side)
    if solid.mean() < _LEAST_AREA:
        return np.zeros_like(writing)
    sector = np.zeros_like(solid)
    cv2.fillConvexPoly(sector, cv2.convexHull(cv2.findNonZero(_largest_pieces(solid, change))), 1)
    sector = _morph(sector, cv2.MORPH_DILATE, _MARGIN * side)
    return (cv2.resize(sector * np.uint8(255), (width, height)) > 127).view(np.uint8)


def _tissue_change(sample: Frames, allowed: NDArray[np.uint8]) -> NDArray[np.float32]:
    """How much the detail changes at each allowed place, or 0 where something other than tissue would explain it."""
    frames = sample.astype(np.float32)
    smooth, coarse = (np.stack([cv2.GaussianBlur(each, (0, 0), sigma) for each in frames]) for sigma in _DETAIL_SIGMAS)
    detail = smooth - coarse
    change = _typical_change(detail)
    contrast = cv2.blur(np.abs(np.median(detail, 0)), (3, 3))
    if not _is_live(change * allowed, contrast):
        return np.zeros_like(change)
    # Nearly all of white noise is finer than the detail, and little of tissue is.
    noise = _ABOVE_NOISE * _NOISE_IN_DETAIL * _typical_change(frames - smooth)
    explained = np.maximum(np.maximum(noise, _flicker(change, contrast)), _background(change))
    return change * allowed * (change > explained)


def _is_live(change: NDArray[np.float32], contrast: NDArray[np.float32]) -> bool:
    """False for a frozen scan, in which no solid patch changes by much of its own contrast."""
    liveliness = cv2.blur(change, (5, 5)) / (cv2.blur(contrast, (5, 5)) + _LEAST_CONTRAST)
    return bool(cv2.erode(liveliness, np.ones(_LIVE_PATCH, np.uint8)).max() >= _LIVELIEST_SHARE)


def _flicker(change: NDArray[np.float32], contrast: NDArray[np.float32]) -> NDArray[np.float32]:
    """The steadiest of the screen's boldest details show how much a still thing changes."""
    is_bold = contrast >= np.percentile(contrast, 95)
    steadiest = np.percentile(change[is_bold] / np.maximum(contrast[is_bold], _LEAST_CHANGE), 10)
    return contrast * np.float32(np.clip(_ABOVE_QUIETEST * steadiest, *_FLICKER_SHARES))


def _background(change: NDArray[np.float32]) -> float:
    """Compression smooths noise until it looks like tissue. The quietest part of the screen shows its level."""
    quietest, strongest = np.percentile(change, (10, 97))
    least, most = (share * strongest for share in _BACKGROUND_SHARES)
    return max(float(np.clip(_ABOVE_QUIETEST * quietest, least, most)), _LEAST_CHANGE)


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
