"""Finds the ultrasound sector from what moves: text, scales and borders stand still, and an ECG trace is thin."""

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Frames

_SAMPLED_FRAMES = 24
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MOVING_SHARE = 0.07
"""Of the busiest pixels' activity. The dim depths of a sector change this much, and compression noise does not."""
_LEAST_ACTIVITY = 0.25
"""In grey levels."""
# Radii, as shares of the picture's shorter side.
_SPECKLE_GAP = 0.008
"""Closes the holes between speckles, but not the gaps between lines of text."""
_THINNEST_AREA = 0.03
"""Removes an ECG trace or a running clock."""
_SHADOW_GAP = 0.02
"""Joins the two sides of a narrow shadow."""

_PIECE_WEIGHT = 0.2
"""A piece with this share of the main one's motion may belong to the same sector."""
_PIECE_OVERLAP = 0.5
"""It does if they share this much of the narrower one's columns."""
_FOCUS_TAIL = 0.02
"""The focus leaves out this share of the motion on each side."""
_FOCUS_MARGIN = 1.22
"""And is then widened this many times, to take in the still walls around what moves."""
_FOCUS_SQUARENESS = 0.85
_SMALLEST_FOCUS = 0.45
"""As a share of the sector. More zoom would show a valve with no heart around it."""
_FAN_IMBALANCE = 0.03
"""A fan's centre of mass lies about 0.1 of its height below the middle of its box, and a rectangle's at 0."""
_FULLEST_FAN = 0.76
"""A fan fills about 0.6 of its box. A fuller shape, such as a filmed screen, can be lopsided any way."""


def spread_sample(frames: Frames) -> Frames:
    """Frames from the whole clip, at uneven steps so that they cannot lock on to the heart rate."""
    if len(frames) <= _SAMPLED_FRAMES:
        return np.ascontiguousarray(frames)
    return frames[np.unique((np.arange(_SAMPLED_FRAMES) * _GOLDEN_RATIO % 1 * len(frames)).astype(int))]


def measure_activity(frames: Frames) -> NDArray[np.float32]:
    """(H, W): how much each pixel changes over the clip, in grey levels."""
    sample = spread_sample(frames)
    if len(sample) < 2:
        return np.zeros(frames.shape[1:], np.float32)
    rows = sample.reshape(len(sample), -1)
    return cv2.reduce(cv2.absdiff(rows[1:], rows[:-1]), 0, cv2.REDUCE_AVG, dtype=cv2.CV_32F).reshape(frames.shape[1:])


def find_moving(activity: NDArray[np.float32]) -> NDArray[np.uint8]:
    """A mask of the solid areas that move. Text, scales and traces are too thin to be in it."""
    side = min(activity.shape)
    busiest = float(np.percentile(activity[::2, ::2], 97))
    moving = (activity > max(_MOVING_SHARE * busiest, _LEAST_ACTIVITY)).view(np.uint8)
    return _morph(_morph(moving, cv2.MORPH_CLOSE, _SPECKLE_GAP * side), cv2.MORPH_OPEN, _THINNEST_AREA * side)


def find_sector(activity: NDArray[np.float32]) -> NDArray[np.uint8]:
    """A mask of the convex area that holds most of the motion, or of the whole picture if nothing moves."""
    moving = find_moving(activity)
    count, parts = cv2.connectedComponents(_morph(moving, cv2.MORPH_CLOSE, _SHADOW_GAP * min(activity.shape)))
    if count < 2:
        return np.ones_like(moving)
    weights = np.bincount(parts.ravel(), np.sqrt(activity).ravel())[1:]
    main = bounding_box((parts == weights.argmax() + 1).view(np.uint8))
    # A black cavity can cut one sector into pieces above each other. A second panel lies to the side.
    for part in np.flatnonzero(weights > _PIECE_WEIGHT * weights.max()) + 1:
        other = bounding_box((parts == part).view(np.uint8))
        shared_columns = min(main.right, other.right) - max(main.left, other.left)
        if shared_columns > _PIECE_OVERLAP * min(main.width, other.width):
            parts[parts == part] = -1
    mask = np.zeros_like(moving)
    outlines, _ = cv2.findContours((parts == -1).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.fillConvexPoly(mask, cv2.convexHull(np.concatenate(outlines)), 1)
    return mask


def bounding_box(mask: NDArray[np.uint8]) -> Box:
    left, top, width, height = cv2.boundingRect(mask)
    return Box(left, top, left + width, top + height)


def find_focus(activity: NDArray[np.float32]) -> Box:
    """A near-square box around the strongest motion, so that a small heart fills more of the picture."""
    height, width = activity.shape
    # The cube lets walls and valves outweigh the flicker of speckle, which covers more of the picture.
    energy = cv2.blur(activity, (max(min(height, width) // 16, 1) | 1,) * 2) ** 3 + 1e-6
    spans = []
    for profile in (energy.sum(0), energy.sum(1)):
        share = np.concatenate([[0], np.cumsum(profile, dtype=np.float64)])
        low, high = np.interp([_FOCUS_TAIL, 1 - _FOCUS_TAIL], share / share[-1], np.arange(len(share)))
        spans.append(((low + high) / 2, _FOCUS_MARGIN * (high - low)))
    least = max(_FOCUS_SQUARENESS * max(length for _, length in spans), _SMALLEST_FOCUS * min(height, width))
    edges = []
    for (middle, length), limit in zip(spans, (width, height), strict=True):
        half = min(max(length, least), limit) / 2
        middle = np.clip(middle, half, limit - half)
        edges.append((round(middle - half), max(round(middle + half), round(middle - half) + 1)))
    return Box(edges[0][0], edges[1][0], edges[0][1], edges[1][1])


def turns_to_upright(mask: NDArray[np.uint8]) -> int:
    """Anticlockwise quarter turns that put a fan's point at the top. 0 for a picture that is not a fan."""
    moments, box = cv2.moments(mask), bounding_box(mask)
    rightward = (moments["m10"] / moments["m00"] + 0.5 - box.left) / box.width - 0.5
    downward = (moments["m01"] / moments["m00"] + 0.5 - box.top) / box.height - 0.5
    heaviness = [downward, -rightward, -downward, rightward]
    is_fan = abs(abs(downward) - abs(rightward)) > _FAN_IMBALANCE and moments["m00"] < _FULLEST_FAN * box.area
    return int(np.argmax(heaviness)) if is_fan else 0


def _morph(mask: np.ndarray, operation: int, radius: float) -> np.ndarray:
    return cv2.morphologyEx(mask, operation, np.ones((2 * max(round(radius), 1) + 1,) * 2, np.uint8))
