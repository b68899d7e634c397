"""A result with a person's frames in place of the model's."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Box, ClipInfo
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import EventType, Keyframe, Result, build_result

Times = NDArray[np.float64] | Sequence[float] | Mapping[int, float]
"""The time of every frame, or of some frames by number, in seconds."""


def corrected_result(
    result: Result, ed_frames: Iterable[int], es_frames: Iterable[int], times_s: Times | None = None
) -> Result:
    """`result` with other events, and the beats, rate and best beat that follow from them.

    Everything else is kept: the warnings, the scores of events that did not move, and the gaps where the heart was
    out of view.

    Args:
        result: What the model found. It is not changed.
        ed_frames, es_frames: The events as they should be. With none, the status is `no_heartbeat`.
        times_s: The clip's own frame times. Without them, times are interpolated between the result's events.

    Raises:
        EchoKeyframeError: A frame is outside the clip, or is both ED and ES.
    """
    ed_frames, es_frames = sorted(set(map(int, ed_frames))), sorted(set(map(int, es_frames)))
    if (ed_frames, es_frames) == (result["ed_frames"], result["es_frames"]):
        return result
    return rebuilt_result(result, ed_frames, es_frames, times_s)


def rebuilt_result(
    result: Result, ed_frames: Sequence[int], es_frames: Sequence[int], times_s: Times | None = None
) -> Result:
    """As `corrected_result`, but it works everything out again even where no frame has changed."""
    if problem := problem_with_frames(ed_frames, es_frames, result["n_frames"]):
        raise EchoKeyframeError(f"{result['source']}: {problem}.")
    n_frames = result["n_frames"] or max([*ed_frames, *es_frames], default=0) + 1
    clip = ClipInfo(n_frames=n_frames, source_size=(1, 1), times_s=_frame_times(result, n_frames, times_s))
    built = build_result(clip, _keyframes(result, ed_frames, es_frames), Box(0, 0, 1, 1), result["view"])
    changed = result.copy()
    for key in ("status", "error", "ed_frames", "es_frames", "events", "beats", "heart_rate_bpm", "best_beat", "view"):
        changed[key] = built[key]
    return changed


def problem_with_frames(ed_frames: Sequence[int], es_frames: Sequence[int], n_frames: int | None) -> str | None:
    """Why these cannot be the events of a clip, or None if they can."""
    if both := set(ed_frames) & set(es_frames):
        return f"frame {min(both)} is both ED and ES"
    frames = [*ed_frames, *es_frames]
    if frames and min(frames) < 0:
        return f"frame {min(frames)} is before the first frame, which is 0"
    if frames and n_frames is not None and max(frames) >= n_frames:
        hint = ". Frames count from 0 here, and this may count from 1" if max(frames) == n_frames else ""
        return f"frame {max(frames)} is past the last frame, which is {n_frames - 1}{hint}"
    return None


def _keyframes(result: Result, ed_frames: Sequence[int], es_frames: Sequence[int]) -> list[Keyframe]:
    scores = {(event["type"], event["frame"]): event["score"] for event in result["events"]}
    # A gap is placed midway between its two events, so that it outlives a small move of either.
    gaps = [
        (before["frame"] + after["frame"]) / 2 for before, after in pairwise(result["events"]) if after["after_gap"]
    ]
    kinds: dict[int, EventType] = {**dict.fromkeys(ed_frames, "ED"), **dict.fromkeys(es_frames, "ES")}
    keyframes: list[Keyframe] = []
    for frame, kind in sorted(kinds.items()):
        after_gap = bool(keyframes) and any(keyframes[-1].frame < gap <= frame for gap in gaps)
        keyframes.append(Keyframe(kind, frame, scores.get((kind, frame), 1.0), after_gap))
    return keyframes


def _frame_times(result: Result, n_frames: int, given: Times | None) -> NDArray[np.float64] | None:
    if given is not None and not isinstance(given, Mapping):
        return np.asarray(given, float)
    if not result["fps"]:
        return None
    known = {0: 0.0, n_frames - 1: (n_frames - 1) / result["fps"]}
    known |= {event["frame"]: event["time_s"] for event in result["events"] if event["time_s"] is not None}
    known |= given or {}
    frames = sorted(known)
    return np.interp(np.arange(n_frames), frames, [known[frame] for frame in frames])
