"""From a source to the frames that the networks see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from echokeyframe.clip import Clip, ClipInfo
from echokeyframe.io import ClipReader, Source, check_fps, check_tags
from echokeyframe.preprocessing import Prepared, Preprocessing, find_panels
from echokeyframe.preprocessing.stitching import Stitcher, overlapping

_PART_FRAMES = 1000
"""A longer recording is prepared in parts, and only its small frames are kept. This many take up to 250 MB."""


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
    """DICOM keywords whose values are wanted in `Loaded.clip.tags`. A result never holds them."""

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
    other_panels: tuple["Loaded", ...] = ()
    """Where the picture shows several loops, `prepared` is the largest, and these are the rest."""

    @property
    def panels(self) -> tuple["Loaded", ...]:
        return (self, *self.other_panels)


def load_source(
    source: Source, options: ReadOptions, own: Preprocessing, gate: Preprocessing | None = None, threads: int = 1
) -> Loaded:
    """Read a source once, and prepare it for a model and for its gate."""
    reader = ClipReader(source, options.fps, options.crop, threads, options.tags, ecg=options.ecg)
    panels: list[dict[Preprocessing, Stitcher]] = []
    for start, part in overlapping(reader.parts(_PART_FRAMES)):
        panels = panels or [
            {settings: Stitcher(settings, crop) for settings in (own, gate or own)}
            for crop in crops_to_analyse(part, own, options.crop)
        ]
        for stitchers in panels:
            for stitcher in stitchers.values():
                stitcher.add(start, part)
    largest, *others = (
        Loaded(reader.info, stitchers[own].whole(reader.info), stitchers[gate].whole(reader.info) if gate else None)
        for stitchers in panels
    )
    return replace(largest, other_panels=tuple(others))


def crops_to_analyse(clip: Clip, settings: Preprocessing, crop: Sequence[int] | None) -> Sequence[Sequence[int] | None]:
    """The crop that was given, or that of each panel, largest first. None leaves it to the search for the sector."""
    if crop is not None or settings.resize_only:
        return [crop]
    return find_panels(clip) or [None]
