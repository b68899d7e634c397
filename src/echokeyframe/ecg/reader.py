"""Collects pictures while a clip is decoded, so that its ECG needs no second pass through the file."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from echokeyframe.clip import Box, ClipInfo, Frames
from echokeyframe.ecg.reading import Reading, read_pictures

_BATCH = 160
"""The pictures that are held and read at once, which bounds the memory."""
_OVERLAP = 32
"""Pictures that each batch shares with the one before, so that every beat is whole in one of them."""
_SPARSE_PICTURES = 12
_MOST_STEP = 5
"""A sparse reading takes at least so many pictures, and at least every fifth."""
_MOST_PIXELS = 1_000_000
"""A larger picture is halved. Its line is thicker in proportion."""
_LIGHT_BACKGROUND = 170
"""A picture whose foot is lighter than this has a dark trace, and is inverted."""
_SAME_BEAT = 0.25
"""Two R waves within this share of a cycle are one, seen in two batches or on both sides of a loop's end."""


class TraceReader:
    """Reads the R waves of an ECG that is burned into a clip's pictures.

    `add` each frame that it `wants`, in order, and then ask for `r_wave_frames`.

    Args:
        n_frames: the clip's length, if it is known.
        sparse: whether some frames are enough. They are in a scanner's own loop, whose trace runs at a steady speed.
            A video may loop or drop frames, and so is read in full.
    """

    def __init__(self, n_frames: int | None = None, sparse: bool = False) -> None:
        self._last = n_frames - 1 if n_frames else None
        self._step = min(max(n_frames // _SPARSE_PICTURES, 1), _MOST_STEP) if sparse and n_frames else 1
        self._pictures: deque[tuple[int, Frames]] = deque(maxlen=_BATCH)
        self._unread = 0
        self._readings: list[Reading] = []
        self._has_given_up = False
        self._is_light: bool | None = None

    def wants(self, index: int) -> bool:
        """Whether this frame is needed. None is, once a part of the clip has proved unreadable."""
        return not self._has_given_up and (index % self._step == 0 or index == self._last)

    def add(self, index: int, picture: Frames) -> None:
        """Keep a full-size picture: bytes, (H, W, 3) in RGB or (H, W) in grey. The caller must not change it."""
        if self._unread >= (_BATCH - _OVERLAP if self._readings else _BATCH):
            self._read_batch(index)
        if not self._has_given_up:
            self._pictures.append((index, self._light_on_dark(picture)))
            self._unread += 1

    def r_wave_frames(self, clip: ClipInfo) -> tuple[int, ...] | None:
        """The frame nearest each R wave, or None unless the ECG can be read from the clip's start to its end."""
        if self._unread:
            self._read_batch(clip.n_frames, clip)
        self._pictures.clear()
        return _join(self._readings, clip.n_frames) if self._readings and not self._has_given_up else None

    def _light_on_dark(self, picture: Frames) -> Frames:
        while picture.shape[0] * picture.shape[1] > _MOST_PIXELS:
            picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        if self._is_light is None:
            self._is_light = bool(np.median(picture[-len(picture) // 5 :: 4, ::8]) > _LIGHT_BACKGROUND)
        picture = ~picture if self._is_light else picture
        return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture

    def _read_batch(self, end: int, clip: ClipInfo | None = None) -> None:
        indices, pictures = zip(*self._pictures, strict=True)
        region: Box | None = None
        if clip and clip.ecg_region:
            scale = len(pictures[0]) / clip.source_size[1]
            region = clip.ecg_region.scaled(scale, scale)
        self._unread = 0
        if reading := read_pictures(pictures, np.array(indices, float), end, region):
            self._readings.append(reading)
        else:
            self._has_given_up = True
            self._pictures.clear()


def _join(readings: Sequence[Reading], n_frames: int) -> tuple[int, ...]:
    beats = sorted(beat for reading in readings for beat in reading.r_waves)
    cycle = np.median([reading.cycle for reading in readings])
    same_beats = np.split(beats, np.flatnonzero(np.diff(beats) > _SAME_BEAT * cycle) + 1)
    # Where an export loops, the later of two is the one at the loop's start, which the picture shows.
    return tuple(sorted({min(max(round(float(same[-1])), 0), n_frames - 1) for same in same_beats}))
