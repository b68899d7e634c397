"""The signs that a clip's events, or its refusal, are right, and the chance that they add up to.

`scripts/fit_confidence.py` fits the weight of each sign.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median

import numpy as np

from echokeyframe.beats import Keyframe, cycle_length
from echokeyframe.decoding.detection import Curves
from echokeyframe.decoding.heat import find_peaks, log_odds

Evidence = Mapping[str, float]

_TOLERANCE = 0.1
"""Two events within this share of a cycle are the same one."""
_SUREST_HEART = 0.999
_COARSE_CYCLE = 8
"""In frames. Below this, one frame is more than the tolerance."""
_USUAL_CYCLE = 30
"""In frames. A drifting probe or a breath gives longer ones."""
_USUAL_SYSTOLES = (0.28, 0.55)
"""As shares of a cycle."""


def beat_evidence(
    keyframes: Sequence[Keyframe], curves: Curves, other_looks: Sequence[Sequence[Keyframe]], first_heart: float
) -> Evidence:
    """Signs about events that were found in `curves`, which blend one or more looks at a clip.

    Args:
        other_looks: the events of each look alone, if there are several.
        first_heart: the chance of a heart in the first look, at the clip as it is.
    """
    count = len(curves["heart"])
    cycle = cycle_length(keyframes) or 2 * count
    scores = [keyframe.score for keyframe in keyframes]
    return {
        "heart": float(log_odds(float(curves["heart"].mean()), _SUREST_HEART)),
        "first_heart": float(log_odds(first_heart, _SUREST_HEART)),
        "shortness": 1 / math.sqrt(count),
        "mean_score": fmean(scores),
        "low_score": float(np.percentile(scores, 20)),
        "systole_misfit": _systole_misfit(keyframes, curves),
        "unused_heat": _unused_heat(keyframes, curves, cycle),
        "irregularity": _irregularity(keyframes),
        "lopsidedness": _lopsidedness(keyframes),
        "slowness": max(math.log(cycle / _USUAL_CYCLE), 0),
        "few_events": 1 / len(keyframes),
        "coarseness": min(_COARSE_CYCLE / cycle, 1),
        "disagreement": fmean([1 - agreement(keyframes, look, count) for look in other_looks] or [0]),
    }


def refusal_evidence(curves: Curves) -> Evidence:
    """Signs about a clip in whose `curves` no event was found."""
    heart = curves["heart"]
    return {
        "heart": float(log_odds(float(heart.mean()), _SUREST_HEART)),
        "most_heart": float(log_odds(float(np.percentile(heart, 90)), _SUREST_HEART)),
        "shortness": 1 / math.sqrt(len(heart)),
    }


def chance(evidence: Evidence, weights: Mapping[str, float]) -> float:
    """A logistic regression. `weights` has `bias`, and an entry for each sign that counts."""
    total = weights["bias"] + sum(weights.get(name, 0) * value for name, value in evidence.items())
    return 1 / (1 + math.exp(-total))


def agreement(first: Sequence[Keyframe], second: Sequence[Keyframe], n_frames: int) -> float:
    """The share of both lists' events that have a twin in the other. One on the clip's edge needs none."""
    tolerance = math.ceil(_TOLERANCE * (cycle_length(first) or 2 * n_frames))
    twins = lone = 0
    for some, others in ((first, second), (second, first)):
        known = {(other.type, other.frame) for other in others}
        for kind, frame, *_ in some:
            if any((kind, near) in known for near in range(frame - tolerance, frame + tolerance + 1)):
                twins += 1
            elif tolerance < frame < n_frames - 1 - tolerance or not others:
                lone += 1
    return twins / (twins + lone) if twins else 0.0


def _systole_misfit(keyframes: Sequence[Keyframe], curves: Curves) -> float:
    """How far the systole curve is from 1 between each ED and ES, and from 0 elsewhere, while a heart is in view."""
    frames = np.arange(len(curves["systole"]))
    after = [keyframes[0].type == "ES", *(keyframe.type == "ED" for keyframe in keyframes)]
    is_systole = np.array(after)[np.searchsorted([keyframe.frame for keyframe in keyframes], frames, "right")]
    weights = curves["heart"].astype(float) + 1e-6
    # An event's own frame is half in systole.
    weights[[keyframe.frame for keyframe in keyframes]] = 1e-6
    return float(np.average(np.abs(curves["systole"] - is_systole), weights=weights))


def _unused_heat(keyframes: Sequence[Keyframe], curves: Curves, cycle: float) -> float:
    """The heat of the peaks that are near no event of their kind, for each event."""
    tolerance = math.ceil(_TOLERANCE * cycle)
    used = {(kind, frame + step) for kind, frame, *_ in keyframes for step in range(-tolerance, tolerance + 1)}
    peaks = find_peaks(curves["ed"], curves["es"], sigma=tolerance / 4)
    return min(sum(peak.heat for peak in peaks if (peak.type, peak.frame) not in used) / len(keyframes), 1)


def _lopsidedness(keyframes: Sequence[Keyframe]) -> float:
    """How far the typical systole's share of its cycle lies outside the usual ones."""
    halves = {
        kind: [later.frame - earlier.frame for earlier, later in pairwise(keyframes) if earlier.type == kind]
        for kind in ("ED", "ES")
    }
    if not all(halves.values()):
        return 0.0
    systole, diastole = median(halves["ED"]), median(halves["ES"])
    share = systole / (systole + diastole)
    return max(_USUAL_SYSTOLES[0] - share, share - _USUAL_SYSTOLES[1], 0)


def _irregularity(keyframes: Sequence[Keyframe]) -> float:
    """How much the cycles differ, as a share of their length. A missed or invented beat shows here."""
    frames = np.array([keyframe.frame for keyframe in keyframes])
    cycles = frames[2:] - frames[:-2]
    return min(float(np.log(cycles).std()), 1) if len(cycles) > 1 else 0.0
