"""Single beats as lossless videos."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av

from echokeyframe.clip import Frames
from echokeyframe.io import read_pictures


def read_spans(source: Path, spans: Sequence[Sequence[int]]) -> Iterator[Iterator[tuple[int, Frames]]]:
    """The indices and pictures of each span in turn, in one pass. A span may start on the frame that ends the last."""
    pictures = read_pictures(source, {frame for span in spans for frame in span})
    latest: tuple[int, Frames] | None = None

    def read(span: Sequence[int]) -> Iterator[tuple[int, Frames]]:
        nonlocal latest
        for frame in span:
            while latest is None or latest[0] < frame:
                latest = next(pictures)
            yield latest

    return map(read, spans)


def write_lossless(path: Path, pictures: Iterable[Frames], fps: float, stamp: str) -> None:
    """RGB pictures as FFV1 in Matroska, which FFmpeg, OpenCV and VLC read. Every pixel comes back as it was."""
    with av.open(str(path.absolute()), "w", format="matroska") as container:
        container.metadata["title"] = stamp
        track = container.add_stream("ffv1", Fraction(fps).limit_denominator(1001))
        track.pix_fmt = "bgr0"
        for index, picture in enumerate(pictures):
            if index == 0:
                track.height, track.width = picture.shape[:2]
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(track.encode())
