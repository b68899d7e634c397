"""Finds the clips under the paths that a user names."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from echokeyframe.io.containers import may_be_dicom_still, read_head
from echokeyframe.io.pictures import MIN_SERIES, picture_series

OUR_MARK = "Made by echokeyframe"
"""Stands near the start of the pictures, videos and DICOM objects that we write, so that they are not analysed."""


def example_path() -> str:
    """The real A4C cine that pydicom ships."""
    from pydicom.data import get_testdata_file

    return str(get_testdata_file("examples_ybr_color.dcm", download=False))


def find_clips(paths: Iterable[str], ignored: Collection[Path] = ()) -> list[str]:
    """Everything under `paths` that may be a clip, once each, in a fixed order.

    Args:
        paths: files and folders. A folder is searched at every depth, and our own output in it is passed over.
        ignored: paths to leave out, along with their hidden lock and partial files.

    Returns:
        Files, and folders that hold a file for each frame. Where a folder holds several DICOM series of that kind,
        each is named by its first file.
    """
    seen = {os.path.realpath(path) for path in ignored}
    return [clip for path in paths for clip in _walk(path, os.path.realpath(path), seen)]


def _walk(path: str, real_path: str, seen: set[str]) -> Iterator[str]:
    if real_path in seen:
        return
    seen.add(real_path)
    try:
        with os.scandir(path) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        # A file, or a folder that cannot be listed. Reading it will give the reason.
        yield path
        return

    is_clip, others = _sort_out(path, sorted(entries))
    if is_clip:
        yield path
    for name in others:
        entry = entries[name]
        real_entry = os.path.realpath(entry.path) if entry.is_symlink() else os.path.join(real_path, name)
        yield from _walk(entry.path, real_entry, seen)


def _sort_out(folder: str, names: list[str]) -> tuple[bool, list[str]]:
    """Whether the folder itself is a clip, and which of its entries stand alone."""
    names = [name for name in names if not (name.startswith(".") and name.endswith((".lock", ".partial")))]
    taken: set[str] = set()
    has_pictures = False
    for series in picture_series(folder, names):
        if len(series) >= MIN_SERIES:
            taken.update(series)
            has_pictures = has_pictures or not _is_ours(read_head(os.path.join(folder, series[0])))

    stills = []
    for name in names:
        head = b"" if name in taken else read_head(os.path.join(folder, name))
        if _is_ours(head):
            taken.add(name)
        elif may_be_dicom_still(head):
            stills.append(name)

    dicom_series = _dicom_series(folder, stills)
    stands_for_dicom = len(dicom_series) == 1 and not has_pictures
    for series in dicom_series:
        taken.update(series if stands_for_dicom else series[1:])
    return has_pictures or stands_for_dicom, [name for name in names if name not in taken]


def _dicom_series(folder: str, stills: list[str]) -> list[list[str]]:
    if len(stills) < MIN_SERIES:
        return []
    from echokeyframe.io.dicom.series import find_series

    return [series.names for series in find_series(folder, stills)]


def _is_ours(head: bytes) -> bool:
    return OUR_MARK.encode() in head
