"""Decides when to look at a feed, and which events are settled.

Every few frames the network glances at the last two beats. The whole flow has to agree before the first event of a run
of beats is given, and it judges what is left when the feed ends.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from echokeyframe.beats import Keyframe, cycle_length
from echokeyframe.clip import Box, Clip, ClipInfo, Frames
from echokeyframe.decoding import Detection
from echokeyframe.doubts import heed_gate
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.flow import Detector
from echokeyframe.io import FrameReader
from echokeyframe.live.glances import Glancer
from echokeyframe.loading import ReadOptions
from echokeyframe.preprocessing import MIN_PICTURES, find_cuts
from echokeyframe.preprocessing.framing import checked_crop
from echokeyframe.result import Event, build_result

# All in frames.
_KEPT = 256
_FIRST_LOOK = 20
"""Fewer show too little motion to find the sector by."""
_HOP = 10
"""Between looks. With the look-ahead, it sets the delay."""
_SHORTEST_HOP, _LONGEST_HOP = 6, 20
"""In a steady rhythm the next look is timed for the next event, within these limits."""
_RHYTHM_SLACK = 3
_LOOK_AHEAD, _DOUBTFUL_LOOK_AHEAD = 3, 10
"""How far the feed must have gone past an event with a sure score, and past any other."""
_REFRAME_EVERY, _FRAMING_SPAN = 60, 80
_CUT_SPAN = _LONGEST_HOP + 12
"""Since the last look, and enough before it to say how fast the scene moves."""
_PATIENCE = 96
"""With this many frames and a whole cycle to go on, a run of beats may start even if the flow is unsure of it."""
_SHORTEST_SPAN, _LONGEST_SPAN = 32, 48
"""In pictures that the network sees."""

_SURE_SCORE = 0.5
_SURE_START = 0.6
"""The confidence with which a run of beats may start early."""
_CYCLES_IN_VIEW = 2
_PICTURES_A_CYCLE = 22
"""A slower beat is thinned to about this, which is as accurate and costs less."""
_SEARCH_STRIDES = (1, 1, 3)
"""Until a rhythm is found, looks take these in turn, in case the beat is too slow to see at the full rate."""


class LiveFeed:
    """Takes a feed's frames one at a time, and gives each ED and ES once, a few frames after it.

    Memory and the time for a frame do not grow with the feed. One thread at a time may use it.

    Args:
        detector: the model.
        fps: the rate at which frames are pushed. Without it, events have no times.
        crop: (left, top, right, bottom) in the frames' pixels, in place of the sector that is found.

    Raises:
        EchoKeyframeError: `fps` is not positive.
    """

    _latest: Clip

    def __init__(self, detector: Detector, fps: float | None = None, crop: Sequence[int] | None = None) -> None:
        self._detector, self._options, self._reader = detector, ReadOptions(fps, crop), FrameReader(crop)
        self._count, self._is_closed = 0, False
        self._given: deque[Keyframe] = deque(maxlen=3)
        self._start_again()

    def push(self, frame: Any) -> list[Event]:
        """Take the next frame. It is copied, so its buffer can be used again.

        Args:
            frame: a PIL image, or an (H, W) or (H, W, 3) array or tensor.

        Returns:
            The events that this frame has settled, as in a result's `events`. Often there are none.

        Raises:
            EchoKeyframeError: the feed is closed, or this is not a picture. The frame is then not counted.
        """
        if self._is_closed:
            raise EchoKeyframeError("This feed is closed. Start another with live().")
        latest, events = self._reader.read(frame), []
        if self._options.crop is not None:
            checked_crop(self._options.crop, latest)
        if self._frames and latest.source_size != self._latest.source_size:
            # A capture card has changed its mode.
            events = self._end_scene()
        self._latest = latest
        self._add(latest.frames[0].copy())
        if self._count >= self._next_look:
            events += self._end_scene_at_cut()
        if self._count >= self._next_look:
            events += self._look()
        return events

    def close(self) -> list[Event]:
        """End the feed, and return the events that were still waiting. Closing it again returns none."""
        events = self._end_scene(is_last=True)
        self._is_closed = True
        return events

    def _start_again(self) -> None:
        self._frames: deque[Frames] = deque(maxlen=_KEPT)
        self._glancers = [Glancer(each, _KEPT) for each in (self._detector, self._detector.gate) if each]
        self._next_look = self._next_framing = self._next_confirmation = self._count + _FIRST_LOOK
        self._cycle: float | None = None
        self._is_beating = False
        self._searches = 0

    def _add(self, frame: Frames) -> None:
        self._frames.append(frame)
        self._count += 1
        for glancer in self._glancers:
            glancer.add(frame)

    def _end_scene_at_cut(self) -> list[Event]:
        """A look across a cut would take it for a beat, and the new scene needs its own framing."""
        recent = self._recent(_CUT_SPAN).frames
        cuts = find_cuts(recent)
        if not cuts:
            return []
        later = recent[cuts[-1] :]
        for _ in later:
            self._frames.pop()
        self._count -= len(later)
        events = self._end_scene()
        for frame in later:
            self._add(frame)
        return events

    def _look(self) -> list[Event]:
        self._reframe_if_due()
        span, stride = self._plan_look()
        own, *gate = (glancer.glance(span, stride, self._options.fps) for glancer in self._glancers)
        found = self._in_feed_frames((heed_gate(own, *gate) if gate else own).keyframes, span)
        self._cycle = cycle_length(found) or (self._cycle if found else None)
        self._is_beating &= bool(found)
        settled, after_gap = list(takewhile(self._is_settled, found)), not self._is_beating
        if settled and not self._is_beating:
            settled = list(takewhile(self._is_settled, self._confirmed(span)))
            self._is_beating = bool(settled)
        events = self._give(settled, after_gap)
        self._next_look = self._count + self._frames_to_next_look()
        return events

    def _confirmed(self, span: int) -> list[Keyframe]:
        """A glance is easily fooled by other moving things, so the whole flow says whether a heart has come."""
        if self._count < self._next_confirmation:
            return []
        span = min(max(span, _PATIENCE), len(self._frames))
        detection = self._judge(span)
        if _is_convincing(detection, span):
            return detection.keyframes
        # The flow costs several glances, and a few more frames will not change its mind.
        self._next_confirmation = self._count + span // 2
        return []

    def _reframe_if_due(self) -> None:
        if self._count < self._next_framing:
            return
        # The first framings rest on less than a beat, so they are soon replaced.
        may_hold, recent = len(self._frames) > _REFRAME_EVERY, self._recent(_FRAMING_SPAN)
        for glancer in self._glancers:
            glancer.reframe(recent, self._frames, self._options.crop, may_hold)
        self._next_framing = self._count + min(len(self._frames), _REFRAME_EVERY)

    def _plan_look(self) -> tuple[int, int]:
        """How many frames to look back over, and the stride."""
        if self._cycle:
            stride = max(round(self._cycle / _PICTURES_A_CYCLE), 1)
            pictures = int(np.clip(_CYCLES_IN_VIEW * self._cycle / stride, _SHORTEST_SPAN, _LONGEST_SPAN))
        else:
            self._searches += 1
            stride, pictures = _SEARCH_STRIDES[self._searches % len(_SEARCH_STRIDES)], _LONGEST_SPAN
            stride = min(stride, max(len(self._frames) // _SHORTEST_SPAN, 1))
        return min(pictures * stride, len(self._frames)), stride

    def _frames_to_next_look(self) -> int:
        if not self._is_beating or len(self._given) < 3:
            return _HOP
        first, second, last = (keyframe.frame for keyframe in self._given)
        if last - first <= 2 * _HOP:
            return _HOP
        due = second + (last - first) + _LOOK_AHEAD + _RHYTHM_SLACK
        return int(np.clip(due - self._count, _SHORTEST_HOP, _LONGEST_HOP))

    def _is_settled(self, keyframe: Keyframe) -> bool:
        needed = _LOOK_AHEAD if keyframe.score >= _SURE_SCORE else _DOUBTFUL_LOOK_AHEAD
        return self._count - 1 - keyframe.frame >= needed

    def _end_scene(self, is_last: bool = False) -> list[Event]:
        span, events = len(self._frames), []
        if self._is_beating:
            unjudged = self._count - self._given[-1].frame
            span = min(span, max(round(_CYCLES_IN_VIEW * (self._cycle or 0)), unjudged + _SHORTEST_SPAN))
        if span >= MIN_PICTURES:
            detection = self._judge(span)
            # A feed of one short scene is a clip, and gets a clip's answer.
            if self._is_beating or (span == self._count and is_last) or _is_convincing(detection, span):
                events = self._give(detection.keyframes, not self._is_beating, is_last)
        self._start_again()
        return events

    def _judge(self, span: int) -> Detection:
        """The whole flow's detection in the last `span` frames."""
        (detection,) = self._detector.find([self._detector.load(self._recent(span), self._options)])
        return replace(detection, keyframes=self._in_feed_frames(detection.keyframes, span))

    def _recent(self, span: int) -> Clip:
        return replace(self._latest, frames=np.stack(list(self._frames)[-span:]))

    def _in_feed_frames(self, keyframes: Sequence[Keyframe], span: int) -> list[Keyframe]:
        return [keyframe._replace(frame=keyframe.frame + self._count - span) for keyframe in keyframes]

    def _give(self, keyframes: Sequence[Keyframe], after_gap: bool, is_last: bool = False) -> list[Event]:
        """Those that carry on the alternating chain. The rest were given by an earlier look."""
        before = list(self._given)
        new: list[Keyframe] = []
        for keyframe in keyframes:
            last = self._given[-1] if self._given else None
            if last is None or (keyframe.frame > last.frame and keyframe.type != last.type):
                follows_gap = last is not None and (keyframe.after_gap or (after_gap and not new))
                new.append(keyframe._replace(after_gap=follows_gap))
                self._given.append(new[-1])
        return self._as_events(new, before, is_last) if new else []

    def _as_events(self, new: Sequence[Keyframe], before: Sequence[Keyframe], is_last: bool) -> list[Event]:
        """The kept frames are taken as a clip, whose edges count only where they are the feed's."""
        span, fps = len(self._frames), self._options.fps
        start = self._count - span
        times = None if fps is None else np.arange(start, self._count) / fps
        clip = ClipInfo(n_frames=span, source_size=self._latest.source_size, times_s=times)
        chain = [key._replace(frame=key.frame - start) for key in (*before, *new) if key.frame >= start]
        events = build_result(clip, chain, Box(0, 0, *clip.source_size))["events"][-len(new) :]
        for event in events:
            event["at_edge"] &= is_last if event["frame"] > span / 2 else start == 0
            event["frame"] += start
        return events


def _is_convincing(detection: Detection, span: int) -> bool:
    has_whole_cycle = len(detection.keyframes) >= 3
    return bool(detection.keyframes) and (
        detection.confidence >= _SURE_START or (span >= _PATIENCE and has_whole_cycle)
    )
