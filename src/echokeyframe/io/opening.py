"""Gives each kind of source to its reader.

The DICOM and video readers are imported when first used, so that a command pays only for the one that it needs.
"""

import gzip
import io
import os
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.arrays import open_array, open_decoder, open_frames, open_npy, open_zip
from echokeyframe.io.containers import VIDEO_FORMATS, archive, bytes_left, sniff
from echokeyframe.io.medical_arrays import open_metaimage, open_nifti, open_nrrd
from echokeyframe.io.pictures import MIN_SERIES, open_pages, open_pictures, picture_series, several_series
from echokeyframe.io.sources import Source, is_decoder, is_dicom_dataset, is_frame_list, is_pil_image, source_name
from echokeyframe.io.stream import Stream, cut_off

_CINE_SUFFIXES = {
    *(".dcm", ".dicom"),
    *(".mp4", ".m4v", ".mov", ".avi", ".wmv", ".webm", ".mkv", ".gif", ".m2ts", ".mpg"),
    *(".npy", ".npz", ".nii", ".mha", ".mhd", ".nrrd"),
}
"""A file with such a name and none of our formats in it is an error, where any other is passed over."""
_DAMAGE = (EOFError, OSError, SyntaxError, struct.error, zlib.error, zipfile.BadZipFile)
"""What libraries raise for bytes that break their format. The system's own errors have a `strerror` as well."""


@contextmanager
def opened(source: Source, threads: int = 1, tags: Sequence[str] = ()) -> Iterator[Stream]:
    """Open a source, and turn any failure while it is read into an error that names it."""
    try:
        with ExitStack() as stack:
            yield _Opener(threads, tags, stack).open(source)
    except Exception as error:
        explained = error if isinstance(error, EchoKeyframeError) else _explain(error)
        raise type(explained)(f"{source_name(source) or 'The input'}: {explained}") from None


def _explain(error: Exception) -> EchoKeyframeError:
    """A library's own message is left out, since it may quote a header."""
    if isinstance(error, MemoryError):
        return EchoKeyframeError("there is not enough memory to read it.")
    if isinstance(error, OSError) and error.strerror:
        return EchoKeyframeError(f"{error.strerror.lower()}.")
    if isinstance(error, _DAMAGE):
        return cut_off("its data does not decode")
    return EchoKeyframeError(f"its reader met something that it does not support ({type(error).__name__}).")


class _Opener:
    def __init__(self, threads: int, tags: Sequence[str], stack: ExitStack) -> None:
        self._threads, self._tags, self._stack = threads, tags, stack

    def open(self, source: Source) -> Stream:
        if isinstance(source, str | os.PathLike):
            return self._path(Path(source))
        if isinstance(source, bytes | bytearray | memoryview):
            return self._file(io.BytesIO(source))
        if is_dicom_dataset(source):
            return self._dicom(source)
        if is_decoder(source):
            return open_decoder(source)
        if is_frame_list(source):
            return open_frames(source)
        if is_pil_image(source):
            raise NotACineError("it is one PIL image. Pass a list of frames, or the path of its file.")
        if hasattr(source, "read"):
            return self._file(_rewound(source))
        if hasattr(source, "__array__"):
            return open_array(source)
        if isinstance(source, Mapping):
            raise EchoKeyframeError("the row has no single video, and no 'path' or 'bytes'. Pass the clip's column.")
        raise EchoKeyframeError(
            f"expected a path, bytes, a file, an array, a tensor or a list of frames, not {type(source).__name__}."
        )

    def _path(self, path: Path) -> Stream:
        if path.is_dir():
            return self._folder(path)
        if path.exists() and not path.is_file():
            raise NotACineError("it is not a regular file.")
        return self._file(self._stack.enter_context(path.open("rb")), path)

    def _folder(self, folder: Path) -> Stream:
        pictures = picture_series(folder, os.listdir(folder))
        long_series = [names for names in pictures if len(names) >= MIN_SERIES]
        if len(long_series) > 1:
            raise several_series()
        if long_series:
            return open_pictures(folder, long_series[0])

        from echokeyframe.io.dicom.cine import open_series
        from echokeyframe.io.dicom.series import series_in

        dicom = series_in(folder)
        if len(dicom) > 1:
            raise EchoKeyframeError("the folder holds more than one series of frames. Pass the first file of each.")
        if dicom:
            return open_series(folder, dicom[0], self._tags)
        if pictures:
            return open_pictures(folder, pictures[0])
        raise EchoKeyframeError(
            "the folder holds no numbered pictures or DICOM frames. For a folder of clips, pass a list of its files."
        )

    def _file(self, file: BinaryIO, path: Path | None = None) -> Stream:
        if not bytes_left(file):
            raise EchoKeyframeError("the file is empty.")
        match kind := sniff(file):
            case "dicom":
                return self._dicom(file, path)
            case str() if kind in VIDEO_FORMATS:
                from echokeyframe.io.video import open_video

                return self._stack.enter_context(open_video(file, kind, self._threads))
            case "picture":
                return open_pages(file)
            case "npy":
                return open_npy(file)
            case "zip":
                return self._stack.enter_context(open_zip(file))
            case "nifti":
                return open_nifti(file)
            case "gzip":
                unpacked: Any = self._stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
                if sniff(unpacked) != "nifti":
                    raise archive()
                return open_nifti(unpacked)
            case "metaimage":
                return self._stack.enter_context(open_metaimage(file, path))
            case "nrrd":
                return open_nrrd(file, path)
            case "archive":
                raise archive()
        # macOS leaves a "._" file of its own beside each one that it copies.
        claims_to_be_one = path and path.suffix.lower() in _CINE_SUFFIXES and not path.name.startswith("._")
        raise (EchoKeyframeError if claims_to_be_one else NotACineError)(
            "it is not a DICOM, video, picture or array file."
        )

    def _dicom(self, source: Any, path: Path | None = None) -> Stream:
        from echokeyframe.io.dicom.cine import open_dicom

        return self._stack.enter_context(open_dicom(source, path, self._threads, self._tags))


def _rewound(file: Any) -> BinaryIO:
    if isinstance(file, io.TextIOBase):
        raise EchoKeyframeError("the file is open as text. Open it with mode 'rb'.")
    if not file.seekable():
        return io.BytesIO(file.read())
    file.seek(0)
    return file
