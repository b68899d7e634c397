"""Tells formats apart by content, and checks that a video container holds all that it declares."""

import io
import re
import struct
from typing import BinaryIO

_SIGNATURES = {
    "dicom": rb".{128}DICM|[\x02\x08]\x00[\x00-\x20]\x00(?:[A-Z]{2}|..\x00\x00)",
    "mov": rb".{4}(?:ftyp(?!hei|mif|avif)|moov|mdat|wide|free|skip)",
    "avi": rb"RIFF.{4}AVI ",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "gif": rb"GIF8[79]a",
    "ogg": rb"OggS",
    "flv": rb"FLV\x01",
    "mpeg": rb"\x00\x00\x01\xba",
    "mpegts": rb"(?:G.{187}){2}G",
    "npy": rb"\x93NUMPY",
    "nifti": rb".{344}n\+1\x00|.{4}n\+2\x00",
    "gzip": rb"\x1f\x8b",
    "metaimage": rb"(?:ObjectType|NDims) *=",
    "picture": rb"\xff\xd8\xff|\x89PNG|BM.{4}\x00{4}|II\*\x00|MM\x00\*|RIFF.{4}WEBP",
}
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def sniff(file: BinaryIO) -> str | None:
    """The format's name, which for a video is that of FFmpeg's reader."""
    head = file.read(512)
    file.seek(0)
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def bytes_left(file: BinaryIO) -> int:
    here = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(here)
    return end - here


def is_cut_off(file: BinaryIO, container: str) -> bool:
    """FFmpeg stops quietly at a cut, and frame counts are often wrong, so compare the declared byte lengths."""
    size = bytes_left(file)
    if container == "gif":
        file.seek(max(size - 64, 0))
        is_cut = not file.read().rstrip(b"\x00\r\n").endswith(b"\x00;")
    else:
        is_cut = _declared_size(file, container, size) > size
    file.seek(0)
    return is_cut


def _declared_size(file: BinaryIO, container: str, size: int) -> int:
    if container in ("mov", "avi"):
        return _end_of_chunks(file, container, size)
    head = file.read(65536)
    if container == "asf" and (at := head.find(_ASF_FILE_PROPERTIES)) >= 0:
        return int.from_bytes(head[at + 40 : at + 48], "little")
    if container == "matroska" and (at := head.find(_MATROSKA_SEGMENT)) >= 0:
        width = 9 - head[at + 4].bit_length()
        all_ones = 2 ** (7 * width) - 1
        length = int.from_bytes(head[at + 4 : at + 4 + width]) & all_ones
        # A live recording leaves its length unknown.
        return 0 if length == all_ones else at + 4 + width + length
    return 0


def _end_of_chunks(file: BinaryIO, container: str, size: int) -> int:
    end = 0
    while end + 16 <= size:
        file.seek(end)
        head = file.read(16)
        if container == "avi":
            name, length = struct.unpack("<4sI", head[:8])
            if name != b"RIFF" or length == 0xFFFFFFFF:
                break
            length += 8
        else:
            length, name, long_length = struct.unpack(">I4sQ", head)
            length = long_length if length == 1 else length
            # Phones append data of their own after the last box.
            if length < 8 or (end + length > size and name not in (b"mdat", b"moov", b"moof")):
                break
        end += length
    return end
