"""Finds the clips under the paths that a user names."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pydicom.data import get_testdata_file

from echokeyframe.io.pictures import MIN_SERIES, frame_series

OUR_MARK = "Made by echokeyframe"


def example_path() -> str:
    """The real A4C cine that pydicom ships."""
    return str(get_testdata_file("examples_ybr_color.dcm", download=False))


def find_clips(paths: Iterable[str], ignored: Collection[Path] = ()) -> list[str]:
    """Every file and every folder of frames under `paths`, once each, in a fixed order.

    `ignored` paths are left out, along with their hidden lock and partial files.
    """
    seen = {os.path.realpath(path) for path in ignored}
    return [clip for path in paths for clip in _walk(path, seen)]


def _walk(path: str, seen: set[str]) -> Iterator[str]:
    real = os.path.realpath(path)
    if real in seen:
        return
    seen.add(real)
    try:
        names = sorted(entry.name for entry in Path(path).iterdir())
    except OSError:
        # A file, or a folder that cannot be listed. Reading it will give the reason.
        yield path
        return
    frames = {name for series in frame_series(names) if len(series) >= MIN_SERIES for name in series}
    if frames:
        yield path
    for name in names:
        is_ours = name.startswith(".") and name.endswith((".lock", ".partial"))
        if name not in frames and not is_ours:
            yield from _walk(os.path.join(path, name), seen)
