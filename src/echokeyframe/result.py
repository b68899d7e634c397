"""What detection returns: plain dicts that `json.dumps` accepts."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from echokeyframe.clip import Box, ClipInfo, Timing
from echokeyframe.notices import Notice

EventType = Literal["ED", "ES"]
Status = Literal["ok", "no_heartbeat", "error", "skipped"]

IRREGULAR_SHARE = 0.15
"""A cycle further than this share from the clip's median cycle is irregular."""
EDGE_SHARE = 0.07
"""An event within this share of a cycle of the first or last frame is at the edge."""


class Keyframe(NamedTuple):
    """An event as a decoder finds it, before times are known."""

    type: EventType
    frame: int
    score: float = 1.0
    after_gap: bool = False
    """The heart was out of view between the event before and this one."""


class Event(TypedDict):
    type: EventType
    frame: int
    time_s: float | None
    score: float
    at_edge: bool
    after_gap: bool


class Beat(TypedDict):
    ed_frame: int
    es_frame: int
    next_ed_frame: int | None
    systole_ms: float | None
    cycle_ms: float | None
    regular: bool | None


class Result(TypedDict):
    source: str | None
    status: Status
    error: str | None
    sop_instance_uid: str | None
    n_frames: int | None
    fps: float | None
    timing: Timing
    ed_frames: list[int]
    es_frames: list[int]
    events: list[Event]
    beats: list[Beat]
    heart_rate_bpm: float | None
    view: str | None
    crop: list[int] | None
    warnings: list[str]
    flags: list[str]
    confidence: float | None
    needs_review: bool
    best_beat: int | None
    pixel_spacing_mm: list[float] | None
    colour_doppler: bool | None
    r_wave_frames: list[int] | None
    curves: NotRequired[dict[str, Any]]


def cycle_length(keyframes: Sequence[Keyframe]) -> float | None:
    """The median cycle in frames, or a rough one from half a beat."""
    frames = [keyframe.frame for keyframe in keyframes]
    if len(frames) == 2:
        return 2 * (frames[1] - frames[0])
    return median(last - first for first, last in zip(frames, frames[2:], strict=False)) if frames[2:] else None


def build_result(
    clip: ClipInfo,
    keyframes: Sequence[Keyframe],
    crop: Box,
    view: str | None = None,
    notices: Sequence[Notice] = (),
    confidence: float = 1.0,
) -> Result:
    """Turn alternating keyframes, sorted by frame, into the full result for a clip."""
    beats = _beats(clip, keyframes)
    notices = [*clip.notices, *notices]
    spacing = clip.spacing_in(crop)
    edge = round(EDGE_SHARE * (cycle_length(keyframes) or 0))
    cycles_ms = [beat["cycle_ms"] for beat in beats if beat["cycle_ms"]] or _es_cycles_ms(clip, keyframes)
    return Result(
        source=clip.source,
        status="ok" if keyframes else "no_heartbeat",
        error=None,
        sop_instance_uid=clip.sop_instance_uid,
        n_frames=clip.n_frames,
        fps=None if clip.fps is None else round(clip.fps, 3),
        timing=clip.timing,
        ed_frames=[keyframe.frame for keyframe in keyframes if keyframe.type == "ED"],
        es_frames=[keyframe.frame for keyframe in keyframes if keyframe.type == "ES"],
        events=[_event(clip, keyframe, edge) for keyframe in keyframes],
        beats=beats,
        heart_rate_bpm=round(60_000 * len(cycles_ms) / sum(cycles_ms), 1) if cycles_ms else None,
        view=view if keyframes else None,
        crop=list(crop),
        warnings=[notice.text for notice in notices],
        flags=[notice.flag for notice in notices],
        confidence=round(confidence, 3),
        needs_review=any(notice.needs_review for notice in notices),
        best_beat=_best_beat(beats),
        pixel_spacing_mm=None if spacing is None else list(spacing),
        colour_doppler=clip.colour_doppler,
        r_wave_frames=None if clip.r_wave_frames is None else list(clip.r_wave_frames),
    )


def failed_result(source: str | None, message: str, status: Literal["error", "skipped"] = "error") -> Result:
    """The result for an input that could not be analysed."""
    return Result(
        source=source,
        status=status,
        error=message,
        sop_instance_uid=None,
        n_frames=None,
        fps=None,
        timing="unknown",
        ed_frames=[],
        es_frames=[],
        events=[],
        beats=[],
        heart_rate_bpm=None,
        view=None,
        crop=None,
        warnings=[],
        flags=[],
        confidence=None,
        needs_review=status == "error",
        best_beat=None,
        pixel_spacing_mm=None,
        colour_doppler=None,
        r_wave_frames=None,
    )


def _best_beat(beats: Sequence[Beat]) -> int | None:
    def merit(index: int) -> tuple[bool, bool]:
        return beats[index]["next_ed_frame"] is not None, beats[index]["regular"] is not False

    return max(range(len(beats)), key=merit, default=None)


def _event(clip: ClipInfo, keyframe: Keyframe, edge: int) -> Event:
    return Event(
        type=keyframe.type,
        frame=keyframe.frame,
        time_s=None if clip.times_s is None else round(float(clip.times_s[keyframe.frame]), 4),
        score=round(keyframe.score, 3),
        at_edge=min(keyframe.frame, clip.n_frames - 1 - keyframe.frame) <= edge,
        after_gap=keyframe.after_gap,
    )


def _elapsed_ms(clip: ClipInfo, start: int, end: int | None) -> float | None:
    if clip.times_s is None or end is None:
        return None
    return round(1000 * float(clip.times_s[end] - clip.times_s[start]), 1)


def _es_cycles_ms(clip: ClipInfo, keyframes: Sequence[Keyframe]) -> list[float]:
    """ES to ES, for clips that hold a whole cycle but only one ED."""
    return [
        elapsed
        for first, middle, last in zip(keyframes, keyframes[1:], keyframes[2:], strict=False)
        if first.type == last.type == "ES" and not (middle.after_gap or last.after_gap)
        if (elapsed := _elapsed_ms(clip, first.frame, last.frame))
    ]


def _beats(clip: ClipInfo, keyframes: Sequence[Keyframe]) -> list[Beat]:
    beats = []
    for index, (ed, es) in enumerate(pairwise(keyframes)):
        if (ed.type, es.type) != ("ED", "ES") or es.after_gap:
            continue
        closing = keyframes[index + 2] if index + 2 < len(keyframes) else None
        next_ed = closing.frame if closing and closing.type == "ED" and not closing.after_gap else None
        beats.append(
            Beat(
                ed_frame=ed.frame,
                es_frame=es.frame,
                next_ed_frame=next_ed,
                systole_ms=_elapsed_ms(clip, ed.frame, es.frame),
                cycle_ms=_elapsed_ms(clip, ed.frame, next_ed),
                regular=None,
            )
        )
    _mark_regular(beats, frame_length=1000 / clip.fps if clip.fps else 1.0)
    return beats


def _mark_regular(beats: list[Beat], frame_length: float) -> None:
    cycles = [
        (beat, beat["cycle_ms"] or next_ed - beat["ed_frame"])
        for beat in beats
        if (next_ed := beat["next_ed_frame"]) is not None
    ]
    if len(cycles) < 2:
        return
    usual = median(length for _, length in cycles)
    for beat, length in cycles:
        # Whole frames cannot time a fast beat more finely than one frame.
        beat["regular"] = abs(length - usual) <= max(IRREGULAR_SHARE * usual, 1.5 * frame_length)
