"""From a decoded clip to the small square frames that a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, compress

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.notices import Notice
from echokeyframe.preprocessing.framing import Framing, Preprocessing, checked_crop, find_framing
from echokeyframe.preprocessing.scenes import find_cuts, split_scenes
from echokeyframe.preprocessing.sector import (
    spread_sample,
)

MIN_PICTURES = 5
"""Fewer cannot show a turn of the heart. Any motion in them would pass for the whole of a systole."""
_FROZEN_HOLDS = 6
"""A first or last picture that is held this many times as long as most was frozen on the scanner."""
_SHORTEST_FREEZE = 3
"""Repeats beyond the longest of the export's own holds. One or two are a stutter, after which the clock is right."""
_ORDINARY_HOLDS = 90
"""A percentile."""
_FROZEN_VARIANCE = 0.05
"""In squared grey levels."""
_REPEAT_OF_NEIGHBOURS = 0.25
"""A step is a repeat if it is under this share of the largest of the three steps on each side."""
_REPEAT_OF_CLIP = 0.04
"""Or under this share of the clip's large steps, which catches a long hold."""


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
    framings: tuple[Framing, ...] = ()
    """One for each scene."""
    freezes: tuple[range, ...] = ()
    """The source's frames that only repeat a picture, wherever one is held for far longer than the rest."""


def prepare(
    clip: Clip, settings: Preprocessing, crop: Sequence[int] | None = None, held: Framing | None = None
) -> Prepared:
    """Each scene of an edited video has its own sector, zoom and turn.

    Args:
        clip: a whole clip, or a part of a long one.
        settings: the model's.
        crop: the box to analyse, in source pixels, in place of the sector that is found.
        held: the framing that the part before ended with. The first scene keeps it if it still fits.

    Raises:
        EchoKeyframeError: `crop` is too small, or is not inside the picture.
    """
    frames, positions, framings, freezes = [], [], [], []
    for scene in split_scenes([] if settings.resize_only else find_cuts(clip.frames), clip.n_frames):
        framing = find_framing(replace(clip, frames=clip.frames[scene], times_s=None), settings, crop)
        if held and scene.start == 0 and held.is_like(framing):
            framing = held
        pictures = framing.apply(clip.frames[scene])
        is_new = np.ones(len(pictures), bool) if settings.resize_only else new_pictures(pictures)
        frames.append(pictures[is_new])
        positions.append(scene.start + _positions(is_new))
        framings.append(framing)
        freezes += _freezes(is_new, scene.start)
    boxes = [framing.box for framing in framings]
    if len(boxes) > 1:
        boxes = list(compress(boxes, map(has_coherent_motion, frames))) or boxes
    ends = list(accumulate(map(len, frames)))
    return Prepared(
        frames=np.concatenate(frames),
        positions=np.concatenate(positions),
        cuts=ends[:-1],
        n_frames=clip.n_frames,
        crop=clip.to_source(around_all(boxes)) if crop is None else checked_crop(crop, clip),
        fps=None if clip.fps is None else clip.fps * ends[-1] / clip.n_frames,
        framings=tuple(framings),
        freezes=tuple(freezes),
    )


def around_all(boxes: Sequence[Box]) -> Box:
    return Box(*np.min(boxes, 0)[:2].tolist(), *np.max(boxes, 0)[2:].tolist())


def _freezes(is_new: NDArray[np.bool_], first_frame: int) -> list[range]:
    starts = first_frame + np.flatnonzero(is_new)
    holds = np.diff(starts)
    if len(holds) < MIN_PICTURES:
        return []
    usual = int(np.median(holds))
    is_freeze = holds >= np.percentile(holds, _ORDINARY_HOLDS, method="lower") + _SHORTEST_FREEZE
    # The hold on the first picture lies before every event, so it lengthens no beat.
    return [range(starts[at] + usual, starts[at + 1]) for at in np.flatnonzero(is_freeze) if at > 0]


def _positions(is_new: NDArray[np.bool_]) -> NDArray[np.float64]:
    starts = np.flatnonzero(is_new)
    holds = np.diff(starts, append=len(is_new))
    positions = starts + (holds - 1) / 2
    # The outer pictures stand on the edges, unless the scanner was frozen on them while the recording ran.
    first_is_frozen, last_is_frozen = holds[[0, -1]] > _FROZEN_HOLDS * np.median(holds)
    positions[0] = holds[0] - 1 if first_is_frozen else 0
    positions[-1] = starts[-1] if last_is_frozen else len(is_new) - 1
    return positions


def has_coherent_motion(frames: Frames) -> bool:
    """False for a frozen picture or for noise, in which no pattern of change stands out from the rest."""
    if len(frames) < MIN_PICTURES:
        return False
    sample = spread_sample(frames).astype(np.float32)
    change = (sample - sample.mean(0)).reshape(len(sample), -1)
    # A matrix product would wake BLAS's threads, which then spin and halve the speed of the network that follows.
    strengths = np.linalg.eigvalsh(np.einsum("ik,jk->ij", change, change))[1:]
    is_frozen = strengths.sum() < _FROZEN_VARIANCE * change.size
    # In noise all patterns are about equally strong. A few frames leave one less room to stand out.
    prominence = 1 + min(len(sample) / 12, 1)
    return not is_frozen and bool(strengths[-1] > prominence * np.median(strengths))


def new_pictures(frames: Frames) -> NDArray[np.bool_]:
    """False where a frame repeats the one before, give or take compression noise."""
    if len(frames) < 2:
        return np.ones(len(frames), bool)
    rows = frames.reshape(len(frames), -1)
    change = cv2.reduce(cv2.absdiff(rows[1:], rows[:-1]), 1, cv2.REDUCE_AVG, dtype=cv2.CV_32F)[:, 0]
    largest = sliding_window_view(np.pad(change, 3, "reflect"), 3).max(1)
    around = np.minimum(largest[: len(change)], largest[4:])
    least = np.maximum(_REPEAT_OF_NEIGHBOURS * around, _REPEAT_OF_CLIP * np.percentile(change, 90))
    return np.concatenate([[True], change > least])


def roughness(frames: Frames) -> float:
    """The mean squared step between frames, over their variance.

    It is 0.1 for a wave of 20 frames, 1 for a wave of 6, and 2 for frames in no order.
    """
    # At this size shapes are kept, and speckle is averaged away.
    coarse = np.array([cv2.resize(frame, (16, 16), interpolation=cv2.INTER_AREA) for frame in frames], np.float32)
    return float(np.square(np.diff(coarse, axis=0)).mean() / (coarse.var(0).mean() + 1e-6))
