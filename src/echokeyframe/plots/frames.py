"""Frames as pictures and as an annotated video. All show the sector alone, without the scanner's text."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageColor

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import Source, read_clip, read_pictures, write_video
from echokeyframe.preprocessing import sector_outlines
from echokeyframe.result import Result

COLOURS = {"ED": "#0072b2", "ES": "#d55e00"}
"""Blue and orange, which colour-blind readers can tell apart."""
_VIDEO_HEIGHT = 400
_PLAYBACK_FPS = 25.0
_MARK_LINGERS_S = 0.1


def sector_pictures(
    source: Source, result: Result, indices: Collection[int] | None = None, clip: Clip | None = None
) -> Iterator[tuple[int, Frames]]:
    """Full-resolution RGB frames, cut to the result's crop. Passing the decoded `clip` saves reading it again."""
    if result["crop"] is None:
        raise EchoKeyframeError(f"{result['source']}: it was not read, so there is nothing to draw.")
    crop, clip = Box(*result["crop"]), clip or read_clip(source)
    outlines = sector_outlines(clip, crop)
    stretch = clip.frames.shape[2] / clip.frames.shape[1] * clip.source_size[1] / clip.source_size[0]
    for index, picture in read_pictures(source, indices):
        cut = crop.cut(picture[None])[0]
        sector = cv2.bitwise_and(cut, cut, mask=outlines[index])
        if abs(stretch - 1) > 0.02:
            sector = cv2.resize(sector, None, fx=max(stretch, 1), fy=max(1 / stretch, 1))
        yield index, sector


def save_keyframes(source: Source, result: Result, folder: Path) -> None:
    """One PNG for each event, named like `00021_ED.png`."""
    kinds = {event["frame"]: event["type"] for event in result["events"]}
    folder.mkdir(parents=True, exist_ok=True)
    for index, picture in sector_pictures(source, result, kinds):
        Image.fromarray(picture).save(folder / f"{index:05d}_{kinds[index]}.png", compress_level=1)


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
    """An MP4 of the sector with each event marked. A clip with no known rate plays at 25 fps."""
    fps = float(np.clip(result["fps"] or _PLAYBACK_FPS, 1, 240))
    # One frame passes too quickly to see, so a mark lingers. Later events take over from earlier ones.
    linger = range(max(round(_MARK_LINGERS_S * fps), 1))
    kinds = {event["frame"] + after: event["type"] for event in result["events"] for after in linger}
    frames = sector_pictures(source, result) if pictures is None else pictures
    write_video(path, (annotate(picture, index, kinds.get(index)) for index, picture in frames), fps, "ultrafast")
