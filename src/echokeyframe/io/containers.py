"""Tells formats apart by content, and checks that a video container holds all that it declares."""

import io
import os
import re
import struct
from typing import BinaryIO

from echokeyframe.errors import NotACineError

VIDEO_FORMATS = ("mov", "avi", "asf", "matroska", "gif", "ogg", "flv", "mpeg", "mpegts", "mpegvideo", "h264", "hevc")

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
    # Camcorders put a time before each packet, and broadcasts a checksum after it.
    "mpegts": rb"(?:G.{187}){2}G|.{4}(?:G.{191}){2}G|(?:G.{203}){2}G",
    "mpegvideo": rb"\x00\x00\x01\xb3",
    "h264": rb"\x00{2,3}\x01[\x09\x27\x47\x67]",
    "hevc": rb"\x00{2,3}\x01[\x40\x46]\x01",
    "npy": rb"\x93NUMPY",
    "nifti": rb".{344}n\+1\x00|.{4}n\+2\x00",
    "gzip": rb"\x1f\x8b",
    "zip": rb"PK\x03\x04",
    "archive": rb"7z\xbc\xaf|Rar!\x1a|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar",
    "nrrd": rb"NRRD000[1-5]",
    "metaimage": rb"(?:\w+ *=[^\n]*\n)*(?:ObjectType|NDims) *=",
    "picture": rb"\xff\xd8\xff|\x89PNG|BM.{4}\x00{4}|II[*+]\x00|MM\x00[*+]|RIFF.{4}WEBP",
}
_HEAD_BYTES = 16384
_MANY_DICOM_FRAMES = re.compile(rb"\x28\x00\x08\x00(?:IS.\x00|.\x00\x00\x00)(?:[2-9]|1\d)", re.DOTALL)
"""The element Number of Frames, with a value above 1."""
_TRANSPORT_PACKETS = (188, 192, 204)
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")


def sniff(file: BinaryIO) -> str | None:
    """The format's name, which for a video is that of FFmpeg's reader."""
    head = file.read(512)
    file.seek(0)
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def read_head(path: str | os.PathLike) -> bytes:
    """The start of a file, or nothing for what is not a readable file."""
    try:
        if not os.path.isfile(path):
            return b""
        with open(path, "rb", buffering=0) as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""


def may_be_dicom_still(head: bytes) -> bool:
    """Passes over most loops without parsing them, which would take minutes for an archive."""
    return bool(re.match(_SIGNATURES["dicom"], head, re.DOTALL)) and not _MANY_DICOM_FRAMES.search(head)


def archive() -> NotACineError:
    return NotACineError("it is an archive of other files. Unpack it first.")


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
    elif container == "mpegts":
        is_cut = all(size % packet for packet in _TRANSPORT_PACKETS)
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
