"""Gives each kind of source to its reader."""

import gzip
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.arrays import open_array, open_metaimage, open_nifti, open_npy
from echokeyframe.io.containers import bytes_left, sniff
from echokeyframe.io.dicom import open_dicom
from echokeyframe.io.pictures import open_folder, open_pages
from echokeyframe.io.sources import Source, source_name, unwrapped
from echokeyframe.io.stream import Stream, cut_off
from echokeyframe.io.video import VIDEO_CONTAINERS, open_video

_CINE_SUFFIXES = {".dcm", ".dicom", ".mp4", ".m4v", ".mov", ".avi", ".wmv", ".webm", ".mkv", ".gif", ".npy", ".nii"}


@contextmanager
def opened(source: Source, threads: int = 1, tags: Sequence[str] = ()) -> Iterator[Stream]:
    """Open a source, and turn any failure while it is read into an error that names it."""
    name = source_name(source) or "The input"
    try:
        with ExitStack() as stack:
            yield _open(unwrapped(source), threads, tags, stack)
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


def _open(source: Source, threads: int, tags: Sequence[str], stack: ExitStack) -> Stream:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            return open_folder(path)
        if path.exists() and not path.is_file():
            raise NotACineError("it is not a regular file.")
        return _open_file(stack.enter_context(path.open("rb")), path, threads, tags, stack)
    if isinstance(source, bytes | bytearray | memoryview):
        return _open_file(io.BytesIO(source), None, threads, tags, stack)
    if isinstance(source, io.TextIOBase):
        raise EchoKeyframeError("the file is open as text. Open it with mode 'rb'.")
    if hasattr(source, "read"):
        if source.seekable():
            source.seek(0)
        return _open_file(source if source.seekable() else io.BytesIO(source.read()), None, threads, tags, stack)
    if isinstance(source, list | tuple):
        return open_array(np.stack([np.asarray(frame) for frame in source]))
    if hasattr(source, "__array__"):
        return open_array(source)
    raise EchoKeyframeError(
        f"expected a path, bytes, a binary file, an array or a tensor, not {type(source).__name__}."
    )


def _open_file(file: BinaryIO, path: Path | None, threads: int, tags: Sequence[str], stack: ExitStack) -> Stream:
    if not bytes_left(file):
        raise EchoKeyframeError("the file is empty.")
    kind = sniff(file)
    if kind == "gzip":
        file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))  # type: ignore[assignment]
        if (kind := sniff(file)) != "nifti":
            raise NotACineError("it is a compressed archive. Unpack it first.")
    if kind == "dicom":
        return stack.enter_context(open_dicom(file, threads, tags))
    if kind in VIDEO_CONTAINERS:
        return stack.enter_context(open_video(file, kind, threads))
    if kind == "metaimage":
        return open_metaimage(file, path)
    if kind:
        return {"npy": open_npy, "nifti": open_nifti, "picture": open_pages}[kind](file)
    claims_to_be_one = path and path.suffix.lower() in _CINE_SUFFIXES and not path.name.startswith("._")
    raise (EchoKeyframeError if claims_to_be_one else NotACineError)("it is not a DICOM, video, NIfTI or NumPy file.")
