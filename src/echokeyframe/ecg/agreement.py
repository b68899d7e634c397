"""Compares the events that were found in the picture with the ECG's R waves. It never moves an event."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from echokeyframe.beats import USUAL_CYCLE_S, cycle_from_half_beat
from echokeyframe.clip import ClipInfo
from echokeyframe.notices import Notice
from echokeyframe.result import Keyframe, Result

_CURSOR_LAG = 1
"""Frames by which a display can trail its picture. The flag forgives them, and the agreement figures do not."""
_UNRECORDED_CYCLES = 0.8
"""An ED this far from any R wave is a beat that the ECG did not record, as when a trace is cropped.

A swapped ES lies nearer.
"""
_FRAMES_NAMED = 6


class Agreement(NamedTuple):
    """How one clip's events sit with its R waves. All values are in frames.

    An unpaired event is left out where its partner could lie just beyond the clip's end, or the ECG does not reach.
    """

    pairs: list[tuple[int, int]]
    """Each (R wave, ED) that lie within `tolerance` of each other."""
    lone_r_waves: list[int]
    lone_eds: list[int]
    es_on_r_waves: list[int]
    """Each ES within `tolerance` of an R wave, which is the mark of a swap."""
    offsets: list[int]
    """ED minus the nearest R wave, for every paired or lone ED. Late is positive."""
    cycle: float
    tolerance: int
    """A tenth of `cycle`, rounded up."""

    @property
    def agrees(self) -> bool:
        """Whether nothing contradicts the ECG."""
        return not (self.lone_r_waves or self.lone_eds or self.es_on_r_waves)


def agreement(result: Result) -> Agreement | None:
    """Compare a result's events with its own R waves.

    Args:
        result: a result from `detect` or from a table. In one with no heartbeat, every R wave is lone.

    Returns:
        The comparison, or None if the result has no R waves.
    """
    r_waves, n_frames = result["r_wave_frames"], result["n_frames"]
    if not r_waves or not n_frames:
        return None
    return _compare(r_waves, result["ed_frames"], result["es_frames"], n_frames, result["fps"])


def cross_check(clip: ClipInfo, keyframes: Sequence[Keyframe]) -> tuple[list[Notice], float]:
    """Check keyframes against the clip's R waves.

    Args:
        clip: its `r_wave_frames` may be None, and then there is nothing to check.
        keyframes: the events from the picture, sorted by frame. There may be none.

    Returns:
        The notices to add to the result, and the factor to multiply its confidence by, which is 1 if they agree.
    """
    if not clip.r_wave_frames:
        return [], 1.0
    eds = [keyframe.frame for keyframe in keyframes if keyframe.type == "ED"]
    ess = [keyframe.frame for keyframe in keyframes if keyframe.type == "ES"]
    found = _compare(clip.r_wave_frames, eds, ess, clip.n_frames, clip.fps, slack=_CURSOR_LAG)
    if found.agrees:
        return [], 1.0
    faults = [
        ("an R wave has no ED near it", found.lone_r_waves),
        ("an ED has no R wave near it", found.lone_eds),
        ("an ES falls on an R wave, so ED and ES may be swapped", found.es_on_r_waves),
    ]
    details = "; ".join(f"{fault} ({_name_frames(frames)})" for fault, frames in faults if frames)
    notice = Notice("ecg_disagrees", f"The ECG disagrees with the picture: {details}.", needs_review=True)
    # One disagreement leaves at best an even chance that the whole result is right. The extra pair keeps it above 0.
    lone = max(len(found.lone_r_waves), len(found.lone_eds), len(found.es_on_r_waves))
    return [notice], 0.5 * (len(found.pairs) + 0.5) / (len(found.pairs) + lone + 0.5)


def _compare(
    r_waves: Sequence[int], eds: Sequence[int], ess: Sequence[int], n_frames: int, fps: float | None, slack: int = 0
) -> Agreement:
    r_waves, eds, ess = sorted(r_waves), sorted(eds), sorted(ess)
    cycle = _cycle(r_waves, eds, ess, fps) or float(n_frames)
    tolerance = math.ceil(cycle / 10)
    reach = tolerance + slack

    def is_inside(frame: int) -> bool:
        return reach <= frame <= n_frames - 1 - reach

    def is_recorded(frame: int) -> bool:
        return len(r_waves) < 2 or abs(frame - _nearest(r_waves, frame)) < _UNRECORDED_CYCLES * cycle

    pairs = [
        (r_wave, ed)
        for ed in eds
        if abs(ed - (r_wave := _nearest(r_waves, ed))) <= reach and _nearest(eds, r_wave) == ed
    ]
    paired_r_waves, paired_eds = {r_wave for r_wave, _ in pairs}, {ed for _, ed in pairs}
    lone_eds = [ed for ed in eds if ed not in paired_eds and is_inside(ed) and is_recorded(ed)]
    # With no ED at all, an R wave at the edge is a disagreement too, unless an ES shows that the beat was seen.
    is_refusal = not eds and not ess
    return Agreement(
        pairs=pairs,
        lone_r_waves=[frame for frame in r_waves if frame not in paired_r_waves and (is_refusal or is_inside(frame))],
        lone_eds=lone_eds,
        es_on_r_waves=[es for es in ess if abs(es - _nearest(r_waves, es)) <= tolerance],
        offsets=[ed - _nearest(r_waves, ed) for ed in sorted([*paired_eds, *lone_eds])],
        cycle=cycle,
        tolerance=tolerance,
    )


def _cycle(r_waves: Sequence[int], eds: Sequence[int], ess: Sequence[int], fps: float | None) -> float | None:
    """The cycle in frames, from the best evidence that the clip has."""
    for series in ([r_waves], [eds, ess]):
        if gaps := [later - earlier for frames in series for earlier, later in pairwise(frames)]:
            return float(median(gaps))
    if eds and ess:
        return cycle_from_half_beat(eds[0], ess[0])
    return USUAL_CYCLE_S * fps if fps else None


def _nearest(frames: Sequence[int], target: int) -> int:
    after = bisect_left(frames, target)
    return min(frames[max(after - 1, 0) : after + 1], key=lambda frame: abs(frame - target))


def _name_frames(frames: Sequence[int]) -> str:
    named = ", ".join(map(str, frames[:_FRAMES_NAMED]))
    more = f" and {len(frames) - _FRAMES_NAMED} more" if len(frames) > _FRAMES_NAMED else ""
    return f"frame {named}" if len(frames) == 1 else f"frames {named}{more}"
