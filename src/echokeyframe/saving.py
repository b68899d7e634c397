"""Writes an output so that it is either whole or absent, wherever the program is stopped and however often started."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from echokeyframe.errors import EchoKeyframeError


@contextmanager
def written_whole(target: Path) -> Iterator[Path]:
    """A hidden path beside `target`. The file or folder written there takes its place if the block succeeds."""
    partial = target.with_name(f".{target.name}.partial")
    remove(partial)
    try:
        yield partial
        if partial.is_dir():
            remove(target)
        partial.replace(target)
    finally:
        remove(partial)


@contextmanager
def claimed(lock_file: Path, refusal: str) -> Iterator[None]:
    """Hold `lock_file` for the block. If another process holds it, raise an `EchoKeyframeError` that says `refusal`."""
    try:
        lock = FileLock(lock_file).acquire(blocking=False)
    except Timeout:
        raise EchoKeyframeError(refusal) from None
    try:
        with lock:
            yield
    finally:
        lock_file.unlink(missing_ok=True)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
