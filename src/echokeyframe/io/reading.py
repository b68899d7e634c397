"""From anything that holds a cine to a `Clip`."""

import gzip
import io
import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Clip, Frames, Timing
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.arrays import open_array, open_metaimage, open_nifti, open_npy
from echokeyframe.io.containers import bytes_left, sniff
from echokeyframe.io.dicom import open_dicom
from echokeyframe.io.pictures import open_folder, open_pages
from echokeyframe.io.pixels import count_halvings, shrink, to_bytes
from echokeyframe.io.stream import Decode, Stream, check_size, cut_off
from echokeyframe.io.video import VIDEO_CONTAINERS, open_video

Source = Any
"""A path, bytes, a binary file, a folder of frames, an array or a tensor."""

_CINE_SUFFIXES = {".dcm", ".dicom", ".mp4", ".m4v", ".mov", ".avi", ".wmv", ".webm", ".mkv", ".gif", ".npy", ".nii"}
_FRAMES_A_TASK = 8
_MOST_STRETCH = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def source_name(source: Source) -> str | None:
    """The path as given, or None for a source that has none."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def read_clip(source: Source, fps: float | None = None, crop: Sequence[int] | None = None, threads: int = 1) -> Clip:
    """Decode the luminance of every frame, shrinking each as it comes.

    `fps` overrides the source's own timing. A small `crop` keeps more detail.
    """
    check_fps(fps)
    with _opened(source, threads) as stream:
        halvings = count_halvings(
            stream.size, min(crop[2] - crop[0], crop[3] - crop[1]) if crop and len(crop) == 4 else None
        )
        size = (stream.size[0] >> halvings, stream.size[1] >> halvings)
        pictures = []
        for picture in _decode_all(stream, lambda decode: shrink(decode(halvings), size), threads):
            pictures.append(picture)
            check_size(*stream.size, max(len(pictures), 2))
        check_size(*stream.size, len(pictures))
        frames = _square_pixels(to_bytes(np.stack(pictures)), stream.pixel_aspect)
    times, timing = _times(stream, len(frames), fps)
    notes = stream.notices if fps is None or stream.timing == "unknown" else []
    return Clip(
        frames=frames,
        source_size=stream.size,
        times_s=times,
        timing=timing,
        region=stream.region,
        source=source_name(source),
        sop_instance_uid=stream.sop_instance_uid,
        notices=tuple(notes),
        scanner_bpm=stream.scanner_bpm,
    )


def read_pictures(source: Source, indices: Collection[int] | None = None) -> Iterator[tuple[int, Frames]]:
    """Each wanted frame's index and its full-size RGB picture, in source pixels."""
    last = math.inf if indices is None else max(indices, default=-1)
    with _opened(source, threads=1) as stream:
        for index, decode in enumerate(stream.frames):
            if index > last:
                break
            if indices is None or index in indices:
                picture = decode(None)
                picture = picture if picture.dtype == np.uint8 else to_bytes(picture.astype(np.float32))
                yield index, (np.array(picture) if picture.ndim == 3 else np.dstack([picture] * 3))


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0 < fps < math.inf:
        raise EchoKeyframeError(f"fps must be a positive number, not {fps}.")


@contextmanager
def _opened(source: Source, threads: int) -> Iterator[Stream]:
    """Open a source, and turn any failure while it is read into an error that names it."""
    name = source_name(source) or "The input"
    try:
        with ExitStack() as stack:
            yield _open(source, threads, stack)
    except EchoKeyframeError as error:
        raise type(error)(f"{name}: {error}") from None
    except Exception as error:
        # Decoders raise every kind of error on bad bytes, and their messages may quote a header.
        cause = (
            f"{error.strerror.lower()}."
            if type(error).__module__ == "builtins" and isinstance(error, OSError) and error.strerror
            else None
        )
        raise EchoKeyframeError(f"{name}: {cause or cut_off(f'its decoder raised {type(error).__name__}')}") from None


def _open(source: Source, threads: int, stack: ExitStack) -> Stream:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            return open_folder(path)
        if path.exists() and not path.is_file():
            raise NotACineError("it is not a regular file.")
        return _open_file(stack.enter_context(path.open("rb")), path, threads, stack)
    if isinstance(source, bytes | bytearray | memoryview):
        return _open_file(io.BytesIO(source), None, threads, stack)
    if isinstance(source, io.TextIOBase):
        raise EchoKeyframeError("the file is open as text. Open it with mode 'rb'.")
    if hasattr(source, "read"):
        if source.seekable():
            source.seek(0)
        return _open_file(source if source.seekable() else io.BytesIO(source.read()), None, threads, stack)
    if hasattr(source, "__array__"):
        return open_array(source)
    raise EchoKeyframeError(
        f"expected a path, bytes, a binary file, an array or a tensor, not {type(source).__name__}."
    )


def _open_file(file: BinaryIO, path: Path | None, threads: int, stack: ExitStack) -> Stream:
    if not bytes_left(file):
        raise EchoKeyframeError("the file is empty.")
    kind = sniff(file)
    if kind == "gzip":
        file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))  # type: ignore[assignment]
        if (kind := sniff(file)) != "nifti":
            raise NotACineError("it is a compressed archive. Unpack it first.")
    if kind == "dicom":
        return stack.enter_context(open_dicom(file, threads))
    if kind in VIDEO_CONTAINERS:
        return stack.enter_context(open_video(file, kind, threads))
    if kind == "metaimage":
        return open_metaimage(file, path)
    if kind:
        return {"npy": open_npy, "nifti": open_nifti, "picture": open_pages}[kind](file)
    claims_to_be_one = path and path.suffix.lower() in _CINE_SUFFIXES and not path.name.startswith("._")
    raise (EchoKeyframeError if claims_to_be_one else NotACineError)("it is not a DICOM, video, NIfTI or NumPy file.")


def _decode_all(stream: Stream, work: Callable[[Decode], NDArray], threads: int) -> Iterator[NDArray]:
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


def _times(stream: Stream, count: int, fps: float | None) -> tuple[NDArray[np.float64] | None, Timing]:
    if fps is not None:
        return np.arange(count) / fps, "given"
    times = np.array([] if stream.times_s is None else stream.times_s, float)
    if len(times) != count or not np.isfinite(times).all() or np.median(np.diff(times)) <= 0:
        return None, "unknown"
    return times - times[0], stream.timing
