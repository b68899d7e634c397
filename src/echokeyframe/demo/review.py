"""One visitor's clip and corrections. It lives in that visitor's session, in memory only."""

import base64
import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from echokeyframe.clip import Box, Clip, Frames
from echokeyframe.plots import annotate, write_annotated_video
from echokeyframe.result import EventType, Keyframe, Result, build_result
from echokeyframe.tables import COLUMNS, csv_text, result_rows

_KEPT_HEIGHT = 480


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


@dataclass
class Review:
    clip: Clip
    detected: Result
    keyframes: dict[int, Keyframe] = field(init=False)
    pictures: dict[int, bytes] = field(default_factory=dict)
    """JPEGs of the sector, by frame."""
    is_complete: bool = False

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.keyframes = {
            event["frame"]: Keyframe(event["type"], event["frame"], event["score"]) for event in self.detected["events"]
        }

    def mark(self, frame: int, kind: EventType) -> None:
        self.keyframes[frame] = Keyframe(kind, frame)

    def delete(self, frame: int) -> None:
        self.keyframes.pop(frame, None)

    def nearest(self, frame: int) -> Keyframe | None:
        return min(self.keyframes.values(), key=lambda keyframe: abs(keyframe.frame - frame), default=None)

    def move_nearest(self, frame: int) -> None:
        if nearest := self.nearest(frame):
            self.delete(nearest.frame)
            self.mark(frame, nearest.type)

    @property
    def is_corrected(self) -> bool:
        marked = sorted((keyframe.frame, keyframe.type) for keyframe in self.keyframes.values())
        return marked != [(event["frame"], event["type"]) for event in self.detected["events"]]

    @property
    def result(self) -> Result:
        if not self.is_corrected:
            return self.detected
        keyframes = [self.keyframes[frame] for frame in sorted(self.keyframes)]
        result = build_result(self.clip, keyframes, Box(*self.detected["crop"] or ()), self.detected["view"])
        result["curves"] = self.detected["curves"]
        return result

    def keep_pictures(self, pictures: Iterable[tuple[int, Frames]]) -> None:
        for index, picture in pictures:
            shrink = min(_KEPT_HEIGHT / len(picture), 1)
            self.pictures[index] = _jpeg(cv2.resize(picture, None, fx=shrink, fy=shrink))

    def frame_uri(self, frame: int) -> str:
        keyframe = self.keyframes.get(frame)
        return data_uri(_jpeg(annotate(self._picture(frame), frame, keyframe.type if keyframe else None)), "image/jpeg")

    def video_uri(self) -> str:
        frames: Iterator[tuple[int, Frames]] = ((index, self._picture(index)) for index in sorted(self.pictures))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "clip.mp4")
            write_annotated_video(None, self.result, path, frames)
            return data_uri(path.read_bytes(), "video/mp4")

    def to_csv(self) -> str:
        rows = [row | self._review_columns for row in result_rows(self.result)]
        return csv_text(rows, [*COLUMNS, *self._review_columns], with_header=True)

    def to_json(self) -> str:
        return (
            json.dumps({key: value for key, value in self.result.items() if key != "curves"} | self._review_columns)
            + "\n"
        )

    @property
    def _review_columns(self) -> dict[str, bool]:
        return {"corrected": self.is_corrected, "complete": self.is_complete}

    def _picture(self, frame: int) -> Frames:
        return cv2.imdecode(np.frombuffer(self.pictures[frame], np.uint8), cv2.IMREAD_COLOR_RGB)


def _jpeg(picture: Frames) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
