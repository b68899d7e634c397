"""The compact model's passes: one look at every clip, and a mirrored or a slower one where that is in doubt."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import numpy as np

from echokeyframe.clip import VIEWS, Frames
from echokeyframe.decoding import Curves, Detection, decode_heat, sure_view
from echokeyframe.families.base import Passes, Settings
from echokeyframe.result import cycle_length
from echokeyframe.windows import resample

FRAME_CURVES = ("phase", "systole", "ed", "es", "heart")

_DOUBTFUL_HEART = (0.3, 0.95)
"""A clip's mean heart curve between these may or may not show a heart."""
_SURE_SCORE = 0.6
_SLOW_STRIDE = 3
_SHORTEST_SLOW_CLIP = 0.6
"""As a share of `longest_cycle`. A shorter clip cannot hold both events of a slow beat."""
_SHORTEST_SLOW_CYCLE = 0.9
"""As a share of `longest_cycle`. If the slow pass finds a faster beat, the first pass saw it better."""
_SLOW_SCORE_ALLOWANCE = 0.1
"""A first pass that splits a slow beat can still score well, so the slow pass may score this much less and win."""


@dataclass(kw_only=True, eq=False, repr=False)
class CompactSettings(Settings):
    model_type: ClassVar[str] = "echokeyframe-compact"

    longest_cycle: int | None = 66
    """Slower beats, in frames a cycle, are analysed again at a third of the frame rate."""
    mirrored_window: int = 40
    """Clips up to this long hold little evidence and cost little, so they are averaged with their mirror image.

    Unless this is 0, so is any clip that may or may not show a heart.
    """
    view_threshold: float = 0.95

    def find_events(self, frames: Frames, fps: float | None) -> Passes[Detection]:
        curves = yield frames
        is_heart_in_doubt = _DOUBTFUL_HEART[0] < curves["heart"].mean() < _DOUBTFUL_HEART[1]
        if len(frames) <= self.mirrored_window or (self.mirrored_window and is_heart_in_doubt):
            curves = yield from _averaged_with_mirror(frames, curves)
        first = self.decode(curves, fps)
        slow = yield from self._slow_pass(frames, fps, first)
        return slow or first

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        keyframes = decode_heat(curves["ed"], curves["es"], curves["systole"], curves["heart"])
        shown = {name: curves[name] for name in FRAME_CURVES}
        return Detection(keyframes, shown, sure_view(curves["view"], VIEWS, self.view_threshold))

    def _slow_pass(self, frames: Frames, fps: float | None, first: Detection) -> Passes[Detection | None]:
        """A beat of many frames barely changes from one to the next, and is clearer at a lower rate."""
        longest, count = self.longest_cycle, len(frames)
        if not longest or count < _SHORTEST_SLOW_CLIP * longest:
            return None
        if (cycle_length(first.keyframes) or math.inf) <= longest and _mean_score(first) > _SURE_SCORE:
            return None
        picks = np.linspace(0, count - 1, count // _SLOW_STRIDE + 1).round().astype(int)
        curves = yield frames[picks]
        if len(picks) <= self.mirrored_window:
            curves = yield from _averaged_with_mirror(frames[picks], curves)
        slow = self.decode({name: resample(curve, picks, count) for name, curve in curves.items()}, fps)
        is_slow = (cycle_length(slow.keyframes) or 0) > _SHORTEST_SLOW_CYCLE * longest
        is_sure = _mean_score(slow) > max(_SURE_SCORE, _mean_score(first) - _SLOW_SCORE_ALLOWANCE)
        return slow if is_slow and is_sure else None


def _averaged_with_mirror(frames: Frames, curves: Curves) -> Passes[Curves]:
    mirrored = yield frames[..., ::-1]
    return {name: (curve + mirrored[name]) / 2 for name, curve in curves.items()}


def _mean_score(detection: Detection) -> float:
    return fmean([keyframe.score for keyframe in detection.keyframes] or [0])
