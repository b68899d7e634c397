"""What every reader returns, and the limits and messages that they share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Frames, Spacing, Timing
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.notices import Notice

MIN_SIDE = 16
MAX_SIDE = 4096
MAX_FRAMES = 250_000
"""Over an hour at 60 frames a second."""
MAX_TOTAL_PIXELS = 500_000_000_000
"""Over an hour of 1080p at 60 frames a second."""
MAX_LOADED_BYTES = 4_000_000_000
"""For the layouts that cannot be read a frame at a time."""

Decode = Callable[[int, bool], NDArray]
"""Decodes one frame, as (H, W) or as (H, W, 3) in RGB, given a number of halvings and whether colour is wanted.

It may save work by halving the picture up to that many times, and by giving luminance where no colour is wanted.
"""


@dataclass
class Stream:
    """An open source. Fields that `ClipInfo` also has mean the same here. Some are filled in as frames are read."""

    size: tuple[int, int]
    frames: Iterable[Decode]
    expected_frames: int | None = None
    """From the header, which may be wrong."""
    times_s: Sequence[float] | NDArray[np.float64] | None = None
    timing: Timing = "unknown"
    pixel_aspect: float = 1.0
    """A pixel's width over its height."""
    region: Box | None = None
    sop_instance_uid: str | None = None
    notices: list[Notice] = field(default_factory=list)
    scanner_bpm: float | None = None
    spacings: tuple[tuple[Box, Spacing], ...] = ()
    ecg_region: Box | None = None
    r_wave_frames: tuple[int, ...] | None = None
    colour_doppler: bool = False
    tags: dict[str, str | None] = field(default_factory=dict)
    is_dicom: bool = False
    decodes_in_parallel: bool = False
    check_frames: Callable[[Frames], list[Notice]] | None = None
    """Raises or warns if the first frames show that the source is no cine, where its format cannot promise that."""


def check_sides(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE:
        raise EchoKeyframeError(f"its frames are {width} x {height} pixels, and each side must be at least {MIN_SIDE}.")
    if max(width, height) > MAX_SIDE:
        raise EchoKeyframeError(f"its frames are {width} x {height} pixels, and the limit is {MAX_SIDE} a side.")


def check_size(width: int, height: int, count: int) -> None:
    if count < 2:
        raise still() if count else NotACineError("it holds no frames.")
    check_sides(width, height)
    check_length(width, height, count)


def check_length(width: int, height: int, count: int) -> None:
    if count > MAX_FRAMES:
        raise EchoKeyframeError(f"it has more than the limit of {MAX_FRAMES:,} frames.")
    if count * width * height > MAX_TOTAL_PIXELS:
        raise EchoKeyframeError(f"its frames add up to more than the limit of {MAX_TOTAL_PIXELS:,} pixels.")


def check_loadable(shape: Iterable[int], item_bytes: int) -> None:
    if math.prod(map(int, shape)) * item_bytes > MAX_LOADED_BYTES:
        raise EchoKeyframeError(f"its layout must be read whole, and the limit for that is {MAX_LOADED_BYTES:,} bytes.")


def cut_off(detail: str) -> EchoKeyframeError:
    return EchoKeyframeError(f"the file is cut off or damaged ({detail}).")


def still() -> NotACineError:
    return NotACineError("it holds a still picture, not a cine.")


def volume() -> NotACineError:
    return NotACineError("it is a 3D volume, not a 2D cine.")
