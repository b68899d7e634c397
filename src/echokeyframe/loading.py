"""From a source to the frames that the networks see."""

from collections.abc import Sequence
from dataclasses import dataclass

from echokeyframe.clip import ClipInfo
from echokeyframe.io import Source, check_fps, check_tags, read_clip
from echokeyframe.preprocessing import Prepared, Preprocessing, prepare


@dataclass(frozen=True)
class ReadOptions:
    """How a source is read.

    Raises:
        EchoKeyframeError: `fps` is not positive, or a tag is not a DICOM keyword.
    """

    fps: float | None = None
    """The frame rate, for a source that has none or a wrong one."""
    crop: Sequence[int] | None = None
    """(left, top, right, bottom) in source pixels, in place of the sector that is found."""
    ecg: bool = False
    """Also read an ECG that is burned into the picture."""
    tags: Sequence[str] = ()
    """DICOM keywords whose values are wanted."""

    def __post_init__(self) -> None:
        check_fps(self.fps)
        object.__setattr__(self, "tags", check_tags(self.tags))


@dataclass(frozen=True)
class Loaded:
    """A clip that is ready for the network, and is small enough to queue."""

    clip: ClipInfo
    prepared: Prepared
    for_gate: Prepared | None = None
    """The same clip as the gate sees it, for a model that needs one."""


def load_source(
    source: Source, options: ReadOptions, own: Preprocessing, gate: Preprocessing | None = None, threads: int = 1
) -> Loaded:
    """Read a source once, and prepare it for a model and for its gate."""
    clip = read_clip(source, options.fps, options.crop, threads, options.tags)
    prepared = {settings: prepare(clip, settings, options.crop) for settings in {own, gate or own}}
    return Loaded(clip.info, prepared[own], prepared[gate] if gate else None)
