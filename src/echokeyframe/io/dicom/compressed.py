"""Compressed frames, each known by the marker that opens it.

imagecodecs decompresses them. pydicom's own plug-ins lack JPEG XL, decode RLE in Python, and have lossless JPEG only
under the GPL.
"""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import Dataset, uid

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.dicom.element import PixelData, Span
from echokeyframe.io.dicom.frames import StoredFrames, check_count
from echokeyframe.io.dicom.samples import Colours, Format
from echokeyframe.io.pictures import decode_picture
from echokeyframe.io.stream import Decode, cut_off

_OPENINGS = {
    "jpeg": re.compile(rb"\xff\xd8\xff"),
    "jpeg2000": re.compile(rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "),
    "jpegxl": re.compile(rb"\xff\x0a|\0\0\0\x0cJXL "),
    # The number of segments, and the offset of the first (part 5, annex G).
    "rle": re.compile(rb"[\x01-\x0f]\0\0\0\x40\0\0\0"),
}
_OPENING_BYTES = 8


def codec_of(pixels: PixelData, fragment: Span) -> str | None:
    opening = pixels.read(fragment.start, _OPENING_BYTES)
    return next((codec for codec, pattern in _OPENINGS.items() if pattern.match(opening)), None)


def group_fragments(pixels: PixelData, fragments: list[Span], codec: str) -> list[list[Span]]:
    """Offset tables go stale when a tool rewrites frames, so each frame is found by its opening."""
    frames: list[list[Span]] = []
    for fragment in fragments:
        if codec_of(pixels, fragment) == codec:
            frames.append([])
        frames[-1].append(fragment)
    return frames


def read_compressed(
    header: Dataset, pixels: PixelData, frames: list[list[Span]], codec: str, declared: int
) -> StoredFrames:
    notices = check_count(len(frames), declared)
    form = replace(Format.of(header, pixels.syntax), is_planar=False, is_subsampled=False, is_big_endian=False)
    colours = Colours.of(header, form)
    middle = pixels.joined(frames[len(frames) // 2])
    if codec == "jpeg" and pixels.syntax in uid.JPEGLSTransferSyntaxes:
        codec = "jpegls"

    is_baseline = codec == "jpeg" and pixels.syntax == uid.JPEGBaseline8Bit and colours.palette is None
    jpeg = _open_jpeg(middle, form) if is_baseline else None
    # Only YCbCr is ever subsampled, whatever the header says.
    is_ordinary = jpeg is not None and (jpeg.mode == "L" or any(layer[1:3] != (1, 1) for layer in jpeg.layer))
    if not is_ordinary and form.samples > 1:
        if codec == "jpegxl":
            colours.is_ybr = False  # Its decoder converts to RGB.
        elif jpeg is not None and "jfif" in jpeg.info:
            colours.is_ybr = True
        notices += colours.check_against(_decompress(middle, codec, form))
        is_ordinary = jpeg is not None and colours.is_ybr and not _claims_rgb(jpeg)

    def decoder(index: int) -> Decode:
        read = partial(pixels.joined, frames[index])
        if is_ordinary:
            return partial(_decode_ordinary_jpeg, read, form, colours)
        # A frame may be wanted both in colour and in grey.
        samples = cache(lambda: _decompress(read(), codec, form))
        return lambda _halvings, in_colour: colours.picture(samples(), in_colour)

    return StoredFrames(len(frames), decoder, notices, decodes_in_parallel=True)


def _claims_rgb(jpeg: JpegImageFile) -> bool:
    """Whether libjpeg would take its components for RGB."""
    if "jfif" in jpeg.info:
        return False
    return jpeg.info.get("adobe_transform") == 0 or bytes(layer[0] for layer in jpeg.layer) == b"RGB"


def _open_jpeg(data: bytes, form: Format) -> JpegImageFile:
    try:
        jpeg = JpegImageFile(io.BytesIO(data))
    except SyntaxError:
        raise cut_off("a frame does not decode") from None
    _check_shape(jpeg.size[::-1], form)
    return jpeg


def _decode_ordinary_jpeg(
    read: Callable[[], bytes], form: Format, colours: Colours, halvings: int, in_colour: bool
) -> NDArray:
    """Most loops are stored so. libjpeg can skip their colour and fine detail, which pydicom cannot ask of it."""
    picture = decode_picture(_open_jpeg(read(), form), halvings, in_colour)
    return ~picture if colours.is_inverted else picture


def _decompress(data: bytes, codec: str, form: Format) -> NDArray:
    """The samples of one frame, in the colour space that they were stored in."""
    import imagecodecs

    # A buffer for the header's size stops a frame that claims to be huge from being allocated.
    room: Any = np.empty(form.rows * form.columns * 3 * max(form.bits // 8, 2), np.uint8).data
    try:
        if codec == "rle":
            return _run_length(imagecodecs.dicomrle_decode(data, f"<u{form.bits // 8}", out=room), form)
        if codec == "jpeg":
            unchanged = "RGB" if form.samples > 1 else "GRAYSCALE"
            samples = imagecodecs.jpeg8_decode(data, colorspace=unchanged, outcolorspace=unchanged, out=room)
        elif codec == "jpeg2000":
            samples = imagecodecs.jpeg2k_decode(data, planar=False, out=room)
        else:
            samples = getattr(imagecodecs, f"{codec}_decode")(data, out=room)
    except RuntimeError:
        raise cut_off("a frame does not decode") from None
    except ValueError:
        raise EchoKeyframeError("its frames are larger than its header says.") from None

    if samples.ndim == 3 and samples.shape[0] == 3:
        samples = np.moveaxis(samples, 0, -1)
    _check_shape(samples.shape[:2], form)
    bits = 8 * samples.itemsize
    decoded = replace(form, samples=1 if samples.ndim == 2 else 3, bits=bits, bits_stored=min(form.bits_stored, bits))
    return decoded.unpack(np.ascontiguousarray(samples).data.cast("B"))


def _run_length(planes: bytes | bytearray, form: Format) -> NDArray:
    """Some writers pad each plane."""
    if len(planes) < form.frame_bytes or len(planes) > form.frame_bytes + form.samples * form.bits // 8:
        raise EchoKeyframeError("its frames are not of the size that its header says.")
    each = form.frame_bytes // form.samples
    unpadded = np.frombuffer(planes, np.uint8).reshape(form.samples, -1)[:, :each]
    return replace(form, is_planar=form.samples > 1).unpack(np.ascontiguousarray(unpadded).data.cast("B"))


def _check_shape(shape: tuple[int, ...], form: Format) -> None:
    if shape != (form.rows, form.columns):
        raise EchoKeyframeError(
            f"its frames are {shape[1]} x {shape[0]} pixels, but its header says {form.columns} x {form.rows}."
        )
