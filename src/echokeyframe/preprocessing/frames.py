"""From a decoded clip to the small square frames that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, compress

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.notices import Notice
from echokeyframe.preprocessing.scenes import find_cuts, split_scenes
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
_FROZEN_HOLDS = 6
_LEAST_REGION_MOTION = 0.3
"""A header's region that holds less than this share of the motion is taken to be wrong."""


@dataclass(frozen=True)
class Preprocessing:
    image_size: int = 64
    focus_on_motion: bool = True
    turn_upright: bool = True
    resize_only: bool = False
    """As both papers do: no sector, mask, turn, scenes or dropped repeats."""


@dataclass(frozen=True, eq=False)
class Prepared:
    frames: Frames
    """(N, size, size): each distinct picture of the clip."""
    positions: NDArray[np.float64]
    """Where each picture stands among the source's frames. A held picture stands at the middle of its hold."""
    cuts: list[int]
    """The pictures that start a new scene."""
    n_frames: int
    """In the source."""
    crop: Box
    """The analysed box, in source pixels."""
    fps: float | None
    """Distinct pictures a second."""
    notices: tuple[Notice, ...] = ()


def prepare(clip: Clip, settings: Preprocessing, crop: Sequence[int] | None = None) -> Prepared:
    """Each scene of an edited video has its own sector, zoom and turn."""
    given = None if crop is None else _checked_crop(crop, clip)
    if settings.resize_only:
        return _resized_only(clip, given or Box(0, 0, *clip.source_size), settings.image_size)
    scenes = split_scenes(find_cuts(clip.frames), len(clip.frames))
    frames, positions, boxes = zip(*(_prepare_scene(clip, scene, settings, given) for scene in scenes), strict=True)
    if len(scenes) > 1:
        boxes = tuple(compress(boxes, map(has_coherent_motion, frames))) or boxes
    around_all = Box(*np.min(boxes, 0)[:2].tolist(), *np.max(boxes, 0)[2:].tolist())
    ends = list(accumulate(map(len, frames)))
    return Prepared(
        frames=np.concatenate(frames),
        positions=np.concatenate(positions),
        cuts=ends[:-1],
        n_frames=len(clip.frames),
        crop=given or clip.to_source(around_all),
        fps=None if clip.fps is None else clip.fps * ends[-1] / len(clip.frames),
    )


def _resized_only(clip: Clip, crop: Box, size: int) -> Prepared:
    frames = _resize(clip.from_source(crop).cut(clip.frames), size)
    return Prepared(frames, np.arange(clip.n_frames, dtype=float), [], clip.n_frames, crop, clip.fps)


def _prepare_scene(
    clip: Clip, scene: slice, settings: Preprocessing, crop: Box | None
) -> tuple[Frames, NDArray[np.float64], Box]:
    activity = measure_activity(clip.frames[scene])
    box = clip.from_source(crop) if crop else _sector_box(clip, activity)
    activity = box.cut(activity[None])[0]
    sector = find_sector(activity)
    focus = find_focus(activity * sector) if settings.focus_on_motion else Box(0, 0, box.width, box.height)
    frames = _resize(focus.cut(box.cut(clip.frames[scene])), settings.image_size)
    frames &= _resize(focus.cut(sector[None]), settings.image_size) * np.uint8(255)
    is_new = _new_pictures(frames)
    turns = turns_to_upright(sector) if settings.turn_upright else 0
    return np.ascontiguousarray(np.rot90(frames[is_new], turns, (1, 2))), scene.start + _positions(is_new), box


def _sector_box(clip: Clip, activity: NDArray[np.float32]) -> Box:
    within = clip.from_source(clip.region or Box(0, 0, *clip.source_size))
    if within.cut(activity[None]).sum() < _LEAST_REGION_MOTION * activity.sum():
        within = clip.from_source(Box(0, 0, *clip.source_size))
    found = bounding_box(find_sector(within.cut(activity[None])[0]))
    return Box(*(np.add(found, within[:2] * 2).tolist()))


def _positions(is_new: NDArray[np.bool_]) -> NDArray[np.float64]:
    starts = np.flatnonzero(is_new)
    holds = np.diff(starts, append=len(is_new))
    positions = starts + (holds - 1) / 2
    # The outer pictures stand on the edges, unless the scanner was frozen on them while the recording ran.
    first_is_frozen, last_is_frozen = holds[[0, -1]] > _FROZEN_HOLDS * np.median(holds)
    positions[0] = holds[0] - 1 if first_is_frozen else 0
    positions[-1] = starts[-1] if last_is_frozen else len(is_new) - 1
    return positions


def sector_outlines(clip: Clip, crop: Box) -> list[NDArray[np.uint8]]:
    """For each frame, a mask of `crop` in source pixels: 1 on the sector, and 0 where scanners write text."""
    cuts, outlines = find_cuts(clip.frames), []
    for scene in split_scenes(cuts, len(clip.frames)):
        frames = clip.from_source(crop).cut(clip.frames[scene])
        sector = find_sector(measure_activity(frames))
        # The sector's dim edges barely move, so give them some room.
        sector = cv2.dilate(sector, np.ones((min(sector.shape) // 20 | 1,) * 2, np.uint8))
        if cuts and not has_coherent_motion(frames):
            sector[:] = 0  # A title card may name the patient.
        outlines += [cv2.resize(sector, (crop.width, crop.height), interpolation=cv2.INTER_NEAREST)] * len(frames)
    return outlines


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
