"""Video files, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.containers import is_cut_off
from echokeyframe.io.pixels import halved, shrink
from echokeyframe.io.stream import MAX_SIDE, Decode, Stream, check_sides, cut_off
from echokeyframe.notices import Notice

_GIF_TIMING = Notice("gif_timing", "GIF delays are often a playback speed, so times may be wrong.")
_THREE_BYTE_PLANES = {f"yuv{j}{layout}p" for j in ("", "j") for layout in (410, 411, 420, 422, 440, 444)}
_BYTE_LUMA_PLANE = {"gray", "nv12", *_THREE_BYTE_PLANES}
_VIDEO_BLACK, _VIDEO_RANGE = 16, 219
_UNTIMED_FORMATS = ("h264", "hevc")
"""A bare stream need not give a rate, and FFmpeg then makes one up."""
# Naming the reader and allowing no protocol keeps a playlist or a reference inside a file from opening anything else.
_OPTIONS = {"protocol_whitelist": "none", "min_delay": "0", "max_pixels": str(MAX_SIDE**2)}


class _Orientation(NamedTuple):
    """The steps from a stored picture to the one that is shown, in order."""

    transposes: bool = False
    flips_across: bool = False
    flips_down: bool = False

    def apply(self, picture: Frames) -> Frames:
        picture = picture.swapaxes(0, 1) if self.transposes else picture
        return picture[:: -1 if self.flips_down else 1, :: -1 if self.flips_across else 1]


@contextmanager
def open_video(file: BinaryIO, container_format: str, threads: int) -> Iterator[Stream]:
    if is_cut_off(file, container_format):
        raise cut_off("it is shorter than its header says")
    has_times = _has_delays(file) if container_format == "gif" else container_format not in _UNTIMED_FORMATS
    with _container(file, container_format) as container:
        track = container.streams.best("video")
        if not isinstance(track, av.VideoStream):
            raise NotACineError("it holds no video track.")
        if track.codec_context is None:
            raise EchoKeyframeError("its video codec is not supported.")
        # Frames wait for those that they refer to, so it takes spare threads to keep the cores busy.
        track.thread_type, track.thread_count = "AUTO", min(2 * threads, 16) if threads > 1 else 1
        track.codec_context.options = {"max_pixels": _OPTIONS["max_pixels"]}
        try:
            stream = _stream(_intact_frames(container, track), track)
            if not has_times:
                stream.times_s = None
            elif container_format == "gif":
                stream.notices.append(_GIF_TIMING)
            yield stream
        finally:
            # Decoder threads must be idle before their container closes.
            track.codec_context.flush_buffers()


def _has_delays(gif: BinaryIO) -> bool:
    """FFmpeg makes up 10 fps for a GIF with none."""
    from PIL import GifImagePlugin

    delay = GifImagePlugin.GifImageFile(gif).info.get("duration")
    gif.seek(0)
    return bool(delay)


def _container(file: BinaryIO, container_format: str) -> av.container.InputContainer:
    try:
        return av.open(file, "r", format=container_format, options=_OPTIONS, metadata_errors="ignore")
    except (av.InvalidDataError, av.EOFError):
        raise cut_off("its header does not parse") from None


def _intact_frames(container: av.container.InputContainer, track: av.VideoStream) -> Iterator[av.VideoFrame]:
    try:
        for packet in container.demux(track):
            frames = packet.decode()
            if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                raise cut_off("a frame does not decode")
            yield from frames
    except (av.InvalidDataError, av.EOFError):
        raise cut_off("a frame does not decode") from None


def _stream(frames: Iterator[av.VideoFrame], track: av.VideoStream) -> Stream:
    first = next(frames, None)
    if first is None:
        raise cut_off("no frame decodes")
    size = (first.width, first.height)
    check_sides(*size)
    orientation, aspect = _orientation(first), float(track.sample_aspect_ratio or 1)
    times: list[float] = []
    # One reformatter a file: PyAV's shared one deadlocks processes that are forked after it has been used.
    reformatter = VideoReformatter()

    def decode(frame: av.VideoFrame, halvings: int, in_colour: bool) -> NDArray:
        picture = _from_planes(frame, halved(size, halvings), in_colour) if halvings or not in_colour else None
        if picture is None:
            picture = _plane(reformatter.reformat(frame, *size, format="rgb24"), 0, channels=3)
        return orientation.apply(picture)

    def decoders() -> Iterator[Decode]:
        for frame in chain([first], frames):
            times.append(np.nan if frame.time is None else frame.time)
            yield partial(decode, frame)

    return Stream(
        size=(size[1], size[0]) if orientation.transposes else size,
        frames=decoders(),
        expected_frames=track.frames or None,
        times_s=times,
        timing="timestamps",
        pixel_aspect=1 / aspect if orientation.transposes else aspect,
    )


def _orientation(frame: av.VideoFrame) -> _Orientation:
    """The display matrix takes a stored (x, y) to (a x + c y, b x + d y). An angle alone cannot tell of a mirror."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return _Orientation()
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    return _Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else _Orientation(False, a < 0, d < 0)


def _from_planes(frame: av.VideoFrame, size: tuple[int, int], in_colour: bool) -> Frames | None:
    """For the usual pixel formats, shrinking before converting is several times as fast as FFmpeg's converter."""
    name = frame.format.name
    if name == "bgra":
        return cv2.cvtColor(_plane(frame, 0, channels=4), cv2.COLOR_BGRA2RGB if in_colour else cv2.COLOR_BGRA2GRAY)
    if name not in (_THREE_BYTE_PLANES if in_colour else _BYTE_LUMA_PLANE):
        return None
    luma = shrink(_plane(frame, 0)[..., 0], size)
    if frame.color_range != ColorRange.JPEG and name != "gray" and not name.startswith("yuvj"):
        luma = cv2.addWeighted(luma, 255 / _VIDEO_RANGE, luma, 0, -_VIDEO_BLACK * 255 / _VIDEO_RANGE)
    if not in_colour:
        return luma
    blue, red = (cv2.resize(_plane(frame, index), size) for index in (1, 2))
    return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2RGB)


def _plane(frame: av.VideoFrame, index: int, channels: int = 1) -> Frames:
    plane = frame.planes[index]
    rows = np.asarray(memoryview(plane)).reshape(-1, abs(plane.line_size))[: plane.height]
    # An uncompressed AVI stores its last row first, which FFmpeg tells by a negative stride.
    rows = rows[::-1] if plane.line_size < 0 else rows
    return rows[:, : plane.width * channels].reshape(plane.height, plane.width, channels)
