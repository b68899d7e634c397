"""Keeps the API's uploads on disk for as short a time as Gradio allows. The page's uploads never reach the disk."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UPLOAD_LIFE_S = 60
"""Two callers who send one file share its path, so an upload is deleted by age and not on use."""
_SWEEP_EVERY_S = 5
_PREFIX = "echokeyframe-uploads-"
_SETTING = "GRADIO_TEMP_DIR"


@contextmanager
def private_upload_folder() -> Iterator[None]:
    """Give Gradio a folder that only this user can read, which is swept while in use and deleted afterwards.

    Gradio's own `delete_cache` misses the parts of an upload that was broken off, and files at shutdown.
    """
    configured = os.environ.get(_SETTING)
    parent = Path(configured or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    _delete_abandoned_folders(parent)
    is_over = threading.Event()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder:
        threading.Thread(target=_sweep, args=(Path(folder), is_over), daemon=True).start()
        os.environ[_SETTING] = folder
        try:
            yield
        finally:
            is_over.set()
            del os.environ[_SETTING]
            os.environ.update({_SETTING: configured} if configured else {})


def _sweep(folder: Path, is_over: threading.Event) -> None:
    while not is_over.wait(_SWEEP_EVERY_S):
        with suppress(OSError):
            os.utime(folder)  # Tells another demo that this folder is not abandoned.
            for path in list(folder.rglob("*")):
                with suppress(OSError):
                    if path.is_file() and _is_old(path):
                        path.unlink()


def _delete_abandoned_folders(parent: Path) -> None:
    """A demo that lost power, or was killed outright, had no chance to delete its own."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if _is_old(folder):
                shutil.rmtree(folder)


def _is_old(path: Path) -> bool:
    return time.time() - path.lstat().st_mtime > UPLOAD_LIFE_S
