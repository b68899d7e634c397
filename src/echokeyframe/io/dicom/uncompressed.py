"""Uncompressed pixel data, whose length must agree with a layout that the pictures bear out.

Nothing marks where a row or a frame starts, so a wrong header would otherwise give scrambled pictures and no error.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.dicom.element import PixelData
from echokeyframe.io.dicom.frames import StoredFrames, check_count
from echokeyframe.io.dicom.samples import Colours, Format, corrected
from echokeyframe.io.stream import check_loadable

_MOST_PADDING = 1 / 8
"""Of a frame."""
_SMOOTHER = 0.93
"""Planar Configuration is overruled where the other reading has less than this share of the step between rows."""
_ROW_STEP = 4
"""One pair of rows in this many is enough to measure that."""


@dataclass(frozen=True)
class _Layout:
    form: Format
    count: int
    finding: str | None = None
    """How it differs from the header, in words."""
    row_padding: int = 0
    frame_padding: int = 0

    def read(self, pixels: PixelData, index: int) -> NDArray:
        form = self.form
        rows = form.rows * (form.samples if form.is_planar else 1)
        length = form.frame_bytes + rows * self.row_padding
        data = pixels.read(index * (length + self.frame_padding), length)
        if self.row_padding:
            data = np.frombuffer(data, np.uint8).reshape(rows, -1)[:, : -self.row_padding].tobytes()
        return form.unpack(data)


def read_uncompressed(header: Dataset, pixels: PixelData, declared: int) -> StoredFrames:
    form = Format.of(header, pixels.syntax)
    if form.is_big_endian and form.bits == 8 and pixels.vr == "OW":
        pixels = _in_byte_order(pixels)
    layout = _find_layout(form, pixels, declared)
    notices = check_count(layout.count, declared)
    layout = _with_true_planes(layout, pixels)
    if layout.finding:
        notices.append(corrected(layout.finding))
    colours = Colours.of(header, layout.form)
    if layout.form.samples > 1:
        notices += colours.check_against(layout.read(pixels, layout.count // 2))

    def decode(index: int, _halvings: int, in_colour: bool) -> NDArray:
        return colours.picture(layout.read(pixels, index)[:, : form.columns], in_colour)

    return StoredFrames(layout.count, lambda index: partial(decode, index), notices)


def _in_byte_order(pixels: PixelData) -> PixelData:
    """Bytes in big-endian words are swapped in pairs, and a pair may span two frames."""
    check_loadable([pixels.length], 1)
    words = np.frombuffer(pixels.read(0, pixels.length), np.uint16, pixels.length // 2)
    return PixelData.in_memory(words.byteswap().tobytes(), pixels.syntax)


def _find_layout(form: Format, pixels: PixelData, declared: int) -> _Layout:
    if form.is_whole and _fills(pixels.length, declared * form.frame_bytes):
        return _Layout(form, declared)
    layouts = [layout for layout in _layouts(form, pixels, declared) if layout.form.is_whole]
    if layouts:
        return min(layouts, key=partial(_disorder, pixels=pixels))
    expected = declared * form.frame_bytes
    effect = "it holds fewer frames than its header says, or" if pixels.length < expected else "so"
    raise EchoKeyframeError(
        f"its pixel data has {pixels.length:,} bytes and its header describes {expected:,}: "
        f"{effect} the pictures would be scrambled."
    )


def _fills(length: int, needed: int) -> bool:
    """A value is padded to an even length."""
    return length in (needed, needed + needed % 2)


def _layouts(form: Format, pixels: PixelData, count: int) -> Iterator[_Layout]:
    """Each way in which the data could have come to its length."""
    yield from _paddings(_Layout(form, count), pixels)
    for other, finding in _other_formats(form):
        if _fills(pixels.length, count * other.frame_bytes):
            yield _Layout(other, count, finding)
        elif other.columns == form.columns:
            yield from _paddings(_Layout(other, count, finding), pixels)
    whole_frames = pixels.length // form.frame_bytes
    if whole_frames and _fills(pixels.length, whole_frames * form.frame_bytes):
        yield _Layout(form, whole_frames)


def _other_formats(form: Format) -> Iterator[tuple[Format, str]]:
    """What tools leave behind when they convert the pixels and not the header."""
    if form.is_subsampled:
        yield replace(form, is_subsampled=False), "each pixel has three samples of its own"
        if form.columns % 2:
            yield replace(form, columns=form.columns + 1), "each row is padded"
    elif form.samples == 3 and form.columns % 2 == 0:
        yield replace(form, is_subsampled=True, is_planar=False), "each two pixels share their colour"
    if form.samples == 3:
        yield replace(form, samples=1, is_subsampled=False, is_planar=False), "each pixel has one sample"
    else:
        yield replace(form, samples=3), "each pixel has three samples"
        bits = 16 if form.bits == 8 else 8
        yield replace(form, bits=bits, bits_stored=bits), f"each pixel has {bits} bits"


def _paddings(layout: _Layout, pixels: PixelData) -> Iterator[_Layout]:
    form, count = layout.form, layout.count
    excess = pixels.length - count * form.frame_bytes
    each = excess // count
    prefix = f"{layout.finding}, and " if layout.finding else ""
    if 0 < each <= _MOST_PADDING * form.frame_bytes and _fills(pixels.length, count * (form.frame_bytes + each)):
        yield replace(layout, finding=f"{prefix}each frame is padded", frame_padding=each)
        rows = form.rows * (form.samples if form.is_planar else 1)
        if each % rows == 0:
            yield replace(layout, finding=f"{prefix}each row is padded", row_padding=each // rows)
    if 0 < excess < form.frame_bytes and len(set(pixels.read(pixels.length - excess, excess))) == 1:
        yield replace(layout, finding=f"{prefix}padding follows the last frame")


def _disorder(layout: _Layout, pixels: PixelData) -> tuple[float, float]:
    """A wrong row length or pixel type roughens the first frame. A wrong frame length only displaces the last."""
    first, last = (_first_channel(layout.read(pixels, index)) for index in (0, layout.count - 1))
    return _roughness(first), float(np.abs(last - first).mean() / (last.std() + 1e-6))


def _with_true_planes(layout: _Layout, pixels: PixelData) -> _Layout:
    form = layout.form
    if form.samples == 1 or form.is_subsampled or layout.row_padding:
        return layout
    finding = "each pixel's colours lie together" if form.is_planar else "each colour has a plane of its own"
    other = replace(layout, form=replace(form, is_planar=not form.is_planar), finding=finding)
    as_labelled, as_other = (_step_between_rows(one.read(pixels, one.count // 2)) for one in (layout, other))
    return other if as_other < _SMOOTHER * as_labelled else layout


def _step_between_rows(samples: NDArray) -> float:
    """The wrong reading puts bytes from three rows, or a third of a row, apart above one another."""
    upper, lower = (samples[start : len(samples) - 1 + start : _ROW_STEP].astype(np.float32) for start in (0, 1))
    return float(np.abs(upper - lower).mean())


def _first_channel(samples: NDArray) -> NDArray[np.float32]:
    return (samples if samples.ndim == 2 else samples[..., 0]).astype(np.float32)


def _roughness(picture: NDArray[np.float32]) -> float:
    """The difference between neighbouring pixels, against the spread of them all."""
    down = cv2.norm(picture[1:], picture[:-1], cv2.NORM_L1)
    across = cv2.norm(picture[:, 1:], picture[:, :-1], cv2.NORM_L1)
    _, spread = cv2.meanStdDev(picture)
    return float((down + across) / picture.size / (spread.item() + 1e-6))
