"""The compact model's passes: one look at every clip, and further ones where that leaves doubt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from echokeyframe.beats import Keyframe, cycle_length
from echokeyframe.clip import VIEWS, Frames
from echokeyframe.decoding import Curves, Detection, decode_heat
from echokeyframe.decoding.evidence import beat_evidence, chance, refusal_evidence
from echokeyframe.families.base import Passes, Settings
from echokeyframe.preprocessing import roughness
from echokeyframe.windows import merge_windows, plan_windows, resample

FRAME_CURVES = ("phase", "systole", "ed", "es", "heart")

# The bundled model's, from `scripts/fit_confidence.py`. They also serve a checkpoint whose config has none.
_BEAT_WEIGHTS = {
    "bias": -1.1,
    "heart": 0.22,
    "first_heart": 0.12,
    "shortness": -1.14,
    "mean_score": 2.3,
    "low_score": 3.99,
    "systole_misfit": -5.9,
    "unused_heat": -2.04,
    "irregularity": -3.79,
    "lopsidedness": -0.29,
    "slowness": -1.09,
    "few_events": -2.35,
    "coarseness": 0.21,
    "disagreement": -0.54,
}
_HEART_WEIGHTS = {
    "bias": -1.28,
    "heart": 0.21,
    "first_heart": 0.68,
    "shortness": -3.67,
    "mean_score": 2.6,
    "low_score": 1.18,
    "systole_misfit": 2.04,
    "unused_heat": 0.53,
    "irregularity": 0.84,
    "lopsidedness": -0.74,
    "slowness": -1.09,
    "few_events": -0.37,
    "coarseness": 1.23,
    "disagreement": -1.1,
}
_REFUSAL_WEIGHTS = {"bias": 1.37, "heart": 0.95, "most_heart": -1.99, "shortness": -0.2}

_BEYOND_DOUBT = 0.97
"""A first look with this confidence is the only one."""
_EVENTS_IN_A_BEAT = 3
_LONGEST_HALF_BEAT = 26
"""In frames."""
_SUREST_GUESS = 0.6
"""For the kinds of answer that the fitted confidence has seldom met. It is low enough to be flagged."""
_LONGEST_SHORT_LOOP = 20
"""Half a beat of a failing heart looks like a drifting probe, and in an archive a loop this short is mostly a heart."""
_LONGEST_FRAGMENT, _LONGEST_POSSIBLE_FRAGMENT = 6, 9
"""A few frames from mid-systole look like all of it. With no turn inside, so few are refused, or else doubted."""
_PIECE, _PIECE_OVERLAP = 48, 24
"""In frames: a beat or two, in which a sweeping probe does not get far."""
_HINT_OF_A_HEART = 0.15
"""About nine in ten real clips with no heart stay below this mean chance, and are spared the pieces."""
_FEWEST_PICKS = 6
"""The shortest clips of training."""
_SLOW_STRIDES = (3, 8)
"""These bring a beat of up to about 500 frames into the range that the network was trained on."""
_FEWEST_SLOW_FRAMES = 13
_SHORTEST_SLOW_CYCLE = 0.8
"""As a share of `longest_cycle`. If a slow pass finds a faster beat, the first look saw it better."""
_SUREST_SLOW_HEART = 0.9
"""Sped up, breathing looks more like a heartbeat, so a slow pass must be surer of the heart than a first look."""
_ROUGHEST_SLOW_CLIP = 0.5
_TEE_ODDS = 0.3
"""Training shows TEE about three times as often as an archive does, and its planes mimic the others."""
_APICAL = ("A4C", "A2C", "A3C")


@dataclass(kw_only=True, eq=False, repr=False)
class CompactSettings(Settings):
    model_type: ClassVar[str] = "echokeyframe-compact"

    longest_cycle: int | None = 66
    """Slower beats, in frames a cycle, are analysed again at a lower frame rate."""
    mirrored_window: int = 40
    """Clips up to this long hold little evidence and cost little, so they are averaged with their mirror image.

    Unless this is 0, so is any clip that is in doubt, and a short one is also sped up.
    """
    ed_delay: float = 0.0
    """As a share of the cycle. A model that was trained on drawn hearts marks ED a little early on real ones."""
    view_threshold: float = 0.95
    """The chance that a view needs, to be given. The apical views count together, and the likeliest is given."""
    beat_weights: dict[str, float] = field(default_factory=_BEAT_WEIGHTS.copy)
    """These turn the signs of `decoding.evidence` into the confidence of a result with beats."""
    heart_weights: dict[str, float] = field(default_factory=_HEART_WEIGHTS.copy)
    """And these, into the chance that the beats are a heart's at all."""
    heart_threshold: float = 0.75
    """With less chance than this, any clip but a short loop is refused.

    It is above a half, since the chance is fitted on clips that are mostly hearts, and an archive may not be.
    """
    lone_beat_threshold: float = 0.9
    """Any drift can pass for one beat, so for no more than that the network itself must be this sure of a heart."""
    refusal_weights: dict[str, float] = field(default_factory=_REFUSAL_WEIGHTS.copy)

    def find_events(self, frames: Frames, fps: float | None) -> Passes[Detection]:
        detection = yield from self._look(frames)
        if self.longest_cycle is not None:
            detection = yield from self._slow_looks(frames, detection, self.longest_cycle)
        may_hold_a_heart = not detection.keyframes and detection.curves["heart"].mean() > _HINT_OF_A_HEART
        if may_hold_a_heart and self.mirrored_window and len(frames) > 2 * _PIECE - _PIECE_OVERLAP:
            detection = yield from self._look_in_pieces(frames, detection)
        return detection

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        return self._judge([curves])

    def _look(self, frames: Frames) -> Passes[Detection]:
        looks = [(yield frames)]
        if len(frames) > self.mirrored_window:
            detection = self._judge(looks)
            if detection.confidence >= _BEYOND_DOUBT or not self.mirrored_window:
                return detection
        looks.append((yield frames[..., ::-1]))
        detection = self._judge(looks)
        if detection.confidence >= _BEYOND_DOUBT or len(frames) > _LONGEST_HALF_BEAT:
            return detection
        # Half of a weak beat shows better with its steps doubled.
        picks, pictures = _every_nth(frames, 2)
        return self._judge([*looks, _stretched((yield pictures), picks, len(frames))])

    def _slow_looks(self, frames: Frames, detection: Detection, longest_cycle: int) -> Passes[Detection]:
        for stride in _SLOW_STRIDES:
            is_slow = (cycle_length(detection.keyframes) or 0) > longest_cycle * stride / _SLOW_STRIDES[0]
            # A very slow beat is refused as surely as a lung is.
            is_open = not detection.keyframes or detection.confidence < _BEYOND_DOUBT
            if (is_slow or is_open) and _changes_slowly(frames, stride):
                detection = yield from self._slow_look(frames, stride, detection, longest_cycle)
        return detection

    def _slow_look(self, frames: Frames, stride: int, first: Detection, longest_cycle: int) -> Passes[Detection]:
        """A beat of many frames barely changes from one to the next, and is clearer at a lower rate."""
        picks, pictures = _every_nth(frames, stride)
        slow = yield from self._look(pictures)
        is_slow = stride * (cycle_length(slow.keyframes) or 0) > _SHORTEST_SLOW_CYCLE * longest_cycle
        # Any slow drift has two ends, so overturning a refusal takes a whole cycle.
        is_better = slow.confidence > first.confidence if first.keyframes else len(slow.keyframes) > 2
        if not (is_slow and is_better and slow.curves["heart"].mean() > _SUREST_SLOW_HEART):
            return first
        curves = _stretched(slow.curves, picks, len(frames))
        keyframes = self._keyframes(curves)
        return replace(slow, keyframes=keyframes, curves=curves) if keyframes else first

    def _look_in_pieces(self, frames: Frames, first: Detection) -> Passes[Detection]:
        """The network compares each frame with its whole window, so a probe that sweeps can mislead it."""
        plan, pieces = plan_windows(len(frames), _PIECE, _PIECE_OVERLAP), []
        for window in plan:
            pieces.append((yield frames[window]))
        curves = {name: merge_windows(plan, [piece[name] for piece in pieces], taper=True) for name in pieces[0]}
        found = self._judge([curves])
        return replace(found, confidence=min(found.confidence, _SUREST_GUESS)) if found.keyframes else first

    def _judge(self, looks: Sequence[Curves]) -> Detection:
        """The events of the looks' blended curves, and how far to trust them."""
        curves = _blend(looks)
        shown = {name: curves[name] for name in FRAME_CURVES}
        keyframes = self._keyframes(curves)
        count = len(curves["heart"])
        is_short = count <= _LONGEST_SHORT_LOOP
        is_all_edges = all(min(keyframe.frame, count - 1 - keyframe.frame) <= 1 for keyframe in keyframes)
        if is_all_edges and count <= _LONGEST_FRAGMENT:
            keyframes = []
        if not keyframes:
            evidence = refusal_evidence(curves)
            confidence = chance(evidence, self.refusal_weights)
            if is_short:
                confidence = min(confidence, _SUREST_GUESS)
            return Detection([], shown, confidence=confidence, evidence=evidence)
        alone = [self._keyframes(look) for look in looks] if len(looks) > 1 else []
        evidence = beat_evidence(keyframes, curves, alone, float(looks[0]["heart"].mean()))
        is_heart = chance(evidence, self.heart_weights)
        confidence = chance(evidence, self.beat_weights)
        is_a_drift = len(keyframes) <= _EVENTS_IN_A_BEAT and curves["heart"].mean() < self.lone_beat_threshold
        if not is_short and (is_heart < self.heart_threshold or is_a_drift):
            return Detection([], shown, confidence=1 - is_heart, evidence=evidence)
        if count <= _LONGEST_POSSIBLE_FRAGMENT:
            confidence = min(confidence, _SUREST_GUESS)
        return Detection(keyframes, shown, self._view(curves), confidence=confidence, evidence=evidence)

    def _keyframes(self, curves: Curves) -> list[Keyframe]:
        return decode_heat(curves["ed"], curves["es"], curves["systole"], curves["heart"], self.ed_delay)

    def _view(self, curves: Curves) -> str | None:
        mean = np.average(curves["view"], axis=0, weights=curves["heart"] + 1e-6)
        mean[VIEWS.index("TEE")] *= _TEE_ODDS
        # A last class, for any other plane, has no name.
        chances = dict(zip(VIEWS, (mean / mean.sum()).tolist(), strict=False))
        groups = [_APICAL, *((view,) for view in VIEWS if view not in _APICAL)]
        totals = {group: sum(chances[view] for view in group) for group in groups}
        group = max(totals, key=totals.__getitem__)
        return max(group, key=chances.__getitem__) if totals[group] >= self.view_threshold else None


def _blend(looks: Sequence[Curves]) -> Curves:
    """A look counts for more where it is surer of a heart and of systole."""
    clarity = np.array([np.abs(look["systole"] - 0.5).mean() * look["heart"].mean() for look in looks])
    shares = np.square(clarity + 1e-3) / np.square(clarity + 1e-3).sum()
    return {name: np.einsum("l,l...->...", shares, np.stack([look[name] for look in looks])) for name in looks[0]}


def _every_nth(frames: Frames, stride: int) -> tuple[NDArray[np.int_], Frames]:
    """Frames from the first to the last, each averaged with its neighbours to lessen noise, and their places."""
    last = len(frames) - 1
    picks = np.linspace(0, last, min(max(len(frames) // stride + 1, _FEWEST_PICKS), len(frames))).round().astype(int)
    before, after = frames[np.maximum(picks - 1, 0)], frames[np.minimum(picks + 1, last)]
    return picks, ((2 * frames[picks].astype(np.uint16) + before + after) // 4).astype(np.uint8)


def _stretched(curves: Curves, picks: NDArray[np.int_], n_frames: int) -> Curves:
    return {name: resample(curve, picks, n_frames) for name, curve in curves.items()}


def _changes_slowly(frames: Frames, stride: int) -> bool:
    """Whether frames `stride` apart are still alike. If not, skipping them would alias a fast beat into a slow one."""
    return len(frames) >= _FEWEST_SLOW_FRAMES * stride and roughness(frames[::stride]) < _ROUGHEST_SLOW_CLIP
