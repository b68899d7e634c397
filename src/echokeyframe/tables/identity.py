"""Which clip a row is about: where its file is, and whether that file is still the same."""

import hashlib
import io
import os
import re
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

FileState = Literal["same", "changed", "missing"]

_WHOLE_UP_TO = 2**19
_END_BYTES = 2**16
_SAMPLES, _SAMPLE_BYTES = 64, 2**12
"""A larger file is known by its size, its two ends and evenly spread samples. Hashing all of it would take longer
than finding its beats."""
_DETACHED_HEADERS = (".mhd", ".nhdr")
_DETACHED_PIXELS = (".raw", ".zraw", ".raw.gz")


class Identity(NamedTuple):
    """Each starts with a letter, so that a spreadsheet does not take it for a number."""

    content_id: str | None = None
    """A hash of the clip's bytes, which a copy shares."""
    file_stamp: str | None = None
    """A hash of its size and dates. While this is unchanged, the bytes need not be read again."""


def identify(path: str | Path) -> Identity:
    """The identity of a file, or of a folder of frames. It is empty if the clip cannot be read."""
    try:
        parts = _parts(os.fspath(path))
        stamp = _stamp(parts)
        return Identity(_content_id(parts), stamp)
    except OSError:
        return Identity()


def content_id_of(data: bytes) -> str:
    """The `content_id` that a file with these bytes has."""
    return _digest(_samples(io.BytesIO(data), len(data)))


def file_state(path: str | Path, known: Identity) -> FileState:
    """Whether `path` still holds the clip that was `known`. With no identity to go by, any file is the same."""
    try:
        parts = _parts(os.fspath(path))
        if known.content_id is None or _stamp(parts) == known.file_stamp or _content_id(parts) == known.content_id:
            return "same"
    except OSError:
        return "missing"
    return "changed"


def name_in_table(clip: str, table_folder: str) -> str:
    """The path from a table's folder to a clip, with forward slashes, so that the two can be moved together."""
    absolute = os.path.abspath(clip)
    inside = os.path.join(os.path.abspath(table_folder), "")
    if absolute.startswith(inside) and os.pardir not in clip.split(os.sep):
        # Links are kept as they are, since they move with the folder.
        return absolute.removeprefix(inside).replace(os.sep, "/")
    folder, name = os.path.split(clip)
    real = os.path.join(os.path.realpath(folder), name)
    try:
        return os.path.relpath(real, os.path.realpath(table_folder)).replace(os.sep, "/")
    except ValueError:  # Windows has no path from one drive to another.
        return real.replace(os.sep, "/")


def find_named(folder: str, name: str) -> str | None:
    """The file that `name` means in `folder`, even if it was written on another system."""
    return next(filter(os.path.exists, (os.path.join(folder, spelling) for spelling in _spellings(name))), None)


class RealPaths:
    """One path for each file, however it was spelled. Each folder is resolved once, which is most of the cost."""

    def __init__(self) -> None:
        self._folders: dict[str, str] = {}

    def __call__(self, path: str) -> str:
        return os.path.realpath(path) if os.path.islink(path) else self.in_real_folder(path)

    def in_real_folder(self, path: str) -> str:
        """An absolute path that keeps the file's own name, even if that is a link."""
        folder, name = os.path.split(path)
        if name in ("", os.curdir, os.pardir):
            return os.path.realpath(path)
        if folder not in self._folders:
            self._folders[folder] = os.path.realpath(folder)
        return os.path.join(self._folders[folder], name)


def _spellings(name: str) -> Iterator[str]:
    yield name
    name = name.strip().replace("\\", "/")
    yield name
    # macOS and Windows spell an accent in different ways, which look the same.
    yield unicodedata.normalize("NFC", name)
    yield unicodedata.normalize("NFD", name)


def _parts(path: str) -> list[tuple[str, os.stat_result]]:
    """The files that hold a clip."""
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        return [(frame, os.stat(frame)) for frame in _frame_files(path)]
    if not stat.S_ISREG(status.st_mode):
        raise OSError("Reading a pipe or a device could wait for ever.")
    stem, suffix = os.path.splitext(path)
    beside = [stem + pixels for pixels in _DETACHED_PIXELS] if suffix.lower() in _DETACHED_HEADERS else []
    return [(path, status), *((file, os.stat(file)) for file in beside if os.path.isfile(file))]


def _frame_files(folder: str) -> list[str]:
    """The files of the commonest type, so that a note or a table saved beside the frames changes nothing."""
    by_type = defaultdict(list)
    for file in sorted(os.scandir(folder), key=lambda file: file.name):
        if file.is_file() and not file.name.startswith("."):
            by_type[re.sub(r"\d", "", os.path.splitext(file.name)[1].lower())].append(file.path)
    return max(by_type.values(), key=len, default=[])


def _stamp(parts: list[tuple[str, os.stat_result]]) -> str:
    # An unpacked or synced file can have an old modification time, but its change time is always new.
    facts = [(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for _, status in parts]
    return "s" + hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _content_id(parts: list[tuple[str, os.stat_result]]) -> str:
    def samples() -> Iterator[bytes]:
        for path, status in parts:
            with open(path, "rb") as file:
                yield from _samples(file, status.st_size)

    return _digest(samples())


def _samples(file: BinaryIO, size: int) -> Iterator[bytes]:
    yield size.to_bytes(8)
    middle = [(size * index // _SAMPLES, _SAMPLE_BYTES) for index in range(1, _SAMPLES)]
    spans = [(0, size)] if size <= _WHOLE_UP_TO else [(0, _END_BYTES), *middle, (size - _END_BYTES, _END_BYTES)]
    for start, length in spans:
        file.seek(start)
        yield file.read(length)


def _digest(samples: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for sample in samples:
        digest.update(sample)
    return "c" + digest.hexdigest()[:20]
