"""Video files, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray
from PIL import GifImagePlugin

from echokeyframe.errors import NotACineError
from echokeyframe.io.containers import is_cut_off
from echokeyframe.io.pixels import shrink
from echokeyframe.io.stream import MAX_SIDE, Decode, Stream, check_size, cut_off
from echokeyframe.notices import Notice

_GIF_TIMING = Notice("gif_timing", "GIF delays are often a playback speed, so times may be wrong.")
VIDEO_CONTAINERS = ("mov", "avi", "asf", "matroska", "gif", "ogg", "flv", "mpeg", "mpegts")
_BYTE_LUMA_PLANE = {
    "gray",
    "nv12",
    *(f"yuv{j}{layout}p" for j in ("", "j") for layout in (410, 411, 420, 422, 440, 444)),
}
# Naming the reader and allowing no protocol keeps a playlist or a reference inside a file from opening anything else.
_OPTIONS = {"protocol_whitelist": "none", "min_delay": "0", "max_pixels": str(MAX_SIDE**2)}


@contextmanager
def open_video(file: BinaryIO, container_format: str, threads: int) -> Iterator[Stream]:
    if is_cut_off(file, container_format):
        raise cut_off("it is shorter than its header says")
    # FFmpeg makes up 10 fps for a GIF with no delays.
    has_times = container_format != "gif" or GifImagePlugin.GifImageFile(file).info.get("duration")
    file.seek(0)
    with av.open(file, "r", format=container_format, options=_OPTIONS, metadata_errors="ignore") as container:
        track = container.streams.best("video")
        if not isinstance(track, av.VideoStream):
            raise NotACineError("it holds no video track.")
        # Frames wait for those that they refer to, so it takes spare threads to keep the cores busy.
        track.thread_type, track.thread_count = "AUTO", min(2 * threads, 16) if threads > 1 else 1
        track.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
        frames = _intact_frames(container, track)
        try:
            stream = _stream(frames, track, container_format)
            yield stream if has_times else replace(stream, times_s=None, notices=[])
        finally:
            # Decoder threads must be idle before their container closes.
            track.codec_context.flush_buffers()


def _intact_frames(container: av.container.InputContainer, track: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in container.demux(track):
        frames = packet.decode()
        if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
            raise cut_off("a frame does not decode")
        yield from frames


def _stream(frames: Iterator[av.VideoFrame], track: av.VideoStream, container_format: str) -> Stream:
    first = next(frames, None)
    if first is None:
        raise cut_off("no frame decodes")
    check_size(first.width, first.height)
    turns = round(first.rotation / 90) % 4
    aspect = float(track.sample_aspect_ratio or 1)
    times: list[float] = []
    # One reformatter a file: PyAV's shared one deadlocks processes that are forked after it has been used.
    reformatter = VideoReformatter()

    def decoders() -> Iterator[Decode]:
        for frame in chain([first], frames):
            times.append(np.nan if frame.time is None else frame.time)
            yield partial(_picture, frame, reformatter, turns)

    return Stream(
        size=(first.height, first.width) if turns % 2 else (first.width, first.height),
        frames=decoders(),
        times_s=times,
        timing="timestamps",
        pixel_aspect=1 / aspect if turns % 2 else aspect,
        notices=[_GIF_TIMING] if container_format == "gif" else [],
    )


def _picture(frame: av.VideoFrame, reformatter: VideoReformatter, turns: int, halvings: int | None) -> NDArray:
    name = frame.format.name
    if halvings is not None and name in _BYTE_LUMA_PLANE:
        picture = shrink(_plane(frame, 1)[..., 0], (frame.width >> halvings, frame.height >> halvings))
        if frame.color_range != ColorRange.JPEG and name != "gray" and not name.startswith("yuvj"):
            picture = cv2.addWeighted(picture, 255 / 219, picture, 0, -16 * 255 / 219)
    elif halvings is not None and name == "bgra":
        picture = cv2.cvtColor(_plane(frame, 4), cv2.COLOR_BGRA2GRAY)
    else:
        picture = _plane(reformatter.reformat(frame, format="rgb24"), 3)
    return np.rot90(picture, turns) if turns else picture


def _plane(frame: av.VideoFrame, channels: int) -> NDArray[np.uint8]:
    plane = frame.planes[0]
    rows = np.asarray(memoryview(plane)).reshape(-1, abs(plane.line_size))
    return rows[: frame.height, : frame.width * channels].reshape(frame.height, frame.width, channels)
