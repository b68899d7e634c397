"""Picture files: a folder with one for each frame, or one file with many pages."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.continuity import check_related
from echokeyframe.io.stream import Stream, check_sides, check_size, cut_off
from echokeyframe.notices import Notice

GAPS = Notice("frame_gaps", "The frame files' numbers have gaps. Frames are counted in order from 0.")
MIN_SERIES = 5
"""Fewer numbered files than this are not taken for a clip's frames, unless the user names their folder."""
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_GREY_MODES = ("L", "I", "F", "I;16", "I;16B")
_USUAL_SIZE_SHARE = 0.9
"""Where this share of the pictures have one size, the others are faults in a cine."""


def decode_picture(picture: Image.Image, halvings: int, in_colour: bool) -> NDArray:
    if halvings or not in_colour:
        # A JPEG then skips its finest detail or its colour, which are most of the work.
        picture.draft(picture.mode if in_colour else "L", (picture.width >> halvings, picture.height >> halvings))
    mode = "RGB" if in_colour else "L"
    return np.asarray(picture if picture.mode in (mode, *_GREY_MODES) else picture.convert(mode))


def picture_series(folder: str | os.PathLike, names: Iterable[str]) -> list[list[str]]:
    """One-page picture files whose names differ only in their numbers, in natural order, longest series first."""
    groups = defaultdict(list)
    for name in names:
        if name.lower().endswith(_SUFFIXES) and not name.startswith(".") and _numbers(name):
            groups[re.sub(r"\d+", "#", name.lower())].append(name)
    series = (_without_loops(Path(folder), sorted(group, key=_numbers)) for group in groups.values())
    return sorted(filter(None, series), key=len, reverse=True)


def open_pictures(folder: Path, names: list[str]) -> Stream:
    numbers = np.array([[float(number) for number in _numbers(name)] for name in names])
    counters = numbers[:, np.ptp(numbers, axis=0) > 0]
    steps = np.diff(counters[:, -1:], axis=0)
    if (steps < 0).any():
        raise several_series()
    size = _size_of(folder / names[0])
    check_size(*size, len(names))

    def decode(name: str, halvings: int, in_colour: bool) -> NDArray:
        try:
            with Image.open(folder / name, formats=_FORMATS) as picture:
                if picture.size != size:
                    raise _explain_sizes(folder, names)
                if _has_pages(picture):
                    raise EchoKeyframeError(f"{name} has many pages, and the others are single frames. Move it out.")
                return decode_picture(picture, halvings, in_colour)
        except OSError as error:
            raise _unreadable(name, error) from None

    return Stream(
        size,
        (partial(decode, name) for name in names),
        len(names),
        notices=[GAPS] if len(np.unique(steps)) > 1 else [],
        decodes_in_parallel=True,
        check_frames=check_related,
    )


def open_pages(file: BinaryIO) -> Stream:
    try:
        picture = Image.open(file, formats=_FORMATS)
        count = picture.n_frames if _has_pages(picture) else 1  # type: ignore[attr-defined]
    except (OSError, TypeError, SyntaxError):
        raise cut_off("its list of pages does not parse") from None
    size = picture.size
    check_size(*size, count)

    def copied(page: Image.Image) -> Image.Image:
        """Every page is one object, which moves on while a frame is still wanted."""
        check_sides(*page.size)
        if page.size != size:
            raise NotACineError("its pages differ in size, so they are not the frames of one cine.")
        return page.copy()

    pages = (partial(decode_picture, copied(page)) for page in ImageSequence.Iterator(picture))
    return Stream(size, pages, count, check_frames=check_related)


def several_series() -> EchoKeyframeError:
    return EchoKeyframeError("the folder holds more than one series of frames. Give each clip a folder of its own.")


def _without_loops(folder: Path, names: list[str]) -> list[str]:
    """Numbered files may each be a whole loop. Three are tried first, since a folder may hold thousands of frames."""
    if not any(_is_loop(folder / name) for name in {names[0], names[len(names) // 2], names[-1]}):
        return names
    return [name for name in names if not _is_loop(folder / name)]


def _is_loop(path: Path) -> bool:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            return _has_pages(picture)
    except Exception:
        # Reading it will give the reason.
        return False


def _has_pages(picture: Image.Image) -> bool:
    """A camera's JPEG may carry a preview as a second page."""
    return getattr(picture, "is_animated", False) and picture.format != "MPO"


def _size_of(path: Path) -> tuple[int, int]:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            return picture.size
    except OSError as error:
        raise _unreadable(path.name, error) from None


def _unreadable(name: str, error: OSError) -> EchoKeyframeError:
    return EchoKeyframeError(
        f"{name}: {error.strerror.lower()}." if error.strerror else f"{name} is cut off or damaged."
    )


def _explain_sizes(folder: Path, names: list[str]) -> EchoKeyframeError:
    sizes = {name: _size_of(folder / name) for name in names}
    [(usual, count)] = Counter(sizes.values()).most_common(1)
    if count < _USUAL_SIZE_SHARE * len(names):
        return NotACineError("its pictures differ in size, so they are unrelated stills, not the frames of one cine.")
    odd = next(name for name in names if sizes[name] != usual)
    return EchoKeyframeError(f"{odd} differs in size from the other frames.")


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]
