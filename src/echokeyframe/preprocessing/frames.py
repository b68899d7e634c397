"""From a decoded clip to the small square frames that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.preprocessing.sector import (
    bounding_box,
    find_focus,
    find_sector,
    measure_activity,
    spread_sample,
    turns_to_upright,
)

MIN_PICTURES = 3
_MIN_CROP = 16
_LEAST_REGION_MOTION = 0.3
"""A header's region that holds less than this share of the motion is taken to be wrong."""


@dataclass(frozen=True)
class Preprocessing:
    image_size: int = 64
    focus_on_motion: bool = True
    turn_upright: bool = True


@dataclass(frozen=True, eq=False)
class Prepared:
    frames: Frames
    """(N, size, size): each distinct picture of the clip."""
    positions: NDArray[np.float64]
    """Where each picture stands among the source's frames. A held picture stands at the middle of its hold."""
    crop: Box
    """The analysed box, in source pixels."""
    fps: float | None
    """Distinct pictures a second."""


def prepare(clip: Clip, settings: Preprocessing, crop: Sequence[int] | None = None) -> Prepared:
    activity = measure_activity(clip.frames)
    if crop is None:
        within = clip.from_source(clip.region or Box(0, 0, *clip.source_size))
        if within.cut(activity[None]).sum() < _LEAST_REGION_MOTION * activity.sum():
            within = clip.from_source(Box(0, 0, *clip.source_size))
        found = bounding_box(find_sector(within.cut(activity[None])[0]))
        box = Box(*(np.add(found, within[:2] * 2).tolist()))
        source_box = clip.to_source(box)
    else:
        source_box = _checked_crop(crop, clip)
        box = clip.from_source(source_box)
    activity = box.cut(activity[None])[0]
    sector = find_sector(activity)
    focus = find_focus(activity * sector) if settings.focus_on_motion else Box(0, 0, box.width, box.height)
    frames = _resize(focus.cut(box.cut(clip.frames)), settings.image_size)
    frames &= _resize(focus.cut(sector[None]), settings.image_size) * np.uint8(255)
    is_new = _new_pictures(frames)
    picture = np.cumsum(is_new) - 1
    positions = np.bincount(picture, np.arange(len(frames))) / np.bincount(picture)
    positions[[0, -1]] = 0, len(frames) - 1
    turns = turns_to_upright(sector) if settings.turn_upright else 0
    return Prepared(
        frames=np.ascontiguousarray(np.rot90(frames[is_new], turns, (1, 2))),
        positions=positions,
        crop=source_box,
        fps=None if clip.fps is None else clip.fps * len(positions) / len(frames),
    )


def sector_outline(clip: Clip, crop: Box) -> NDArray[np.uint8]:
    """A mask of `crop` in source pixels: 1 on the sector, and 0 on the corners where scanners write text."""
    sector = find_sector(measure_activity(clip.from_source(crop).cut(clip.frames)))
    # The sector's dim edges barely move, so give them some room.
    sector = cv2.dilate(sector, np.ones((min(sector.shape) // 20 | 1,) * 2, np.uint8))
    return cv2.resize(sector, (crop.width, crop.height), interpolation=cv2.INTER_NEAREST)


def has_coherent_motion(frames: Frames) -> bool:
    """False for a frozen picture or for noise, in which no pattern of change stands out from the rest."""
    if len(frames) < MIN_PICTURES:
        return False
    sample = spread_sample(frames).astype(np.float32)
    change = (sample - sample.mean(0)).reshape(len(sample), -1)
    # A matrix product would wake BLAS's threads, which then spin and halve the speed of the network that follows.
    strengths = np.linalg.eigvalsh(np.einsum("ik,jk->ij", change, change))[1:]
    is_frozen = strengths.sum() < 0.05 * change.size
    return not is_frozen and bool(strengths[-1] > (1 + min(len(sample) / 12, 1)) * np.median(strengths))


def _checked_crop(crop: Sequence[int], clip: Clip) -> Box:
    width, height = clip.source_size
    if len(crop) == 4:
        box = Box(*map(int, crop))
        if min(box) >= 0 and box.right <= width and box.bottom <= height and min(box.width, box.height) >= _MIN_CROP:
            return box
    raise EchoKeyframeError(
        f"{clip.source or 'The clip'}: crop must be (left, top, right, bottom), at least {_MIN_CROP} pixels each way "
        f"and inside the {width} x {height} picture, not {tuple(crop)}."
    )


def _resize(frames: Frames, size: int) -> Frames:
    # OpenCV averages areas quickly only for an exact halving, so go to twice the size first.
    resized = np.empty((len(frames), size, size), np.uint8)
    for frame, target in zip(frames, resized, strict=True):
        cv2.resize(cv2.resize(frame, (2 * size, 2 * size)), (size, size), dst=target, interpolation=cv2.INTER_AREA)
    return resized


def _new_pictures(frames: Frames) -> NDArray[np.bool_]:
    """False where a frame repeats the one before, give or take compression noise."""
    if len(frames) < 2:
        return np.ones(len(frames), bool)
    rows = frames.reshape(len(frames), -1)
    change = cv2.reduce(cv2.absdiff(rows[1:], rows[:-1]), 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[:, 0]
    largest = sliding_window_view(np.pad(change, 3, "reflect"), 3).max(1)
    around = np.minimum(largest[: len(change)], largest[4:])
    return np.concatenate([[True], change > np.maximum(0.25 * around, 0.04 * np.percentile(change, 90))])
