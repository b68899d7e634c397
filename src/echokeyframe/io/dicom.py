"""DICOM cines, read from the file one frame at a time."""

import io
import struct
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, parse_basic_offsets

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.containers import bytes_left, sniff
from echokeyframe.io.dicom_header import (
    ecg_region,
    explain_no_pixels,
    frame_times,
    r_wave_frames,
    require_cine,
    scanner_bpm,
    sop_instance_uid,
    spacings,
    tag_texts,
    tissue_region,
)
from echokeyframe.io.dicom_pixels import FrameDecoder
from echokeyframe.io.stream import Decode, Stream, check_size, cut_off
from echokeyframe.io.video import VIDEO_CONTAINERS, open_video

_PIXEL_DATA_TAGS = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")
_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_CODESTREAM_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
_WARNINGS_LOCK = threading.Lock()


@contextmanager
def open_dicom(file: BinaryIO, threads: int, tags: Sequence[str]) -> Iterator[Stream]:
    # pydicom's warnings quote header values, which may name the patient.
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        header, syntax, pixels = _read_header(file)
        if pixels is None:
            raise explain_no_pixels(header)
        require_cine(header)
        count = int(header.get("NumberOfFrames") or 1)
        check_size(header.Columns, header.Rows, count)
        times, timing, notes = frame_times(header, count)
        region, aspect = tissue_region(header)
        size = (header.Columns, header.Rows)
        stream = Stream(size, [], times, timing, aspect, region, sop_instance_uid(header), notes, scanner_bpm(header))
        stream.spacings, stream.ecg_region = spacings(header), ecg_region(header)
        stream.r_wave_frames, stream.tags = r_wave_frames(header, times), tag_texts(header, tags)
        decoder = None if syntax in uid.MPEGTransferSyntaxes else FrameDecoder(header, syntax)
    if syntax.is_encapsulated:
        _check_fragments(pixels, 1 if decoder is None else count)
    if decoder is not None:
        frames = (partial(decoder, data) for data in _frame_data(pixels, decoder, count))
        yield replace(stream, frames=_exactly(count, frames), decodes_in_parallel=syntax.is_encapsulated)
        return
    parse_basic_offsets(pixels)
    movie = io.BytesIO(b"".join(generate_fragments(pixels)))
    container = sniff(movie)
    with open_video(movie, container if container in VIDEO_CONTAINERS else _bare_format(syntax), threads) as video:
        yield replace(stream, size=video.size, frames=_exactly(count, iter(video.frames)))


def _read_header(file: BinaryIO) -> tuple[Dataset, uid.UID, BinaryIO | None]:
    """The header, its transfer syntax, and a file that stands at the start of the pixel data's value."""
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    is_implicit = bool(header.original_encoding[0])
    syntax = header.file_meta.get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if not syntax.is_transfer_syntax:
        raise EchoKeyframeError("its transfer syntax is private or unknown.")
    if syntax.is_deflated:
        file.seek(0)
        data = pydicom.dcmread(file).get("PixelData")
        return header, syntax, io.BytesIO(data) if data else None
    element = file.read(8)
    if element[:4] not in _PIXEL_DATA_TAGS:
        return header, syntax, None
    if element[4:] in (b"OB\0\0", b"OW\0\0", b"UN\0\0") or not (is_implicit or syntax.is_implicit_VR):
        file.read(4)
    return header, syntax, file


def _check_fragments(pixels: BinaryIO, needed: int) -> None:
    """Walk the item headers, so that a cut-off file is refused before any decoding."""
    start, fragments = pixels.tell(), -1
    end = start + bytes_left(pixels)
    while (item := pixels.read(8))[:4] == _ITEM and len(item) == 8:
        fragments += 1
        if pixels.seek(struct.unpack("<I", item[4:])[0], io.SEEK_CUR) > end:
            raise cut_off("a frame runs past the end of the file")
    if fragments < needed or (item and item[:4] != _END_OF_ITEMS):
        raise cut_off("it holds fewer frames than its header says")
    pixels.seek(start)


def _frame_data(pixels: BinaryIO, decoder: FrameDecoder, count: int) -> Iterator[bytes]:
    if decoder.syntax.is_encapsulated:
        return _join_fragments(pixels, is_run_length=decoder.syntax == uid.RLELossless)
    if bytes_left(pixels) < count * decoder.frame_bytes:
        raise cut_off("it holds fewer frames than its header says")
    return (pixels.read(decoder.frame_bytes) for _ in range(count))


def _join_fragments(pixels: BinaryIO, is_run_length: bool) -> Iterator[bytes]:
    """Offset tables go stale when a tool rewrites frames, so a frame is found by its codestream's opening marker."""
    parse_basic_offsets(pixels)
    frame: list[bytes] = []
    for fragment in generate_fragments(pixels):
        if frame and (is_run_length or fragment.startswith(_CODESTREAM_STARTS)):
            yield b"".join(frame)
            frame = []
        frame.append(fragment)
    yield b"".join(frame)


def _exactly(count: int, frames: Iterator[Decode]) -> Iterator[Decode]:
    found = 0
    for found, frame in enumerate(frames, 1):  # noqa: B007
        yield frame
    if found != count:
        raise cut_off(f"it holds {found} frames, and its header says {count}")


def _bare_format(syntax: uid.UID) -> str:
    return "mpegvideo" if "MPEG2" in syntax.name else "hevc" if "HEVC" in syntax.name else "h264"
