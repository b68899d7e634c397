"""Where a scene's heart lies in the picture, and how its frames are cut down to what a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.preprocessing.sector import bounding_box, find_focus, find_sector, measure_activity, turns_to_upright

MIN_CROP = 16
_LEAST_REGION_MOTION = 0.3
"""A header's region that holds less than this share of the motion is taken to be wrong."""
_LEAST_OVERLAP = 0.7
"""Two boxes that share this much of their union show a model the same thing."""


@dataclass(frozen=True)
class Preprocessing:
    image_size: int = 64
    focus_on_motion: bool = True
    turn_upright: bool = True
    resize_only: bool = False
    """As both papers do: no sector, mask, turn, scenes or dropped repeats."""


@dataclass(frozen=True, eq=False)
class Framing:
    """It can be held for later frames of the same scene, so that the picture does not jump. Boxes are on the clip."""

    box: Box
    """Around the sector."""
    focus: Box
    """The part of `box` that the model is shown."""
    mask: NDArray[np.uint8]
    """(size, size): 255 on the sector, and 0 around it."""
    turns: int = 0
    """Anticlockwise quarter turns."""

    def apply(self, frames: Frames) -> Frames:
        """(T, size, size) from a clip's (T, H, W) frames."""
        small = _resize(self.focus.cut(frames), len(self.mask))
        small &= self.mask
        return np.ascontiguousarray(np.rot90(small, self.turns, (1, 2)))

    def is_like(self, other: "Framing") -> bool:
        shared = self.focus.shared_area(other.focus)
        union = self.focus.area + other.focus.area - shared
        return self.turns == other.turns and shared >= _LEAST_OVERLAP * union


def find_framing(clip: Clip, settings: Preprocessing, crop: Sequence[int] | None = None) -> Framing:
    """The framing of a clip that is all one scene. `crop`, in source pixels, stands in for the sector's box.

    Raises:
        EchoKeyframeError: `crop` is too small, or is not inside the picture.
    """
    size = settings.image_size
    given = None if crop is None else clip.from_source(checked_crop(crop, clip))
    if settings.resize_only:
        box = given or _whole_picture(clip)
        return Framing(box, box, np.full((size, size), 255, np.uint8))
    activity = measure_activity(clip.frames)
    box = given or _sector_box(clip, activity)
    activity = box.cut(activity[None])[0]
    sector = find_sector(activity)
    focus = find_focus(activity * sector) if settings.focus_on_motion else Box(0, 0, box.width, box.height)
    mask = _resize(focus.cut(sector[None]), size)[0] * np.uint8(255)
    return Framing(box, _moved_into(focus, box), mask, turns_to_upright(sector) if settings.turn_upright else 0)


def checked_crop(crop: Sequence[int], clip: Clip) -> Box:
    width, height = clip.source_size
    if len(crop) == 4:
        box = Box(*map(int, crop))
        if min(box) >= 0 and box.right <= width and box.bottom <= height and min(box.width, box.height) >= MIN_CROP:
            return box
    raise EchoKeyframeError(
        f"{clip.source or 'The clip'}: crop must be (left, top, right, bottom), at least {MIN_CROP} pixels each way "
        f"and inside the {width} x {height} picture, not {tuple(crop)}."
    )


def _whole_picture(clip: Clip) -> Box:
    return clip.from_source(Box(0, 0, *clip.source_size))


def _sector_box(clip: Clip, activity: NDArray[np.float32]) -> Box:
    within = clip.from_source(clip.region) if clip.region else _whole_picture(clip)
    if within.cut(activity[None]).sum() < _LEAST_REGION_MOTION * activity.sum():
        within = _whole_picture(clip)
    return _moved_into(bounding_box(find_sector(within.cut(activity[None])[0])), within)


def _moved_into(inner: Box, outer: Box) -> Box:
    """A box on the cut-out `outer`, on the picture that `outer` was cut from."""
    return Box(inner.left + outer.left, inner.top + outer.top, inner.right + outer.left, inner.bottom + outer.top)


def _resize(frames: Frames, size: int) -> Frames:
    # OpenCV averages areas quickly only for an exact halving, so go to twice the size first.
    doubled = np.empty((len(frames), 2 * size, 2 * size), np.uint8)
    for frame, target in zip(frames, doubled, strict=True):
        cv2.resize(frame, (2 * size, 2 * size), dst=target)
    tall = cv2.resize(doubled.reshape(-1, 2 * size), (size, len(frames) * size), interpolation=cv2.INTER_AREA)
    return tall.reshape(-1, size, size)
