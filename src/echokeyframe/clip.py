"""A decoded cine, ready for analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from echokeyframe.notices import Notice

Frames = NDArray[np.uint8]
Timing = Literal["given", "frame_time_vector", "frame_time", "cine_rate", "timestamps", "header", "unknown"]
Spacing = tuple[float, float]
"""The width and height of a source pixel, in millimetres."""
VIEWS = ("A4C", "A2C", "A3C", "PLAX", "PSAX", "subcostal", "TEE", "fetal")


class Box(NamedTuple):
    """A rectangle in pixels. `right` and `bottom` lie just outside it, as in a slice."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> int:
        return max(self.width, 0) * max(self.height, 0)

    def shared_area(self, other: "Box") -> int:
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Box(left, top, min(self.right, other.right), min(self.bottom, other.bottom)).area

    def scaled(self, x: float, y: float) -> "Box":
        """The same area in a picture `x` times as wide and `y` times as tall, at least one pixel each way."""
        left, top = int(self.left * x), int(self.top * y)
        return Box(left, top, max(round(self.right * x), left + 1), max(round(self.bottom * y), top + 1))

    def cut(self, frames: NDArray) -> NDArray:
        """This area of each frame of a (T, H, W, ...) array."""
        return frames[:, self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True, eq=False, kw_only=True)
class ClipInfo:
    """All that is known about a source besides its pixels.

    Source pixels are those of the full-size picture, after any rotation flag is applied.
    """

    n_frames: int
    source_size: tuple[int, int]
    """Width and height in source pixels."""
    times_s: NDArray[np.float64] | None = None
    """The time of each frame, from 0. None where the source gives no rate."""
    timing: Timing = "unknown"
    region: Box | None = None
    """Where the header places the B-mode picture, in source pixels."""
    source: str | None = None
    sop_instance_uid: str | None = None
    notices: tuple[Notice, ...] = ()
    scanner_bpm: float | None = None
    """The heart rate in the header, which is only used to check the one that is found."""
    spacings: tuple[tuple[Box, Spacing], ...] = ()
    """Each calibrated 2D region, and the size of its pixels."""
    colour_doppler: bool = False
    ecg_region: Box | None = None
    """Where the header places a burned-in ECG, in source pixels."""
    r_wave_frames: tuple[int, ...] | None = None
    """None where no ECG was read."""
    tags: Mapping[str, str | None] = field(default_factory=dict)
    """The header fields that the user asked for by name."""

    @property
    def fps(self) -> float | None:
        """The mean frame rate."""
        if self.times_s is None or self.times_s[-1] <= 0:
            return None
        return float((len(self.times_s) - 1) / self.times_s[-1])

    def spacing_in(self, box: Box) -> Spacing | None:
        """The pixel spacing of the calibrated region that covers most of `box`, or None if none covers half."""
        covering = max(self.spacings, key=lambda spacing: spacing[0].shared_area(box), default=None)
        return covering[1] if covering and 2 * covering[0].shared_area(box) >= box.area else None


@dataclass(frozen=True, eq=False, kw_only=True)
class Clip(ClipInfo):
    """The luminance of every frame of a source, shrunk, and what is known about it."""

    frames: Frames
    """(T, H, W): the whole picture, upright and with square pixels."""
    n_frames: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_frames", len(self.frames))

    @classmethod
    def of(cls, frames: Frames, info: ClipInfo) -> "Clip":
        """These frames, with the facts of `info`."""
        facts = {fact.name: getattr(info, fact.name) for fact in fields(ClipInfo) if fact.name != "n_frames"}
        return cls(frames=frames, **facts)

    @property
    def info(self) -> ClipInfo:
        """This clip without its pixels, which is small enough to queue or to keep."""
        return ClipInfo(**{fact.name: getattr(self, fact.name) for fact in fields(ClipInfo)})

    def to_source(self, box: Box) -> Box:
        """A box on `frames`, in source pixels."""
        return box.scaled(self.source_size[0] / self.frames.shape[2], self.source_size[1] / self.frames.shape[1])

    def from_source(self, box: Box) -> Box:
        """A box in source pixels, on `frames`."""
        return box.scaled(self.frames.shape[2] / self.source_size[0], self.frames.shape[1] / self.source_size[1])
