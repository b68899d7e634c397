"""Picture files: a folder with one for each frame, or one file with many pages."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.stream import Stream, check_size
from echokeyframe.notices import Notice

_GAPS = Notice("frame_gaps", "The frame files' numbers have gaps. Frames are counted in order from 0.")
MIN_SERIES = 5
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
_DEEP_MODES = ("I", "F", "I;16", "I;16B")


def decode_picture(picture: Image.Image, halvings: int | None) -> NDArray:
    if halvings is not None:
        # A JPEG then skips its colour and its finest detail, which is most of the work.
        picture.draft("L", (picture.width >> halvings, picture.height >> halvings))
    if picture.mode in ("L", *_DEEP_MODES):
        return np.asarray(picture)
    return np.asarray(picture.convert("RGB" if halvings is None else "L"))


def frame_series(names: Iterable[str]) -> list[list[str]]:
    """Picture files whose names differ only in their numbers, in natural order, longest series first."""
    series = defaultdict(list)
    for name in names:
        if Path(name).suffix.lower() in _SUFFIXES and not name.startswith(".") and _numbers(name):
            series[re.sub(r"\d+", "#", name.lower())].append(name)
    return sorted((sorted(group, key=_numbers) for group in series.values()), key=len, reverse=True)


def open_folder(folder: Path) -> Stream:
    series = frame_series(path.name for path in folder.iterdir())
    if not series:
        raise EchoKeyframeError(
            "the folder holds no numbered pictures. For a folder of clips, pass a list of its files."
        )
    names = series[0]
    numbers = np.array([[float(number) for number in _numbers(name)] for name in names])
    counters = numbers[:, np.ptp(numbers, axis=0) > 0]
    if (len(series) > 1 and len(series[1]) >= MIN_SERIES) or (np.diff(counters[:, -1:], axis=0) < 0).any():
        raise EchoKeyframeError("the folder holds more than one series of frames. Give each clip a folder of its own.")
    with Image.open(folder / names[0], formats=_FORMATS) as first:
        size = first.size
    check_size(*size, len(names))
    has_gaps = len(np.unique(np.diff(counters[:, -1]))) > 1 if counters.size else False
    return Stream(
        size,
        (partial(_read_frame, folder / name, size) for name in names),
        notices=[_GAPS] if has_gaps else [],
        decodes_in_parallel=True,
    )


def open_pages(file: BinaryIO) -> Stream:
    picture = Image.open(file, formats=_FORMATS)
    check_size(*picture.size, getattr(picture, "n_frames", 1))
    return Stream(picture.size, (partial(decode_picture, page) for page in ImageSequence.Iterator(picture)))


def _read_frame(path: Path, size: tuple[int, int], halvings: int | None) -> NDArray:
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            if picture.size != size:
                raise EchoKeyframeError(f"{path.name} differs in size from the first frame.")
            return decode_picture(picture, halvings)
    except OSError as error:
        raise EchoKeyframeError(f"{path.name} is cut off or damaged.") from error


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]
