"""Decodes one DICOM frame at a time, converting colour once at most."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import JpegImagePlugin
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.pictures import decode_picture
from echokeyframe.io.stream import cut_off

_YBR = ("YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422")


class FrameDecoder:
    def __init__(self, header: Dataset, syntax: uid.UID) -> None:
        self.syntax = syntax
        self.photometric = str(header.get("PhotometricInterpretation", ""))
        self.samples, bits = int(header.get("SamplesPerPixel") or 1), int(header.BitsAllocated)
        if bits not in (8, 16, 32) or self.samples not in (1, 3):
            raise EchoKeyframeError(f"its pixels have {self.samples} samples of {bits} bits, which is not supported.")
        if syntax.is_encapsulated and syntax not in (
            uid.RLELossless,
            *uid.JPEGTransferSyntaxes,
            *uid.JPEGLSTransferSyntaxes,
            *uid.JPEG2000TransferSyntaxes,
        ):
            raise EchoKeyframeError(f"its transfer syntax, {syntax.name}, is not supported.")
        self.shape = (int(header.Rows), int(header.Columns), self.samples)
        self.dtype = np.dtype(f"{'<' if syntax.is_little_endian else '>'}u{bits // 8}")
        self.bits_stored = min(int(header.get("BitsStored") or bits), bits)
        self.is_signed = header.get("PixelRepresentation") == 1
        self.is_planar = header.get("PlanarConfiguration") == 1
        self.is_subsampled = self.photometric.endswith("422") and not syntax.is_encapsulated
        self.palette = _palette(header, bits) if self.photometric == "PALETTE COLOR" else None
        self.grey_palette = None if self.palette is None else cv2.cvtColor(self.palette[None], cv2.COLOR_RGB2GRAY)[0]

    @property
    def frame_bytes(self) -> int:
        """The length of one uncompressed frame."""
        return self.shape[0] * self.shape[1] * (2 if self.is_subsampled else self.samples) * self.dtype.itemsize

    def __call__(self, data: bytes, halvings: int | None) -> NDArray:
        if self.syntax == uid.JPEGBaseline8Bit and self.palette is None:
            return self._polarity(self._baseline_jpeg(data, halvings))
        samples = self._samples(data)
        if self.samples == 1:
            return self._grey_or_palette(samples[..., 0], halvings)
        if self.photometric not in _YBR:
            return samples
        if halvings is not None or samples.itemsize > 1:
            return samples[..., 0]
        return cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)

    def _baseline_jpeg(self, data: bytes, halvings: int | None) -> NDArray:
        picture = JpegImagePlugin.JpegImageFile(io.BytesIO(data))
        if picture.size != self.shape[1::-1]:
            raise cut_off("a frame's size differs from the header's")
        # Scanners also write "RGB" over ordinary YCbCr JPEGs, which give themselves away by a marker or by subsampling.
        is_unmarked = not {"jfif", "adobe"} & picture.info.keys() and all(
            layer[1:3] == (1, 1) for layer in picture.layer
        )
        if self.photometric == "RGB" and is_unmarked:
            return imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB")
        return decode_picture(picture, halvings)

    def _samples(self, data: bytes) -> NDArray:
        """(rows, columns, samples), as stored."""
        rows, columns, count = self.shape
        if self.syntax == uid.RLELossless:
            return self._run_length(data)
        if self.syntax.is_encapsulated:
            return self._codestream(data)
        flat = np.frombuffer(data, self.dtype).astype(self.dtype.newbyteorder("="), copy=False)
        if self.is_subsampled:
            pairs = flat.reshape(-1, 4)
            return pairs[:, [0, 2, 3, 1, 2, 3]].reshape(self.shape)
        return flat.reshape(count, rows, columns).transpose(1, 2, 0) if self.is_planar else flat.reshape(self.shape)

    def _codestream(self, data: bytes) -> NDArray:
        # A buffer of the header's size stops a frame that claims to be larger from being allocated.
        dtype = np.uint8 if self.bits_stored <= 8 else self.dtype
        out = np.empty(self.shape if self.samples > 1 else self.shape[:2], dtype)
        if self.syntax in uid.JPEG2000TransferSyntaxes:
            imagecodecs.jpeg2k_decode(data, planar=False, out=out.view(f"i{out.itemsize}") if self.is_signed else out)
        elif self.syntax in uid.JPEGLSTransferSyntaxes:
            decoded = imagecodecs.jpegls_decode(data, out=out.reshape(-1).view(np.uint8).data)  # type: ignore[arg-type]
            out = decoded if decoded.shape == out.shape else decoded.transpose(1, 2, 0)
        else:
            unchanged = "RGB" if self.samples > 1 else "GRAYSCALE"
            imagecodecs.jpeg8_decode(data, colorspace=unchanged, outcolorspace=unchanged, out=out)
        return out.reshape(self.shape)

    def _run_length(self, data: bytes) -> NDArray:
        """One PackBits segment for each byte of each sample, most significant first (part 5, annex G)."""
        rows, columns, samples = self.shape
        count, *starts = struct.unpack_from("<16I", data)
        if count != samples * self.dtype.itemsize:
            raise cut_off("a frame has the wrong number of RLE segments")
        segments = []
        for start, end in zip(starts[:count], [*starts[1:count], len(data)], strict=True):
            segment = imagecodecs.packbits_decode(data[start:end], out=rows * (columns + 1) + 128)
            segments.append(np.frombuffer(segment, np.uint8, rows * columns).reshape(rows, columns))
        merged = cv2.merge(segments).reshape(rows, columns, -1)
        return merged.view(self.dtype.newbyteorder(">")).astype(self.dtype, copy=False)

    def _grey_or_palette(self, stored: NDArray, halvings: int | None) -> NDArray:
        if self.palette is not None and self.grey_palette is not None:
            if halvings is None:
                return self.palette[stored]
            return cv2.LUT(stored, self.grey_palette) if len(self.palette) == 256 else self.grey_palette[stored]
        if self.bits_stored < 8 * stored.itemsize:
            stored = stored & (2**self.bits_stored - 1)
        # Flipping the sign bit turns two's complement into an unsigned ramp.
        return self._polarity(stored ^ 2 ** (self.bits_stored - 1) if self.is_signed else stored)

    def _polarity(self, grey: NDArray) -> NDArray:
        return 2**self.bits_stored - 1 - grey if self.photometric == "MONOCHROME1" else grey


def _palette(header: Dataset, bits: int) -> NDArray[np.uint8]:
    """An RGB byte triple for every stored value. Some scanners put 8-bit colours in 16-bit entries."""
    colours = apply_color_lut(np.arange(2 ** min(bits, 16), dtype=f"u{bits // 8}")[None], header)[0, :, :3]
    return np.ascontiguousarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)
