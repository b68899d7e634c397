"""Reading and preparing in one step, which needs no torch and so can run in light worker processes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from echokeyframe.clip import Clip, ClipInfo
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io import Source, read_clip, source_name
from echokeyframe.preprocessing.frames import Prepared, Preprocessing, prepare
from echokeyframe.result import Result, failed_result


@dataclass(frozen=True)
class Loaded:
    clip: ClipInfo
    prepared: Prepared


def load_source(
    source: Source,
    settings: Preprocessing,
    fps: float | None = None,
    crop: Sequence[int] | None = None,
    threads: int = 1,
) -> Loaded:
    clip = source if isinstance(source, Clip) else read_clip(_unwrapped(source), fps, crop, threads)
    return Loaded(clip.info, prepare(clip, settings, crop))


def try_load_source(
    source: Source,
    settings: Preprocessing,
    fps: float | None = None,
    crop: Sequence[int] | None = None,
    threads: int = 1,
    may_skip: bool = False,
) -> Loaded | Result:
    """Among many inputs, one that cannot be read gives its result at once. With `may_skip`, a non-cine is no error."""
    try:
        return load_source(source, settings, fps, crop, threads)
    except EchoKeyframeError as error:
        status = "skipped" if may_skip and isinstance(error, NotACineError) else "error"
        return failed_result(source_name(_unwrapped(source)), str(error), status)  # type: ignore[arg-type]


def _unwrapped(source: Source) -> Source:
    """The clip in a data set's row, or in an undecoded `datasets.Video` value."""
    if isinstance(source, Mapping):
        return _unwrapped(source["video"]) if "video" in source else source.get("bytes") or source.get("path", source)
    return source
