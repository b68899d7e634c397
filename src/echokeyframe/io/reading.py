"""From anything that holds a cine to a `Clip`."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Clip, ClipInfo, Frames, Timing
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.opening import opened
from echokeyframe.io.pixels import count_halvings, shrink, to_bytes
from echokeyframe.io.sources import Source, source_name
from echokeyframe.io.stream import Decode, Stream, check_size

Watcher = Callable[[Frames], object]
"""Is shown each full-size picture in turn: bytes, (H, W, 3) in RGB or (H, W) where the source is grey."""

_FRAMES_A_TASK = 8
_MOST_STRETCH = 4
_T = TypeVar("_T")


class ClipReader:
    """Reads a source once, in parts, so that memory does not grow with its length.

    The arguments are those of `read_clip`.
    """

    info: ClipInfo
    """The facts of the whole source. They are set once `parts` has run to its end."""

    def __init__(
        self,
        source: Source,
        fps: float | None = None,
        crop: Sequence[int] | None = None,
        threads: int = 1,
        tags: Sequence[str] = (),
        watch: Watcher | None = None,
    ) -> None:
        check_fps(fps)
        self._source, self._fps, self._crop, self._threads, self._watch = source, fps, crop, threads, watch
        self._tags = check_tags(tags)

    def parts(self, length: int | None = None) -> Iterator[Clip]:
        """Consecutive clips of `length` frames, of which the last may be shorter. None gives one part.

        A part's times count from its own first frame. Its other facts are the source's, as far as they are known yet.

        Raises:
            EchoKeyframeError: as `read_clip` does. Damage near the end of a video is found only after earlier parts.
        """
        if isinstance(self._source, Clip):
            yield from self._parts_of_clip(self._source, length)
            return
        with opened(self._source, self._threads, self._tags) as stream:
            pictures, count = self._shrunken(stream), 0
            while part := list(islice(pictures, length)):
                start, count = count, count + len(part)
                check_size(*stream.size, max(count, 2))
                frames = _square_pixels(to_bytes(np.stack(part)), stream.pixel_aspect)
                del part
                yield Clip.of(frames, self._describe(stream, start, count))
            check_size(*stream.size, count)
            self.info = self._describe(stream, 0, count)

    def _parts_of_clip(self, clip: Clip, length: int | None) -> Iterator[Clip]:
        if self._fps is not None:
            clip = replace(clip, times_s=np.arange(clip.n_frames) / self._fps, timing="given")
        length = length or clip.n_frames
        for start in range(0, clip.n_frames, length):
            times = None if clip.times_s is None else clip.times_s[start : start + length] - clip.times_s[start]
            yield replace(clip, frames=clip.frames[start : start + length], times_s=times)
        self.info = clip.info

    def _shrunken(self, stream: Stream) -> Iterator[NDArray]:
        crop, watch = self._crop, self._watch
        crop_side = int(min(crop[2] - crop[0], crop[3] - crop[1])) if crop is not None and len(crop) == 4 else None
        halvings = count_halvings(stream.size, crop_side)
        size = (stream.size[0] >> halvings, stream.size[1] >> halvings)

        def decode_both(decode: Decode) -> tuple[NDArray, NDArray | None]:
            return shrink(decode(halvings), size), decode(None) if watch else None

        for small, full in _decode_all(stream, decode_both, self._threads):
            if watch and full is not None:
                watch(full if full.dtype == np.uint8 else to_bytes(full.astype(np.float32)))
            yield small

    def _describe(self, stream: Stream, start: int, stop: int) -> ClipInfo:
        times, timing = _times(stream, start, stop, self._fps)
        return ClipInfo(
            n_frames=stop - start,
            source_size=stream.size,
            times_s=times,
            timing=timing,
            region=stream.region,
            source=source_name(self._source),
            sop_instance_uid=stream.sop_instance_uid,
            notices=tuple(stream.notices if self._fps is None or stream.timing == "unknown" else []),
            scanner_bpm=stream.scanner_bpm,
            spacings=stream.spacings,
            colour_doppler=stream.colour_doppler,
            ecg_region=stream.ecg_region,
            r_wave_frames=stream.r_wave_frames,
            tags=dict.fromkeys(self._tags) | stream.tags,
        )


def read_clip(
    source: Source,
    fps: float | None = None,
    crop: Sequence[int] | None = None,
    threads: int = 1,
    tags: Sequence[str] = (),
    watch: Watcher | None = None,
) -> Clip:
    """Decode the luminance of every frame, shrinking each as it comes.

    Args:
        source: one clip, in any of the forms that `docs/inputs.md` lists.
        fps: a frame rate that overrides the source's own timing.
        crop: the box that will be analysed. Nothing is cut here, but a small box keeps more detail.
        threads: how many frames may be decoded at once.
        tags: DICOM keywords whose values are wanted, as text. One that the source lacks is None.
        watch: a function to show each full-size picture to. A `Clip` has none to show.

    Returns:
        The whole clip. `ClipReader` gives a long one in parts.

    Raises:
        NotACineError: the source is sound, but is a still, a report, a volume or the like.
        EchoKeyframeError: the source cannot be read, or `fps` or `tags` is not valid.
    """
    reader = ClipReader(source, fps, crop, threads, tags, watch)
    (whole,) = reader.parts()
    return Clip.of(whole.frames, reader.info)


class FrameReader:
    """Shrinks live frames one at a time, as `read_clip` shrinks each of its own."""

    def __init__(self, crop: Sequence[int] | None = None) -> None:
        self._crop = crop

    def read(self, frame: Any) -> Clip:
        """A clip of one frame, from a PIL image, an array or a tensor."""
        (whole,) = ClipReader([frame, frame], crop=self._crop).parts()
        return replace(whole, frames=whole.frames[:1])


def read_pictures(source: Source, indices: Collection[int] | None = None) -> Iterator[tuple[int, Frames]]:
    """Each wanted frame's index and its full-size RGB picture, in source pixels."""
    last = math.inf if indices is None else max(indices, default=-1)
    with opened(source) as stream:
        for index, decode in enumerate(stream.frames):
            if index > last:
                break
            if indices is None or index in indices:
                picture = decode(None)
                picture = picture if picture.dtype == np.uint8 else to_bytes(picture.astype(np.float32))
                yield index, (np.array(picture) if picture.ndim == 3 else np.dstack([picture] * 3))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise EchoKeyframeError(f"fps must be a positive number, not {fps}.")


def check_tags(keywords: Iterable[str]) -> tuple[str, ...]:
    """Each keyword once, in order.

    Raises:
        EchoKeyframeError: one is not a DICOM keyword, or its value cannot be given as text.
    """
    keywords = tuple(dict.fromkeys([keywords] if isinstance(keywords, str) else keywords))
    for keyword in keywords:
        from difflib import get_close_matches

        from pydicom.datadict import dictionary_VR, keyword_dict

        if not keyword or keyword not in keyword_dict:
            similar = get_close_matches(keyword, keyword_dict, n=1) or ["StudyInstanceUID"]
            raise EchoKeyframeError(f"'{keyword}' is not a DICOM keyword, such as {similar[0]}.")
        if dictionary_VR(keyword).startswith(("SQ", "O", "UN")):
            raise EchoKeyframeError(f"{keyword} holds a sequence or binary data, which cannot be given as text.")
    return keywords


def _decode_all(stream: Stream, work: Callable[[Decode], _T], threads: int) -> Iterator[_T]:
    frames = iter(stream.frames)
    if threads < 2 or not stream.decodes_in_parallel or math.prod(stream.size) < 200_000:
        yield from map(work, frames)
        return
    with ThreadPoolExecutor(threads) as pool:
        while chunks := [chunk for _ in range(2 * threads) if (chunk := list(islice(frames, _FRAMES_A_TASK)))]:
            for pictures in pool.map(lambda chunk: list(map(work, chunk)), chunks):
                yield from pictures


def _square_pixels(frames: Frames, aspect: float) -> Frames:
    if not 1.02 < max(aspect, 1 / max(aspect, 1e-9)) <= _MOST_STRETCH:
        return frames
    size = (round(frames.shape[2] * max(aspect, 1)), round(frames.shape[1] / min(aspect, 1)))
    return np.stack([cv2.resize(frame, size) for frame in frames])


def _times(stream: Stream, start: int, stop: int, fps: float | None) -> tuple[NDArray[np.float64] | None, Timing]:
    if fps is not None:
        return np.arange(stop - start) / fps, "given"
    # AVI stores reordered frames with the times of their packets.
    times = np.sort(np.array([] if stream.times_s is None else stream.times_s[start:stop], float))
    if len(times) < max(stop - start, 2) or not np.isfinite(times).all() or np.median(np.diff(times)) <= 0:
        return None, "unknown"
    return times - times[0], stream.timing
