"""From a frame's bytes to its samples, through pydicom, and from samples to a picture."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, get_decoder

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.notices import Notice

_NEARLY_GREY = 4
"""Levels by which a grey pixel's channels may stray."""
_GREYER_SHARE = 0.25
"""The header is overruled where the other colour space makes this much more of the picture grey."""
_SAMPLING_STEP = 8


@dataclass(frozen=True)
class Format:
    """How one uncompressed frame is stored."""

    rows: int
    columns: int
    samples: int
    bits: int
    bits_stored: int
    is_signed: bool
    is_planar: bool
    is_subsampled: bool
    """YBR_FULL_422, in which two pixels share their colour."""
    is_big_endian: bool

    @classmethod
    def of(cls, header: Dataset, syntax: uid.UID) -> "Format":
        samples, bits = int(header.get("SamplesPerPixel") or 1), int(header.BitsAllocated)
        if bits not in (8, 16, 32) or samples not in (1, 3):
            raise EchoKeyframeError(f"its pixels have {samples} samples of {bits} bits, which is not supported.")
        is_subsampled = samples == 3 and str(header.get("PhotometricInterpretation")).endswith("422")
        return cls(
            rows=int(header.Rows),
            columns=int(header.Columns),
            samples=samples,
            bits=bits,
            bits_stored=min(int(header.get("BitsStored") or bits), bits),
            is_signed=header.get("PixelRepresentation") == 1,
            is_planar=samples == 3 and not is_subsampled and header.get("PlanarConfiguration") == 1,
            is_subsampled=is_subsampled,
            is_big_endian=syntax == uid.ExplicitVRBigEndian,
        )

    @property
    def frame_bytes(self) -> int:
        return self.rows * self.columns * (2 if self.is_subsampled else self.samples) * self.bits // 8

    @property
    def is_whole(self) -> bool:
        """False if a pixel would be left with no partner to share its colour."""
        return not self.is_subsampled or self.rows * self.columns % 2 == 0

    def unpack(self, data: bytes | memoryview) -> NDArray:
        """(rows, columns) or (rows, columns, 3), in the colour space that they were stored in."""
        syntax = uid.ExplicitVRBigEndian if self.is_big_endian else uid.ExplicitVRLittleEndian
        options: dict[str, Any] = {
            "view_only": not self.is_subsampled and self.bits_stored == self.bits,
            "pixel_keyword": "PixelData",
            "number_of_frames": 1,
            "rows": self.rows,
            "columns": self.columns,
            "samples_per_pixel": self.samples,
            "bits_allocated": self.bits,
            "bits_stored": self.bits_stored,
            "pixel_representation": int(self.is_signed),
            "planar_configuration": int(self.is_planar),
            "photometric_interpretation": "YBR_FULL_422" if self.is_subsampled else "RGB",
        }
        samples, _ = get_decoder(syntax).as_array(data, raw=True, validate=False, **options)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)


@dataclass
class Colours:
    """What a file's samples mean."""

    bits_stored: int
    is_inverted: bool
    is_ybr: bool
    palette: NDArray[np.uint8] | None
    _grey_palette: NDArray[np.uint8] | None = field(init=False)

    def __post_init__(self) -> None:
        self._grey_palette = None if self.palette is None else cv2.cvtColor(self.palette[None], cv2.COLOR_RGB2GRAY)[0]

    @classmethod
    def of(cls, header: Dataset, form: Format) -> "Colours":
        photometric = str(header.get("PhotometricInterpretation", ""))
        return cls(
            bits_stored=form.bits_stored,
            is_inverted=photometric == "MONOCHROME1",
            # JPEG 2000's decoder undoes YBR_RCT and YBR_ICT itself.
            is_ybr=photometric.startswith(("YBR_FULL", "YBR_PARTIAL")),
            palette=_palette(header, form.bits) if photometric == "PALETTE COLOR" else None,
        )

    def check_against(self, samples: NDArray) -> list[Notice]:
        """An ultrasound picture is mostly grey or black, which tells RGB from YBR whatever the header says."""
        if samples.ndim == 2 or samples.dtype != np.uint8:
            return []
        pixels = samples[::_SAMPLING_STEP, ::_SAMPLING_STEP].astype(np.int16)
        first, second, third = np.moveaxis(pixels, -1, 0)
        as_rgb = np.mean(np.maximum(abs(first - second), abs(first - third)) <= _NEARLY_GREY)
        as_ybr = np.mean(np.maximum(abs(second - 128), abs(third - 128)) <= _NEARLY_GREY)
        as_labelled, as_other = (as_ybr, as_rgb) if self.is_ybr else (as_rgb, as_ybr)
        if as_other < as_labelled + _GREYER_SHARE:
            return []
        self.is_ybr = not self.is_ybr
        return [corrected(f"its colours are {'YBR' if self.is_ybr else 'RGB'}")]

    def picture(self, samples: NDArray, in_colour: bool) -> NDArray:
        if samples.ndim == 3:
            if not self.is_ybr:
                return samples
            if not in_colour or samples.itemsize > 1:
                return samples[..., 0]
            luma, blue, red = cv2.split(samples)
            return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2RGB)
        if self.palette is not None and self._grey_palette is not None:
            return _look_up(samples, self.palette if in_colour else self._grey_palette)
        if samples.dtype.kind == "i":
            # The sum wraps round, which turns two's complement into an unsigned ramp.
            samples = samples.view(f"u{samples.itemsize}") + 2 ** (self.bits_stored - 1)
        return 2**self.bits_stored - 1 - samples if self.is_inverted else samples


def corrected(finding: str) -> Notice:
    return Notice("header_corrected", f"The header is wrong about the pixel data: {finding}. It was read that way.")


def _palette(header: Dataset, bits: int) -> NDArray[np.uint8]:
    """An RGB byte triple for every stored value. Some scanners put 8-bit colours in 16-bit entries."""
    colours = apply_color_lut(np.arange(2 ** min(bits, 16), dtype=f"u{bits // 8}")[None], header)[0, :, :3]
    return np.ascontiguousarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)


def _look_up(indices: NDArray, table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if indices.dtype != np.uint8 or len(table) != 256:
        return table[indices]
    # OpenCV is many times as fast as NumPy at this.
    return cv2.LUT(indices, table) if table.ndim == 1 else cv2.LUT(cv2.merge([indices] * 3), table[None])
