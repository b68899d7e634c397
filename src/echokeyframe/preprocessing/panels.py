"""Finds the panels of a screen that shows several loops at once.

The screen is cut along straight lines of two kinds. In a gap nothing moves. At a seam two scans touch, and
neighbouring pixels, which change together within a scan, suddenly do not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Frames
from echokeyframe.preprocessing.sector import find_moving, spread_sample

_MOST_PANELS = 9
_FEWEST_FRAMES = 4
_LINK_LENGTH = 2
"""In pixels. Shrinking and compression blend the two sides of a seam over one."""
_GAP_SHARE = 0.06
"""A line is a gap if it has under this share of the moving pixels of the fullest line on either side."""
_SEAM_SHARE = 0.3
"""A line is a seam if it has under this share of the links of the lines `_SEAM_REACH` away on both sides."""
_SEAM_REACH = 4
_WEAKEST_LINKS = 0.3
"""Of the strongest line's. Fine speckle has few links anywhere, so a dip in weak ones means nothing."""
_EDGE_SHARE = 0.08
"""A panel ends at the last line with this share of its fullest line's moving pixels."""
_SMALLEST_SIDE = 0.13
"""As a share of the screen's side. Smaller moving things are an ECG, a clock or a thumbnail."""
_SMALLEST_AREA = 0.2
"""As a share of the largest panel's."""
_LEAST_FILL = 0.3
"""The share of a panel's box that moves. A fan fills over half, and the shaking frame of a filmed screen far less."""
_ASPECT_LIMITS = (0.45, 1.9)
"""Width over height. A piece beyond these is a strip of one scan, cut off by a shadow or a black cavity."""


class _Maps(NamedTuple):
    """Each is (H, W)."""

    moving: NDArray[np.float32]
    links_across: NDArray[np.float32]
    """From 0 to 1: how closely a moving pixel follows the one to its right."""
    links_down: NDArray[np.float32]


def find_panels(frames: Frames, activity: NDArray[np.float32]) -> list[Box]:
    """The box of each panel on `frames`, largest first, or none if there is only one scan."""
    if len(frames) < _FEWEST_FRAMES:
        return []
    height, width = activity.shape
    pieces = sorted(_split(_measure(frames, activity), Box(0, 0, width, height)), key=lambda piece: -piece.area)
    panels = [piece for piece in pieces if piece.area >= _SMALLEST_AREA * pieces[0].area]
    return panels[:_MOST_PANELS] if len(panels) > 1 else []


def _measure(frames: Frames, activity: NDArray[np.float32]) -> _Maps:
    sample = spread_sample(frames)[::2]
    changes = np.subtract(sample[1:], sample[:-1], dtype=np.float32)
    strength = np.sqrt(np.einsum("tyx,tyx->yx", changes, changes))
    moving = (find_moving(activity) * (strength > 0)).astype(np.float32)
    changes *= moving / np.maximum(strength, 1)
    near, far = slice(None, -_LINK_LENGTH), slice(_LINK_LENGTH, None)
    across, down = np.zeros((2, *activity.shape), np.float32)
    across[:, near] = np.einsum("tyx,tyx->yx", changes[..., near], changes[..., far])
    down[near] = np.einsum("tyx,tyx->yx", changes[:, near], changes[:, far])
    return _Maps(moving, across, down)


def _split(maps: _Maps, box: Box) -> list[Box]:
    """The panels in `box`. A cut stands only if it leaves a panel on both sides."""
    height, width = maps.moving.shape
    moving, across, down = (box.cut(values[None])[0] for values in maps)
    rows, columns = moving.sum(1), moving.sum(0)
    if not rows.any():
        return []
    halves = [
        (box._replace(bottom=box.top + row), box._replace(top=box.top + row))
        for row in _cuts(rows, down.sum(1), _SMALLEST_SIDE * height)
    ] + [
        (box._replace(right=box.left + column), box._replace(left=box.left + column))
        for column in _cuts(columns, across.sum(0), _SMALLEST_SIDE * width)
    ]
    for first, second in halves:
        if (before := _split(maps, first)) and (after := _split(maps, second)):
            return before + after
    (top, bottom), (left, right) = _extent(rows), _extent(columns)
    whole = Box(box.left + left, box.top + top, box.left + right, box.top + bottom)
    is_panel_shaped = _ASPECT_LIMITS[0] <= whole.width / whole.height <= _ASPECT_LIMITS[1]
    return [whole] if is_panel_shaped and rows.sum() >= _LEAST_FILL * whole.area else []


def _cuts(moving: NDArray[np.float32], links: NDArray[np.float32], smallest_side: float) -> list[int]:
    """The emptiest gap and the sharpest seam, if any, from each line's moving pixels and links to the next."""
    filled_before = np.cumsum(moving > _EDGE_SHARE * moving.max())
    has_room = np.minimum(filled_before, filled_before[-1] - filled_before) >= smallest_side
    if not has_room.any():
        return []
    fullest_beside = np.minimum(np.maximum.accumulate(moving), np.maximum.accumulate(moving[::-1])[::-1])
    fullness = np.where(has_room, moving / np.maximum(fullest_beside, 1), 1)
    links_beside = np.minimum(np.roll(links, _SEAM_REACH), np.roll(links, -_SEAM_REACH))
    is_linked = links_beside > max(_WEAKEST_LINKS * links.max(), 1)
    linkage = np.where(has_room & is_linked, links / np.maximum(links_beside, 1), 1)

    cuts = []
    if fullness.min() < _GAP_SHARE:
        cuts.append(int(fullness.argmin()))
    if linkage.min() < _SEAM_SHARE:
        cuts.append(int(linkage.argmin()) + _LINK_LENGTH // 2)
    return cuts


def _extent(moving: NDArray[np.float32]) -> tuple[int, int]:
    filled = np.flatnonzero(moving >= _EDGE_SHARE * moving.max())
    return int(filled[0]), int(filled[-1]) + 1
