"""From a clip's events to its beats, its heart rate and the beat to measure."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median, median_high
from typing import Literal, NamedTuple, TypedDict

from echokeyframe.clip import ClipInfo

EventType = Literal["ED", "ES"]

SURE_SCORE = 0.5
"""An event with a lower score is kept, but no number rests on it while there are surer ones."""
SYSTOLE_SHARE = 0.4
"""The usual share of a cycle that lies between ED and ES."""
USUAL_CYCLE_S = 0.8
_EDGE_SHARE = 0.07
"""An event within this share of a cycle of the first or last frame is at the edge."""
_IRREGULAR_SHARE = 0.15
"""A cycle further than this share from the clip's usual cycle is irregular."""
_TIMING_FRAMES = 1.5
"""Whole frames cannot time a fast beat more finely than this."""
_CREDIBLE_CYCLES = (0.5, 1.85)
"""As shares of the median. Fibrillation stays inside these, and an invented or a missed beat falls outside."""


class Keyframe(NamedTuple):
    """An event as a decoder finds it, before times are known."""

    type: EventType
    frame: int
    score: float = 1.0
    after_gap: bool = False
    """The heart was out of view between the event before and this one."""


class Beat(TypedDict):
    ed_frame: int
    es_frame: int
    next_ed_frame: int | None
    systole_ms: float | None
    cycle_ms: float | None
    regular: bool | None


class _Cycle(NamedTuple):
    """From one event to the next of its kind."""

    events: Sequence[Keyframe]
    length: float
    """In milliseconds, or in frames where the rate is unknown. Any time spent frozen is left out."""
    has_freeze: bool
    is_at_edge: bool

    @property
    def is_sure(self) -> bool:
        return not self.has_freeze and min(event.score for event in self.events) >= SURE_SCORE


def cycle_length(keyframes: Sequence[Keyframe]) -> float | None:
    """The median cycle in frames, or a rough one from half a beat."""
    frames = [keyframe.frame for keyframe in keyframes]
    if len(frames) == 2:
        return 2 * (frames[1] - frames[0])
    return median(last - first for first, last in zip(frames, frames[2:], strict=False)) if frames[2:] else None


def cycle_from_half_beat(ed: int, es: int) -> float:
    """A rough cycle in frames, from an ED and the ES that follows it or comes before it."""
    return (es - ed) / SYSTOLE_SHARE if es > ed else (ed - es) / (1 - SYSTOLE_SHARE)


class Heartbeat:
    """The beats that a clip's events make up.

    Args:
        clip: gives the frames' times.
        keyframes: sorted by frame.
        freezes: the frames that only repeat the one before, because the picture was frozen for a while.
    """

    def __init__(self, clip: ClipInfo, keyframes: Sequence[Keyframe], freezes: Sequence[range] = ()) -> None:
        self._clip, self._freezes = clip, freezes
        self._edge = round(_EDGE_SHARE * (cycle_length(keyframes) or 0))
        self._scores = {keyframe.frame: keyframe.score for keyframe in keyframes}
        triples = zip(keyframes, keyframes[1:], keyframes[2:], strict=False)
        self._cycles = {events[0].frame: self._cycle(events) for events in triples if _is_whole_cycle(*events)}
        self._trusted = _trusted_lengths(list(self._cycles.values()))
        self._usual = median(self._trusted) if self._trusted else None
        self._can_compare = sum(cycle.events[0].type == "ED" for cycle in self._cycles.values()) > 1
        self.beats = [
            self._beat(ed, es)
            for ed, es in pairwise(keyframes)
            if (ed.type, es.type) == ("ED", "ES") and not es.after_gap
        ]

    @property
    def bpm(self) -> float | None:
        if self._clip.times_s is None or not self._trusted:
            return None
        return round(60_000 / fmean(self._trusted), 1)

    @property
    def best_beat(self) -> int | None:
        """The index of the beat to measure."""
        return max(range(len(self.beats)), key=self._merit, default=None)

    def is_at_edge(self, frame: int) -> bool:
        return min(frame, self._clip.n_frames - 1 - frame) <= self._edge

    def _merit(self, index: int) -> tuple[float, ...]:
        """In order of importance: sure, regular, whole, away from the edges, and then the highest scores."""
        beat = self.beats[index]
        frames = beat["ed_frame"], beat["es_frame"]
        score = min(self._scores[frame] for frame in frames)
        # The beat after an early one contracts harder than usual.
        follows_odd_beat = index > 0 and self.beats[index - 1]["regular"] is False
        return (
            score >= SURE_SCORE,
            beat["regular"] is not False,
            beat["next_ed_frame"] is not None,
            not any(map(self.is_at_edge, frames)),
            not follows_odd_beat,
            score,
        )

    def _beat(self, ed: Keyframe, es: Keyframe) -> Beat:
        cycle = self._cycles.get(ed.frame)
        next_ed = cycle.events[-1].frame if cycle else None
        return Beat(
            ed_frame=ed.frame,
            es_frame=es.frame,
            next_ed_frame=next_ed,
            systole_ms=self._duration_ms(ed.frame, es.frame),
            cycle_ms=None if next_ed is None else self._duration_ms(ed.frame, next_ed),
            regular=self._is_regular(cycle) if cycle else None,
        )

    def _is_regular(self, cycle: _Cycle) -> bool | None:
        if not self._can_compare or self._usual is None or cycle.has_freeze:
            return None
        frame_length = 1000 / self._clip.fps if self._clip.fps else 1
        return abs(cycle.length - self._usual) <= max(_IRREGULAR_SHARE * self._usual, _TIMING_FRAMES * frame_length)

    def _cycle(self, events: Sequence[Keyframe]) -> _Cycle:
        start, end = events[0].frame, events[-1].frame
        times, frozen = self._clip.times_s, self._frozen_between(start, end)
        elapsed = end - start if times is None else 1000 * float(times[end] - times[start])
        length = elapsed * (1 - frozen / (end - start))
        return _Cycle(events, length, frozen > 0, self.is_at_edge(start) or self.is_at_edge(end))

    def _duration_ms(self, start: int, end: int) -> float | None:
        """None across a freeze, since nothing says how long the heart went on beating unseen."""
        if self._clip.times_s is None or self._frozen_between(start, end):
            return None
        return round(1000 * float(self._clip.times_s[end] - self._clip.times_s[start]), 1)

    def _frozen_between(self, start: int, end: int) -> int:
        return sum(max(min(freeze.stop - 1, end) - max(freeze.start - 1, start), 0) for freeze in self._freezes)


def _is_whole_cycle(first: Keyframe, middle: Keyframe, last: Keyframe) -> bool:
    return first.type == last.type != middle.type and not (middle.after_gap or last.after_gap)


def _trusted_lengths(cycles: list[_Cycle]) -> list[float]:
    """The lengths that the rate rests on, from the best kind of cycle that the clip has."""
    from_ed = [cycle for cycle in cycles if cycle.events[0].type == "ED"]
    from_best_to_worst = (
        [cycle for cycle in from_ed if cycle.is_sure and not cycle.is_at_edge],
        [cycle for cycle in from_ed if cycle.is_sure],
        [cycle for cycle in cycles if cycle.is_sure],
        [cycle for cycle in cycles if not cycle.has_freeze],
        from_ed or cycles,
    )
    for chosen in from_best_to_worst:
        if lengths := [cycle.length for cycle in chosen if cycle.length > 0]:
            shortest, longest = (share * median_high(lengths) for share in _CREDIBLE_CYCLES)
            return [length for length in lengths if shortest <= length <= longest]
    return []
