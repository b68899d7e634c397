"""What every reader returns, and the limits that they share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, Spacing, Timing
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.notices import Notice

MAX_FRAMES = 250_000
"""Over an hour at 60 frames a second."""
MAX_SIDE = 4096
MIN_SIDE = 16
MAX_TOTAL_PIXELS = 500_000_000_000
"""Over an hour of 1080p at 60 frames a second."""

Decode = Callable[[int | None], NDArray]
"""Decodes one frame. Given None, it returns the full picture, grey or RGB.

Given a number of halvings, it may save work by returning luminance only, halved up to that many times.
"""


@dataclass
class Stream:
    """An open source. A video fills in its times as its frames are read."""

    size: tuple[int, int]
    frames: Iterable[Decode]
    times_s: list[float] | NDArray[np.float64] | None = None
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
    decodes_in_parallel: bool = False


def check_size(width: int, height: int, count: int | None = None) -> None:
    if count is not None and count < 2:
        raise NotACineError("it holds a still picture, not a cine." if count else "it holds no frames.")
    if min(width, height) < MIN_SIDE:
        raise EchoKeyframeError(f"its frames are {width} x {height} pixels, and each side must be at least {MIN_SIDE}.")
    if max(width, height) > MAX_SIDE:
        raise EchoKeyframeError(f"its frames are {width} x {height} pixels, and the limit is {MAX_SIDE} a side.")
    if count and count > MAX_FRAMES:
        raise EchoKeyframeError(f"it has more than the limit of {MAX_FRAMES:,} frames.")
    if count and count * width * height > MAX_TOTAL_PIXELS:
        raise EchoKeyframeError(f"its frames add up to more than the limit of {MAX_TOTAL_PIXELS:,} pixels.")


def cut_off(detail: str) -> EchoKeyframeError:
    return EchoKeyframeError(f"the file is cut off or damaged ({detail}).")
