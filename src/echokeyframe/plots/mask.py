"""Decides which pixels of a clip may be saved: the scan, and none of the writing around it or on it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip, ClipInfo, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import ClipReader, Source
from echokeyframe.plots.lettering import Caption, find_captions, find_fixed_writing, find_title_remains
from echokeyframe.plots.shake import Pose, find_poses, shaken, steadied
from echokeyframe.plots.tissue import find_tissue
from echokeyframe.preprocessing.scenes import find_cuts, split_scenes
from echokeyframe.result import Result

_LONG_SIDE = 640
"""Frames are examined at up to this size, at which the smallest text that scanners write is still sharp."""
_PART_FRAMES = 400
"""A longer clip is examined in parts, so that memory does not grow with it."""
_OVERLAP_FRAMES = 100
"""Each part is examined with this much of the one before, so that even a short last part has motion to go by."""
_SAMPLED_FRAMES = 20
_FEWEST_FRAMES = 3
_HELD_SHARE = 0.35
"""A frame that changes by less than this share of a large step repeats the one before."""
_MOST_WRITING = 0.4
"""A moving area with a larger share of writing than this is a page or a whole screen, and no sector."""
_SQUARE_ENOUGH = 0.02
"""Shrinking a picture to whole pixels changes its shape by less than this."""

_NOTHING_MOVES = "no tissue moves in it"
_ALL_WRITING = "what moves in it is covered in writing"


class NoSectorError(EchoKeyframeError):
    """The scan cannot be told from the text around it, so no picture of it is safe to save."""


@dataclass(frozen=True, eq=False)
class _View:
    """What may be shown of a scene, taking the screen either to stand still or to shake by `poses`."""

    sector: NDArray[np.uint8]
    captions: list[Caption]
    poses: list[Pose] | None

    def outline(self, index: int) -> NDArray[np.uint8]:
        outline = self.sector.copy()
        for caption in self.captions:
            if index in caption.frames:
                caption.box.cut(outline[None])[:] = 0
        return outline if self.poses is None else shaken(outline, self.poses[index])


@dataclass(frozen=True, eq=False)
class _Scene:
    start: int
    """The first frame that it decides."""
    origin: int
    """The first frame that was examined for it, from which its views count."""
    views: list[_View]
    """A pixel is shown only if every view allows it. A scene with no scan, such as a title card, has none."""
    refusal: str = ""


@dataclass(frozen=True, eq=False)
class SectorMask:
    """The pixels of each frame of one clip that are safe to save. `find_mask` makes it."""

    clip: ClipInfo
    box: Box
    """The part of the source that pictures show, in source pixels."""
    pixel_aspect: float
    """A source pixel's width over its height."""
    _scenes: list[_Scene]
    _titled: set[int]

    def outline(self, index: int) -> NDArray[np.uint8]:
        """An array the size of `box`: 1 where this frame may be shown, and 0 elsewhere."""
        scene = _scene_at(self._scenes, index)
        if not scene.views or index in self._titled:
            return np.zeros((self.box.height, self.box.width), np.uint8)
        allowed = np.minimum.reduce([view.outline(index - scene.origin) for view in scene.views])
        return self.box.cut(cv2.resize(allowed, self.clip.source_size, interpolation=cv2.INTER_NEAREST)[None])[0]

    def shows(self, index: int) -> bool:
        """False for a frame that is all black once masked: a title, a fade or a scene with no scan."""
        return bool(self.outline(index).any())

    def cut(self, index: int, picture: Frames) -> Frames:
        """`box` of a full-size frame. Each pixel is the source's own, or black."""
        inside = self.box.cut(picture[None])[0]
        return cv2.bitwise_and(inside, inside, mask=self.outline(index))


def find_mask(source: Source, result: Result) -> SectorMask:
    """Find what may be saved of a clip. The whole screen is examined, since the analysed crop may hold text too.

    Args:
        source: the clip, at its full size.
        result: its result, of which only `crop` is used. With no crop, pictures are cut to the sector.

    Raises:
        NoSectorError: no part of the clip can be told from the text around it.
        EchoKeyframeError: the source cannot be read, or is not the one that `result` describes.
    """
    screens: list[Frames] = []
    thumbnails: list[Frames] = []
    scenes: list[_Scene] = []
    titled: set[int] = set()
    reader = ClipReader(source, watch=lambda picture: screens.append(_as_examined(picture)))
    for number, part in enumerate(reader.parts(_PART_FRAMES)):
        width, height = part.source_size
        crop = Box(*result["crop"] or (0, 0, width, height))
        if crop.right > width or crop.bottom > height:
            raise EchoKeyframeError(f"{part.source or 'The clip'}: it is smaller than the crop in its result.")
        start = number * _PART_FRAMES
        origin = start - len(thumbnails)
        thumbnails.extend(part.frames)
        frames = np.stack(screens or thumbnails)  # A `Clip` has only its thumbnails.
        examined = crop.scaled(frames.shape[2] / width, frames.shape[1] / height)
        scenes += _find_scenes(frames, np.stack(thumbnails), examined, start, origin)
        cards = [index for index in range(len(frames)) if not _scene_at(scenes, origin + index).views]
        if len(cards) < len(frames):
            titled.update(origin + index for index in find_title_remains(frames, cards))
        del screens[:-_OVERLAP_FRAMES], thumbnails[:-_OVERLAP_FRAMES]
    if not any(scene.views for scene in scenes):
        raise NoSectorError(f"The sector cannot be told from the text around it, since {scenes[0].refusal}.")
    box = crop if result["crop"] else _box_around(scenes, part.source_size)
    return SectorMask(reader.info, box, _pixel_aspect(part), scenes, titled)


def _scene_at(scenes: list[_Scene], index: int) -> _Scene:
    return scenes[bisect_right(scenes, index, key=lambda scene: scene.start) - 1]


def _pixel_aspect(clip: Clip) -> float:
    """A clip's own frames have square pixels."""
    (width, height), (rows, columns) = clip.source_size, clip.frames.shape[1:]
    aspect = (columns / rows) / (width / height)
    return aspect if abs(aspect - 1) > _SQUARE_ENOUGH else 1.0


def _as_examined(picture: Frames) -> Frames:
    # In the brightest channel, red or blue text is as plain as white.
    screen = picture if picture.ndim == 2 else np.maximum.reduce(cv2.split(picture))
    shrink = _LONG_SIDE / max(screen.shape)
    return cv2.resize(screen, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) if shrink < 1 else screen.copy()


def _find_scenes(frames: Frames, thumbnails: Frames, crop: Box, start: int, origin: int) -> Iterator[_Scene]:
    """The scenes from the clip's frame `start` on, in `frames` that begin at its frame `origin`."""
    for span in split_scenes(find_cuts(thumbnails), len(frames)):
        if origin + span.stop > start:
            place = max(origin + span.start, start), origin + span.start
            try:
                yield _Scene(*place, _find_views(frames[span], thumbnails[span], crop))
            except NoSectorError as refusal:
                yield _Scene(*place, [], str(refusal))


def _find_views(frames: Frames, thumbnails: Frames, crop: Box) -> list[_View]:
    """A shaking screen is examined twice, since a caption that was added afterwards does not shake with it."""
    sample = _moving_sample(thumbnails)
    if len(sample) < _FEWEST_FRAMES:
        raise NoSectorError(_NOTHING_MOVES)
    poses = find_poses(frames, sample)
    screens = [(frames, None)] if poses is None else [(steadied(frames, poses), poses), (frames, None)]
    writings = [find_fixed_writing(screen[sample]) for screen, _ in screens]
    # What stands still in one view moves in the other, and must not pass for tissue there.
    any_writing = np.maximum.reduce(writings)
    views = []
    for (screen, its_poses), writing in zip(screens, writings, strict=True):
        tissue = find_tissue(screen[sample], any_writing, crop)
        if not tissue.any():
            raise NoSectorError(_NOTHING_MOVES)
        if writing[tissue > 0].mean() > _MOST_WRITING:
            raise NoSectorError(_ALL_WRITING)
        views.append(_View(tissue & ~writing, find_captions(screen, sample, tissue), its_poses))
    return views


def _moving_sample(thumbnails: Frames) -> list[int]:
    """Frames from all over a scene, but for those of a freeze, a title or a dissolve."""
    if len(thumbnails) < _FEWEST_FRAMES:
        return []
    pixels = np.stack([cv2.blur(thumbnail, (5, 5))[::3, ::3].ravel() for thumbnail in thumbnails]).astype(np.int16)
    steps = np.diff(pixels, axis=0)
    # A dissolve takes the same step again and again, and so has no surprise in it.
    surprise = np.minimum(np.abs(steps[1:]), np.abs(np.diff(steps, axis=0)))
    motion = np.pad(np.sqrt(np.square(surprise, dtype=np.float32).mean(1)), (2, 0), "edge")
    moving = np.flatnonzero(motion > _HELD_SHARE * np.percentile(motion, 90))
    return moving[np.linspace(0, len(moving) - 1, min(len(moving), _SAMPLED_FRAMES)).round().astype(int)].tolist()


def _box_around(scenes: list[_Scene], source_size: tuple[int, int]) -> Box:
    shown = np.maximum.reduce([scene.views[0].sector for scene in scenes if scene.views])
    left, top, width, height = cv2.boundingRect(cv2.resize(shown, source_size, interpolation=cv2.INTER_NEAREST))
    return Box(left, top, left + width, top + height)
