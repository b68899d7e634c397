"""What detection returns: plain dicts that `json.dumps` accepts."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

from echokeyframe.beats import Beat, EventType, Heartbeat, Keyframe
from echokeyframe.clip import Box, ClipInfo, Timing
from echokeyframe.notices import Notice

Status = Literal["ok", "no_heartbeat", "error", "skipped"]


class Event(TypedDict):
    type: EventType
    frame: int
    time_s: float | None
    score: float
    at_edge: bool
    after_gap: bool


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


def build_result(
    clip: ClipInfo,
    keyframes: Sequence[Keyframe],
    crop: Box,
    view: str | None = None,
    notices: Sequence[Notice] = (),
    confidence: float = 1.0,
    freezes: Sequence[range] = (),
) -> Result:
    """The full result for a clip, from keyframes that are sorted by frame. `docs/results.md` describes its keys."""
    heartbeat = Heartbeat(clip, keyframes, freezes)
    notices = list(dict.fromkeys([*clip.notices, *notices]))
    spacing = clip.spacing_in(crop)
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
        events=[_event(clip, keyframe, heartbeat.is_at_edge(keyframe.frame)) for keyframe in keyframes],
        beats=heartbeat.beats,
        heart_rate_bpm=heartbeat.bpm,
        view=view if keyframes else None,
        crop=list(crop),
        warnings=[notice.text for notice in notices],
        flags=[notice.flag for notice in notices],
        confidence=round(confidence, 3),
        needs_review=any(notice.needs_review for notice in notices),
        best_beat=heartbeat.best_beat,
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


def _event(clip: ClipInfo, keyframe: Keyframe, at_edge: bool) -> Event:
    return Event(
        type=keyframe.type,
        frame=keyframe.frame,
        time_s=None if clip.times_s is None else round(float(clip.times_s[keyframe.frame]), 4),
        score=round(keyframe.score, 3),
        at_edge=at_edge,
        after_gap=keyframe.after_gap,
    )


__all__ = ["Beat", "Event", "EventType", "Keyframe", "Result", "Status", "build_result", "failed_result"]
