"""Opens a DICOM cine: one file, one data set, or a series with a file for each frame."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from numpy.typing import NDArray
from pydicom import Dataset, uid

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.containers import VIDEO_FORMATS, sniff
from echokeyframe.io.continuity import check_related
from echokeyframe.io.dicom.compressed import codec_of, group_fragments, read_compressed
from echokeyframe.io.dicom.element import PixelData, Span, read_dataset, read_file
from echokeyframe.io.dicom.frames import StoredFrames, check_count
from echokeyframe.io.dicom.header import describe, positive, quietly, require_cine
from echokeyframe.io.dicom.series import FrameSeries, series_holding
from echokeyframe.io.dicom.times import set_times
from echokeyframe.io.dicom.uncompressed import read_uncompressed
from echokeyframe.io.pictures import GAPS
from echokeyframe.io.stream import Decode, Stream, check_length, check_loadable, check_sides, check_size, cut_off, still

_ENCAPSULATED_UNCOMPRESSED = uid.UID("1.2.840.10008.1.2.1.98")
_UNCOMPRESSED = (*uid.UncompressedTransferSyntaxes, _ENCAPSULATED_UNCOMPRESSED)
_COMPRESSED = (
    uid.RLELossless,
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
    *(f"1.2.840.10008.1.2.4.{jpeg_xl}" for jpeg_xl in (110, 111, 112)),
)
_OFFSET_BYTES = 4


@contextmanager
def open_dicom(source: BinaryIO | Dataset, path: Path | None, threads: int, tags: Sequence[str]) -> Iterator[Stream]:
    with quietly():
        header, pixels = (source, read_dataset(source)) if isinstance(source, Dataset) else read_file(source)
        declared = _checked_count(header)
        stream = describe(header, tags)

    if pixels.syntax in uid.MPEGTransferSyntaxes:
        with _movie_frames(stream, header, pixels, declared, threads):
            yield stream
    elif declared == 1 and path and (series := series_holding(path)):
        if series.names[0] != path.name:
            raise NotACineError(f"it is one frame of a series. Pass the first, {series.names[0]}, for the whole cine.")
        yield open_series(path.parent, series, tags)
    else:
        with quietly():
            _add_frames(stream, header, pixels, declared)
        yield stream


def open_series(folder: Path, series: FrameSeries, tags: Sequence[str]) -> Stream:
    """The first file's header speaks for all."""
    count = len(series.names)
    with (folder / series.names[0]).open("rb") as file, quietly():
        header, _ = read_file(file)
        _checked_count(header)
        stream = describe(header, tags)
        # The files' own times may be those of the tool that split the loop, so a rate in the header comes first.
        stream.times_s, stream.timing = series.times_s, "header"
        set_times(stream, header, count)
    check_size(*stream.size, count)
    stream.frames = (partial(_decode_file, folder / name) for name in series.names)
    stream.expected_frames, stream.check_frames = count, check_related
    stream.sop_instance_uid = None  # No one object holds these frames.
    if series.has_gaps:
        stream.notices.append(GAPS)
    return stream


def _add_frames(stream: Stream, header: Dataset, pixels: PixelData, declared: int) -> None:
    frame_bytes = header.Rows * header.Columns * (header.get("SamplesPerPixel") or 1) * header.BitsAllocated / 8
    try:
        stored = _stored_frames(header, pixels, declared)
    except EchoKeyframeError:
        # A still is of no use, whether or not it decodes.
        if declared == 1 and pixels.length < 2 * frame_bytes:
            raise still() from None
        raise
    check_size(*stream.size, stored.count)
    set_times(stream, header, stored.count)
    stream.frames, stream.expected_frames = map(stored.decoder, range(stored.count)), stored.count
    stream.decodes_in_parallel = stored.decodes_in_parallel
    stream.notices += stored.notices


def _decode_file(path: Path, halvings: int, in_colour: bool) -> NDArray:
    try:
        with path.open("rb") as file:
            with quietly():
                stored = _stored_frames(*read_file(file), declared=1)
            if stored.count > 1:
                raise EchoKeyframeError("it holds many frames, and the other files of its series hold one.")
            return stored.decoder(0)(halvings, in_colour)
    except EchoKeyframeError as error:
        raise EchoKeyframeError(f"{path.name}: {error}") from None


def _checked_count(header: Dataset) -> int:
    """The number of frames that the header gives, once it is known to describe a cine within the limits."""
    require_cine(header)
    if missing := [keyword for keyword in ("Rows", "Columns", "BitsAllocated") if not header.get(keyword)]:
        raise EchoKeyframeError(f"its header gives no {missing[0]}.")
    count = max(int(positive(header, "NumberOfFrames") or 1), 1)
    if count > 1:
        check_sides(header.Columns, header.Rows)
    check_length(header.Columns, header.Rows, count)
    return count


def _stored_frames(header: Dataset, pixels: PixelData, declared: int) -> StoredFrames:
    if pixels.syntax not in (*_UNCOMPRESSED, *_COMPRESSED):
        raise EchoKeyframeError(f"its transfer syntax, {pixels.syntax.name}, is not supported.")
    if not pixels.has_items:
        return read_uncompressed(header, pixels, declared)

    fragments, is_closed = _fragments(pixels, declared)
    if codec := codec_of(pixels, fragments[0]):
        frames = group_fragments(pixels, fragments, codec)
        # A frame whose opening is spoilt would pass for the end of the one before.
        if len(frames) < declared and (not is_closed or len(fragments) == declared):
            raise cut_off("it holds fewer frames than its header says")
        return read_compressed(header, pixels, frames, codec, declared)
    check_loadable([sum(fragment.length for fragment in fragments)], 1)
    joined = PixelData.in_memory(pixels.joined(fragments), pixels.syntax)
    try:
        return read_uncompressed(header, joined, declared)
    except EchoKeyframeError:
        if pixels.syntax in _UNCOMPRESSED and is_closed:
            raise
        raise cut_off("its frames do not decode") from None


def _fragments(pixels: PixelData, declared: int) -> tuple[list[Span], bool]:
    """The items after the offset table, which some writers leave out, and whether their end is marked."""
    items, is_closed = pixels.items()
    if items and items[0].length <= _OFFSET_BYTES * (declared + len(items)) and not codec_of(pixels, items[0]):
        del items[0]
    if not items:
        raise cut_off("it ends before its first frame")
    return items, is_closed


@contextmanager
def _movie_frames(stream: Stream, header: Dataset, pixels: PixelData, declared: int, threads: int) -> Iterator[None]:
    """Give the stream the frames of the MPEG, H.264 or HEVC movie in the pixel data."""
    from echokeyframe.io.video import open_video

    check_loadable([pixels.length], 1)
    movie = io.BytesIO(
        pixels.joined(_fragments(pixels, declared)[0]) if pixels.has_items else pixels.read(0, pixels.length)
    )
    container = sniff(movie)
    if container not in VIDEO_FORMATS:
        container = "mpegvideo" if "MPEG2" in pixels.syntax.name else "hevc" if "HEVC" in pixels.syntax.name else "h264"

    def counted(frames: Iterator[Decode]) -> Iterator[Decode]:
        found = 0
        for decode in frames:
            found += 1
            yield decode
        # A movie is no volume, however many more frames it holds.
        stream.notices += check_count(found, declared, may_be_volume=False)
        with quietly():
            set_times(stream, header, found)

    with quietly():
        set_times(stream, header, declared)
    with open_video(movie, container, threads) as video:
        if video.size != stream.size:
            stream.size, stream.region, stream.ecg_region, stream.spacings = video.size, None, None, ()
        if stream.times_s is None:
            stream.times_s, stream.timing = video.times_s, video.timing
        stream.frames, stream.expected_frames = counted(iter(video.frames)), declared
        yield
