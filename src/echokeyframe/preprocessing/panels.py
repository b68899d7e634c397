"""Finds the panels of a screen that shows several loops at once.

The screen is cut along straight lines of two kinds. In a gap nothing moves. At a seam two scans touch, and
neighbouring pixels, which change together within a scan, suddenly do not.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.preprocessing.framing import MIN_CROP
from echokeyframe.preprocessing.sector import find_moving, measure_activity, spread_sample

_MOST_PANELS = 9
_FEWEST_FRAMES = 4
_LINK_LENGTH = 2
"""In pixels. Shrinking and compression blend the two sides of a seam over one."""
_GAP_SHARE = 0.06
"""A line is a gap if it has under this share of the moving pixels of the fullest line on either side."""
_SEAM_SHARE = 0.15
"""A line is a seam if it has under this share of the links of the best-linked line on either side."""
_FAINT_SEAM_SHARE = 0.35
"""The same, in an area that is too long to be one scan."""
_WEAKEST_LINKS = 0.3
"""For each moving pixel, on both sides. Fine speckle has few links anywhere, so a dip in them means nothing."""
_EDGE_SHARE = 0.08
"""A panel ends at the last line with this share of its fullest line's moving pixels."""
_SMALLEST_SIDE = 0.15
"""As a share of the screen's side. Smaller moving things are an ECG, a clock or a thumbnail."""
_SMALLEST_AREA = 0.2
"""As a share of the largest panel's."""
_LEAST_FILL = 0.3
"""The share of a panel's box that moves. A fan fills over half, and the shaking frame of a filmed screen far less."""
_SOLID_FILL = 0.5
"""Two panels must be this full. The walls of one dark heart can stand apart too, but each leaves its box emptier."""
_ASPECT_LIMITS = (0.5, 1.9)
"""Width over height. A piece beyond these is a strip of one scan, cut off by a shadow or a black cavity."""
_WIDEST_SHADOW = 0.1
"""As a share of the fan's width."""
_FLANK_RISE = 0.05
"""From the middle third of a piece to the third beside its neighbour, as a share of its height."""


class _Maps(NamedTuple):
    """Each is (H, W)."""

    moving: NDArray[np.float32]
    links_across: NDArray[np.float32]
    """From 0 to 1: how closely a moving pixel follows the one to its right."""
    links_down: NDArray[np.float32]


def find_panels(clip: Clip) -> list[Box]:
    """The box of each panel in source pixels, largest first, or none if the screen shows one scan."""
    if clip.n_frames < _FEWEST_FRAMES:
        return []
    height, width = clip.frames.shape[1:]
    maps = _measure(clip.frames)
    pieces = sorted(_split(maps, Box(0, 0, width, height)), key=lambda piece: -piece.area)
    panels = [piece for piece in pieces if piece.area >= _SMALLEST_AREA * pieces[0].area]
    solid = [panel for panel in panels if panel.cut(maps.moving[None]).mean() >= _SOLID_FILL]
    return [clip.to_source(panel) for panel in panels[:_MOST_PANELS]] if len(solid) > 1 else []


def _measure(frames: Frames) -> _Maps:
    sample = spread_sample(frames)
    rows = sample[::2].reshape(-1, sample[0].size)
    changes = cv2.subtract(rows[1:], rows[:-1], dtype=cv2.CV_32F).reshape(-1, *sample.shape[1:])
    strength = np.sqrt(np.einsum("tyx,tyx->yx", changes, changes))
    moving = (find_moving(measure_activity(sample)) * (strength > 0)).astype(np.float32)
    scale = moving / np.maximum(strength, 1)
    near, far = slice(None, -_LINK_LENGTH), slice(_LINK_LENGTH, None)
    across, down = np.zeros((2, *moving.shape), np.float32)
    across[:, near] = np.einsum("tyx,tyx->yx", changes[..., near], changes[..., far]) * scale[:, near] * scale[:, far]
    down[near] = np.einsum("tyx,tyx->yx", changes[:, near], changes[:, far]) * scale[near] * scale[far]
    return _Maps(moving, across, down)


def _split(maps: _Maps, box: Box) -> list[Box]:
    """The panels in `box`. A cut stands only if it leaves a panel on both sides."""
    height, width = maps.moving.shape
    moving, across, down = (box.cut(values[None])[0] for values in maps)
    rows, columns = moving.sum(1), moving.sum(0)
    if not rows.any():
        return []
    (top, bottom), (left, right) = _extent(rows), _extent(columns)
    whole = Box(box.left + left, box.top + top, box.left + right, box.top + bottom)
    is_panel_shaped = _ASPECT_LIMITS[0] <= whole.width / whole.height <= _ASPECT_LIMITS[1]
    seam_share = _SEAM_SHARE if is_panel_shaped else _FAINT_SEAM_SHARE
    halves = [
        (box._replace(bottom=box.top + row), box._replace(top=box.top + row))
        for row in _cuts(rows, down.sum(1), _SMALLEST_SIDE * height, seam_share)
    ] + [
        (box._replace(right=box.left + column), box._replace(left=box.left + column))
        for column in _cuts(columns, across.sum(0), _SMALLEST_SIDE * width, seam_share)
    ]
    for first, second in halves:
        if (before := _split(maps, first)) and (after := _split(maps, second)):
            pieces = before + after
            if len(pieces) > 2 or not _is_one_fan(maps.moving, *pieces):
                return pieces
    is_panel = is_panel_shaped and rows.sum() >= _LEAST_FILL * whole.area and min(whole.width, whole.height) >= MIN_CROP
    return [whole] if is_panel else []


def _is_one_fan(moving: NDArray[np.float32], left: Box, right: Box) -> bool:
    """Whether two pieces are the sides of a shadow. A fan's flank slopes up to its neighbour, and a panel does not."""
    if not 0 <= right.left - left.right < _WIDEST_SHADOW * (right.right - left.left):
        return False
    for piece, inward in ((left, 1), (right, -1)):
        columns = piece.cut(moving[None])[0][:, ::inward]
        tops = np.where(columns.any(0), columns.argmax(0), piece.height) / piece.height
        outer, middle, inner = (np.median(third) for third in np.array_split(tops, 3))
        if outer > middle > inner + _FLANK_RISE:
            return True
    return False


def _cuts(
    moving: NDArray[np.float32], links: NDArray[np.float32], smallest_side: float, seam_share: float
) -> list[int]:
    """The emptiest gap and the clearest seam, if any, from each line's moving pixels and links to the next."""
    filled_before = np.cumsum(moving > _EDGE_SHARE * moving.max())
    has_room = np.minimum(filled_before, filled_before[-1] - filled_before) >= smallest_side
    if not has_room.any():
        return []
    fullness = np.where(has_room, moving / _lower_peak(moving), 1)
    # The two edges of one wall change in opposite ways, which is a link too.
    linkage = np.where(has_room, np.abs(links) / _lower_peak(links), 1)
    gap, seam = int(fullness.argmin()), int(linkage.argmin())
    sides = (slice(None, seam), slice(seam, None))
    is_well_linked = all(links[side].sum() >= _WEAKEST_LINKS * moving[side].sum() for side in sides)

    cuts = []
    if fullness[gap] < _GAP_SHARE:
        cuts.append(gap)
    if linkage[seam] < seam_share and is_well_linked:
        cuts.append(seam + _LINK_LENGTH // 2)
    return cuts


def _lower_peak(profile: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each line, the lower of the highest values before it and after it, and at least 1."""
    return np.minimum(np.maximum.accumulate(profile), np.maximum.accumulate(profile[::-1])[::-1]).clip(1, None)


def _extent(moving: NDArray[np.float32]) -> tuple[int, int]:
    filled = np.flatnonzero(moving >= _EDGE_SHARE * moving.max())
    return int(filled[0]), int(filled[-1]) + 1
