"""Streams a clip to the browser as JSON Lines: what is known about it first, and then each picture."""

import base64
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
from fastapi.responses import StreamingResponse

from echokeyframe.clip import Clip, Frames
from echokeyframe.editor.summary import summarise
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import Source, read_pictures
from echokeyframe.plots import NoSectorError, find_mask
from echokeyframe.result import Result

_MOST_PIXELS_A_PICTURE = 1280 * 960
"""Above what scanners store, so that most pictures keep their size."""
_MOST_PIXELS_A_CLIP = 10**9
"""The browser holds every picture, in about 200 MB at this count. A longer clip gets smaller pictures."""
_JPEG_QUALITY = 88


@dataclass(frozen=True)
class Opened:
    """A clip that is ready for the editor."""

    title: str
    source: Source
    clip: Clip
    detected: Result
    """The model's result, without its curves."""
    marked: Result
    """The result whose events the reader starts from."""
    phase: list[float]
    """Empty for a clip in which nothing moves."""
    content_id: str | None = None


def stream_reel(open_clip: Callable[[], Opened], shows_whole: bool) -> StreamingResponse:
    """The response that `Reel` in `static/reel.js` reads. Only `shows_whole` sends anything outside the sector."""
    lines = (json.dumps(message) + "\n" for message in _messages(open_clip, shows_whole))
    return StreamingResponse(lines, media_type="application/x-ndjson")


def _messages(open_clip: Callable[[], Opened], shows_whole: bool) -> Iterator[dict[str, Any]]:
    try:
        opened = open_clip()
        yield {"clip": _facts(opened)}
        for frame, picture in _pictures(opened, shows_whole):
            yield {"frame": frame, "picture": _jpeg_uri(_fitted(picture, opened.clip))}
    except NoSectorError as error:
        yield {"problem": f"{error}\n\nWhole picture (W) shows it all, with any name that is written on it."}
    except EchoKeyframeError as error:
        yield {"problem": str(error)}


def _facts(opened: Opened) -> dict[str, Any]:
    clip = opened.clip
    pace = f"{clip.fps:.0f} fps" if clip.fps else "no frame rate, so no times"
    return {
        "title": f"{opened.title} · {pace}",
        "result": opened.detected,
        "times_s": None if clip.times_s is None else clip.times_s.tolist(),
        "content_id": opened.content_id,
        "phase": opened.phase,
        "marks": [{"type": event["type"], "frame": event["frame"]} for event in opened.marked["events"]],
        "summary": summarise(opened.marked),
    }


def _pictures(opened: Opened, shows_whole: bool) -> Iterator[tuple[int, Frames]]:
    if shows_whole:
        return read_pictures(opened.source)
    mask = find_mask(opened.source, opened.detected)
    return ((frame, mask.cut(frame, picture)) for frame, picture in read_pictures(opened.source))


def _fitted(picture: Frames, clip: Clip) -> Frames:
    """The picture with square pixels, and no more of them than the browser should hold."""
    source_width, source_height = clip.source_size
    stretch = (clip.frames.shape[2] / clip.frames.shape[1]) / (source_width / source_height)
    # The clip's small frames give the stretch only to within their rounding.
    stretch = 1 if math.isclose(stretch, 1, rel_tol=0.02) else stretch
    height, width = picture.shape[0], picture.shape[1] * stretch
    most_pixels = min(_MOST_PIXELS_A_PICTURE, _MOST_PIXELS_A_CLIP / clip.n_frames)
    scale = min(math.sqrt(most_pixels / (width * height)), 1)
    return cv2.resize(picture, (math.ceil(width * scale), math.ceil(height * scale)))


def _jpeg_uri(picture: Frames) -> str:
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
