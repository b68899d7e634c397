"""Frames as pictures and as an annotated video. All show the sector alone, without the scanner's text."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor
from PIL.PngImagePlugin import PngInfo

from echokeyframe.clip import Frames
from echokeyframe.io import OUR_MARK, Source, read_pictures, write_video
from echokeyframe.plots.mask import NoSectorError, SectorMask, find_mask
from echokeyframe.result import Result

COLOURS = {"ED": "#0072b2", "ES": "#d55e00"}
"""Blue and orange, which colour-blind readers can tell apart."""
PLAYBACK_FPS = 25.0
"""For a clip whose own rate is not known."""
_VIDEO_HEIGHT = 400


def sector_pictures(
    source: Source, result: Result, indices: Collection[int] | None = None, mask: SectorMask | None = None
) -> Iterator[tuple[int, Frames]]:
    """Each frame's index and its masked RGB picture, at full resolution and with square pixels.

    Args:
        source: the clip.
        result: its result.
        indices: the wanted frames. None gives all.
        mask: what `find_mask` gave for this clip, which saves finding it again.

    Raises:
        NoSectorError: the sector cannot be told from the text around it.
    """
    mask = mask or find_mask(source, result)
    aspect = mask.pixel_aspect
    for index, picture in read_pictures(source, indices):
        sector = mask.cut(index, picture)
        if aspect != 1:
            sector = cv2.resize(sector, None, fx=max(aspect, 1), fy=max(1 / aspect, 1))
        yield index, sector


def save_keyframes(source: Source, result: Result, folder: Path, mask: SectorMask | None = None) -> list[int]:
    """Write one PNG for each event, named like `00021_ED.png`.

    Returns:
        The frames that were left out, since a title covers them.

    Raises:
        NoSectorError: no event's frame is safe to show.
    """
    mask = mask or find_mask(source, result)
    kinds = {event["frame"]: event["type"] for event in result["events"]}
    hidden = [frame for frame in kinds if not mask.shows(frame)]
    if kinds and len(hidden) == len(kinds):
        raise NoSectorError(why_hidden(hidden))
    folder.mkdir(parents=True, exist_ok=True)
    for index, picture in sector_pictures(source, result, kinds.keys() - hidden, mask):
        write_png(folder / f"{index:05d}_{kinds[index]}.png", picture)
    return hidden


def why_hidden(frames: Collection[int]) -> str:
    """The message for frames that a mask does not show."""
    listed = ", ".join(map(str, sorted(frames))) if len(frames) < 5 else f"from {min(frames)} to {max(frames)}"
    return f"A title or a fade hides the sector in {'frames' if len(frames) > 1 else 'frame'} {listed}."


def write_png(path: Path, picture: Frames, software: str = OUR_MARK) -> None:
    """A PNG that `detect` knows as our own output, as long as `software` holds our mark."""
    notes = PngInfo()
    notes.add_text("Software", software)
    Image.fromarray(picture).save(path, "PNG", pnginfo=notes, compress_level=1)


def annotate(picture: Frames, index: int, kind: str | None, height: int = _VIDEO_HEIGHT) -> Frames:
    """A copy at a fixed height, with its frame number, and a coloured border and label for an event."""
    width = max(round(picture.shape[1] * height / picture.shape[0] / 2) * 2, 2)
    marked = cv2.resize(picture, (width, height))
    cv2.putText(
        marked, f"frame {index}", (14, height - 16), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA
    )
    if kind:
        colour = ImageColor.getrgb(COLOURS[kind])
        cv2.rectangle(marked, (0, 0), (width - 1, height - 1), colour, 12)
        cv2.rectangle(marked, (0, 0), (72, 46), colour, cv2.FILLED)
        cv2.putText(marked, kind, (12, 35), cv2.FONT_HERSHEY_SIMPLEX, 1.1, (255, 255, 255), 2, cv2.LINE_AA)
    return marked


def write_annotated_video(
    source: Source, result: Result, path: str | os.PathLike, pictures: Iterable[tuple[int, Frames]] | None = None
) -> None:
    """Write an MP4 of the sector, with each event marked on its own frame.

    Args:
        source: the clip.
        result: its result.
        path: the file to write. A clip with no known rate plays at 25 fps.
        pictures: what `sector_pictures` gives, if it is at hand.

    Raises:
        NoSectorError: the sector cannot be told from the text around it. No file is written.
    """
    if pictures is None:
        pictures = sector_pictures(source, result, mask=find_mask(source, result))
    fps = float(np.clip(result["fps"] or PLAYBACK_FPS, 1, 240))
    kinds = {event["frame"]: event["type"] for event in result["events"]}
    marked = (annotate(picture, index, kinds.get(index)) for index, picture in pictures)
    write_video(path, marked, fps, "ultrafast", marked=True)
