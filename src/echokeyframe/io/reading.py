"""From anything that holds a cine to a `Clip`."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Clip, ClipInfo, Frames, Timing
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.arrays import as_picture, decoders
from echokeyframe.io.doppler import DopplerSearch, darken_flow
from echokeyframe.io.opening import opened
from echokeyframe.io.pixels import ByteScale, count_halvings, halved, luminance, shrink, square_pixels
from echokeyframe.io.sources import Source, source_name, unwrapped
from echokeyframe.io.stream import Decode, Stream, check_length, check_size
from echokeyframe.notices import Notice

if TYPE_CHECKING:
    from echokeyframe.ecg import TraceReader

Watcher = Callable[[Frames], object]
"""Is shown each full-size picture in turn: bytes, (H, W, 3) in RGB or (H, W) where the source is grey."""

_FRAMES_A_TASK = 8
_PARALLEL_PIXELS = 100_000
"""A smaller frame decodes in less time than it takes to hand it to a thread."""
_TIMING_FLAGS = ("gif_timing", "bad_frame_times")
"""Warnings that a given rate makes needless."""
_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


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
        ecg: bool = False,
        watch: Watcher | None = None,
    ) -> None:
        check_fps(fps)
        self._source, self._fps, self._crop, self._threads = unwrapped(source), fps, crop, threads
        self._tags, self._ecg, self._watch = check_tags(tags), ecg, watch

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
            trace = self._trace_reader(stream)
            pictures, to_bytes, count = self._shrunken(stream, trace), ByteScale(), 0
            while part := list(islice(pictures, length)):
                start, count = count, count + len(part)
                frames = square_pixels(to_bytes(np.stack(part)), stream.pixel_aspect)
                del part
                if start == 0 and count > 1 and stream.check_frames:
                    stream.notices += stream.check_frames(frames)
                yield Clip.of(frames, self._describe(stream, start, count))
            check_size(*stream.size, count)
        self.info = self._describe(stream, 0, count)
        if trace:
            self.info = replace(self.info, r_wave_frames=trace.r_wave_frames(self.info))

    def _trace_reader(self, stream: Stream) -> "TraceReader | None":
        if not self._ecg or stream.r_wave_frames is not None:
            return None
        from echokeyframe.ecg import TraceReader

        return TraceReader(stream.expected_frames, sparse=stream.is_dicom)

    def _parts_of_clip(self, clip: Clip, length: int | None) -> Iterator[Clip]:
        if self._fps is not None:
            clip = replace(clip, times_s=np.arange(clip.n_frames) / self._fps, timing="given")
            clip = replace(clip, notices=_not_about_timing(clip.notices))
        clip = replace(clip, tags={keyword: clip.tags.get(keyword) for keyword in self._tags} or clip.tags)
        length = length or clip.n_frames
        for start in range(0, clip.n_frames, length):
            times = None if clip.times_s is None else clip.times_s[start : start + length] - clip.times_s[start]
            yield replace(clip, frames=clip.frames[start : start + length], times_s=times)
        self.info = clip.info

    def _shrunken(self, stream: Stream, trace: "TraceReader | None") -> Iterator[NDArray]:
        halvings = count_halvings(stream.size, self._crop)
        size, to_bytes = halved(stream.size, halvings), ByteScale()

        def decode_both(numbered: tuple[int, Decode]) -> tuple[NDArray, NDArray | None]:
            index, decode = numbered
            is_wanted_whole = self._watch or (trace and trace.wants(index))
            return shrink(luminance(decode(halvings, False)), size), decode(0, True) if is_wanted_whole else None

        is_parallel = stream.decodes_in_parallel and math.prod(stream.size) >= _PARALLEL_PIXELS
        decoded = _map_in_order(decode_both, enumerate(darken_flow(stream)), self._threads if is_parallel else 1)
        for index, (small, whole) in enumerate(decoded):
            check_length(*stream.size, index + 1)
            if whole is not None:
                whole = to_bytes(whole)
                if self._watch:
                    self._watch(whole)
                if trace and trace.wants(index):
                    trace.add(index, whole)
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
            notices=tuple(stream.notices) if self._fps is None else _not_about_timing(stream.notices),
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
    ecg: bool = False,
    watch: Watcher | None = None,
) -> Clip:
    """Decode the luminance of every frame, shrinking each as it comes. Colour flow is made as dark as blood.

    Args:
        source: one clip, in any of the forms that `docs/inputs.md` lists.
        fps: a frame rate that overrides the source's own timing.
        crop: the box that will be analysed. Nothing is cut here, but a small box keeps more detail.
        threads: how many frames may be decoded at once.
        tags: DICOM keywords whose values are wanted, as text. One that the source lacks is None.
        ecg: also read the R waves of an ECG that is burned into the picture, unless the header gives them.
        watch: a function to show each full-size picture to. A `Clip` has none to show.

    Returns:
        The whole clip. `ClipReader` gives a long one in parts.

    Raises:
        NotACineError: the source is sound, but is a still, a report, a volume or the like.
        EchoKeyframeError: the source cannot be read, or `fps` or `tags` is not valid.
    """
    reader = ClipReader(source, fps, crop, threads, tags, ecg, watch)
    (whole,) = reader.parts()
    return Clip.of(whole.frames, reader.info)


class FrameReader:
    """Shrinks the frames of one live feed, as `read_clip` shrinks each of its own.

    Colour flow is darkened from the moment that it is recognised, since earlier frames have been given out.
    """

    def __init__(self, crop: Sequence[int] | None = None) -> None:
        self._crop, self._to_bytes = crop, ByteScale()
        self._search: DopplerSearch | None = None

    def read(self, frame: Any) -> Clip:
        """A clip of one frame, from a PIL image, an array or a tensor.

        Raises:
            EchoKeyframeError: `frame` is not one picture within the limits.
        """
        picture = as_picture(frame)
        size = (picture.shape[1], picture.shape[0])
        if self._search is None or self._search.source_size != size:
            self._search = DopplerSearch(size)
        (decode,) = decoders([picture])
        self._search.look(decode)
        halvings = count_halvings(size, self._crop)
        small = shrink(luminance(self._search.darkening_flow(decode)(halvings, False)), halved(size, halvings))
        return Clip(frames=self._to_bytes(small)[None], source_size=size, colour_doppler=self._search.was_found)


def read_pictures(source: Source, indices: Collection[int] | None = None) -> Iterator[tuple[int, Frames]]:
    """The pictures of a source as they were recorded, colour and all.

    Args:
        source: one clip, but not a `Clip`, which has no full-size pictures.
        indices: the frames that are wanted, or None for all.

    Returns:
        Each wanted frame's index and its RGB picture, in source pixels and in order.

    Raises:
        EchoKeyframeError: the source cannot be read.
    """
    last, to_bytes = math.inf if indices is None else max(indices, default=-1), ByteScale()
    with opened(unwrapped(source)) as stream:
        for index, decode in enumerate(stream.frames):
            if index > last:
                break
            if indices is None or index in indices:
                picture = to_bytes(decode(0, True))
                yield index, (np.array(picture, order="C") if picture.ndim == 3 else np.dstack([picture] * 3))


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
    if not keywords:
        return ()
    from pydicom.datadict import dictionary_VR, keyword_dict

    for keyword in keywords:
        if not keyword or keyword not in keyword_dict:
            similar = get_close_matches(keyword, keyword_dict, n=1) or ["StudyInstanceUID"]
            raise EchoKeyframeError(f"'{keyword}' is not a DICOM keyword, such as {similar[0]}.")
        if re.search("SQ|UN|O[BDFLVW]", dictionary_VR(keyword)):
            raise EchoKeyframeError(f"{keyword} holds a sequence or binary data, which cannot be given as text.")
    return keywords


def _map_in_order(work: Callable[[_Item], _Done], items: Iterator[_Item], threads: int) -> Iterator[_Done]:
    """Takes only a few items ahead, so that memory stays small."""
    if threads < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        while chunks := [chunk for _ in range(2 * threads) if (chunk := list(islice(items, _FRAMES_A_TASK)))]:
            for done in pool.map(lambda chunk: list(map(work, chunk)), chunks):
                yield from done


def _not_about_timing(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    return tuple(notice for notice in notices if notice.flag not in _TIMING_FLAGS)


def _times(stream: Stream, start: int, stop: int, fps: float | None) -> tuple[NDArray[np.float64] | None, Timing]:
    if fps is not None:
        return np.arange(stop - start) / fps, "given"
    # AVI stores reordered frames with the times of their packets.
    times = np.sort(np.array([] if stream.times_s is None else stream.times_s[start:stop], float))
    if len(times) < max(stop - start, 2) or not np.isfinite(times).all() or np.median(np.diff(times)) <= 0:
        return None, "unknown"
    return times - times[0], stream.timing
