"""Finds the Pixel Data element and the items in it, without reading its pixels."""

import io
import struct
import threading
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import pydicom
from pydicom import Dataset, uid

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.containers import bytes_left
from echokeyframe.io.stream import cut_off

_PIXEL_DATA_TAGS = {b"\xe0\x7f\x10\x00": "<I", b"\x7f\xe0\x00\x10": ">I"}
_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_STANDARD_SYNTAXES = "1.2.840.10008.1.2"


class Span(NamedTuple):
    """Bytes of the element's value."""

    start: int
    length: int


@dataclass
class PixelData:
    """The element's value, which stays in its file."""

    file: BinaryIO
    start: int
    length: int
    """To the end of the file, where the element gives none."""
    syntax: uid.UID
    vr: str = "OB"
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def in_memory(cls, data: bytes, syntax: uid.UID, vr: str = "OB") -> "PixelData":
        return cls(io.BytesIO(data), 0, len(data), syntax, vr)

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            self.file.seek(self.start + start)
            return self.file.read(min(length, self.length - start))

    def joined(self, spans: list[Span]) -> bytes:
        return b"".join(self.read(*span) for span in spans)

    @property
    def has_items(self) -> bool:
        """Tools that change the compression often leave the transfer syntax stale, so go by the bytes."""
        return self.read(0, 4) == _ITEM

    def items(self) -> tuple[list[Span], bool]:
        """The value of each item, and whether the file goes on to say that there are no more."""
        spans, at = [], 0
        while len(head := self.read(at, 8)) == 8 and head[:4] == _ITEM:
            spans.append(Span(at + 8, int.from_bytes(head[4:], "little")))
            at += 8 + spans[-1].length
            if at > self.length:
                raise cut_off("a frame runs past the end of the file")
        if head and head[:4] != _END_OF_ITEMS:
            raise cut_off("its list of frames breaks off")
        return spans, bool(head)


def read_file(file: BinaryIO) -> tuple[Dataset, PixelData]:
    header = _parsed(file, stop_before_pixels=True)
    syntax = _syntax(header)
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        file.seek(0)
        header = _parsed(file)
        if "PixelData" not in header:
            raise _explain_no_pixels(header)
        return header, read_dataset(header)

    tag, vr_or_length = file.read(4), file.read(4)
    if tag not in _PIXEL_DATA_TAGS:
        raise _explain_no_pixels(header)
    # Some files write this one element in the other VR style than the rest.
    has_vr = vr_or_length in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
    (length,) = struct.unpack(_PIXEL_DATA_TAGS[tag], file.read(4) if has_vr else vr_or_length)
    available = bytes_left(file)
    if length == _UNDEFINED_LENGTH:
        length = available
    # The byte that pads an odd length is often left out.
    if length > available + 1:
        raise cut_off("it ends within its pixel data")
    vr = vr_or_length[:2].decode() if has_vr else "OW"
    return header, PixelData(file, file.tell(), min(length, available), syntax, vr)


def read_dataset(dataset: Dataset) -> PixelData:
    if not dataset.get("PixelData"):
        raise EchoKeyframeError("the DICOM data set has no pixel data. Read it without stop_before_pixels.")
    return PixelData.in_memory(dataset.PixelData, _syntax(dataset), dataset["PixelData"].VR)


def _parsed(file: BinaryIO, stop_before_pixels: bool = False) -> Dataset:
    try:
        return pydicom.dcmread(file, stop_before_pixels=stop_before_pixels, force=True)
    except (ValueError, NotImplementedError, pydicom.errors.BytesLengthException):
        raise cut_off("its header does not parse") from None


def _syntax(header: Dataset) -> uid.UID:
    syntax = getattr(header, "file_meta", {}).get("TransferSyntaxUID") or uid.ImplicitVRLittleEndian
    if not syntax.startswith(_STANDARD_SYNTAXES):
        raise EchoKeyframeError("its transfer syntax is private or unknown.")
    return syntax


def _explain_no_pixels(header: Dataset) -> EchoKeyframeError:
    sop_class = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    if sop_class == uid.MediaStorageDirectoryStorage:
        return NotACineError("it is a DICOMDIR, an index of other files.")
    if "Rows" in header or not sop_class or "Image Storage" in sop_class.name or not len(header):
        return EchoKeyframeError("it has no pixel data: the file is cut off, or a tool kept only its header.")
    return NotACineError("it is a DICOM report or another object with no pictures.")
