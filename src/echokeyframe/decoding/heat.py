"""Events from ED and ES heat curves: the alternating chain of peaks that best fits the systole curve."""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echokeyframe.decoding.detection import alternate, true_runs
from echokeyframe.result import EventType, Keyframe, cycle_length

_FAINTEST_PEAK = 0.04
_EVEN_ODDS_HEAT = 0.25
_EDGE_HEAT = 0.3
_SYSTOLE_WEIGHT = 8.0
"""How many frames' worth of evidence one cycle of the systole curve gives, however finely it is sampled."""
_SMOOTHING = 0.045
"""As a share of the cycle."""
_LOOK_BACK = 40

# Limits on the heart curve. These and the weights above were chosen on simulated validation clips and the real ones.
_HEART_LOST = 0.25
_MOST_OF_CLIP = 0.8
_HEART_IN_WHOLE = 0.6
_HEART_IN_PART = 0.85
_LEAST_MEAN_SCORE = 0.25


class _Peak(NamedTuple):
    frame: int
    type: EventType
    heat: float


def decode_heat(ed: NDArray, es: NDArray, systole: NDArray, heart: NDArray) -> list[Keyframe]:
    """All four curves hold chances between 0 and 1. Only stretches that show a beating heart give events."""
    keyframes: list[Keyframe] = []
    in_view = heart > _HEART_LOST
    # A long clip of anything has moments that look like a heart, so a mere part of it must be more convincing.
    needed = _HEART_IN_WHOLE if in_view.mean() >= _MOST_OF_CLIP else _HEART_IN_PART
    for run in true_runs(in_view):
        if np.median(heart[run]) < needed:
            continue
        is_most = run.stop - run.start >= _MOST_OF_CLIP * len(heart)
        chain = _decode_stretch(ed[run], es[run], systole[run])
        if len(chain) >= (1 if is_most else 3) and fmean(keyframe.score for keyframe in chain) >= _LEAST_MEAN_SCORE:
            chain[0] = chain[0]._replace(after_gap=bool(keyframes))
            keyframes += [keyframe._replace(frame=keyframe.frame + run.start) for keyframe in chain]
    return alternate(keyframes)


def _decode_stretch(ed: NDArray, es: NDArray, systole: NDArray) -> list[Keyframe]:
    """A first pass finds the clip's own pace, which sets the smoothing and the weights of the second."""
    cycle = cycle_length(_best_chain(_peaks(ed, es, 0), systole, cycle=20)) or 2 * len(systole)
    return _best_chain(_peaks(ed, es, _SMOOTHING * cycle), systole, cycle)


def _peaks(ed: NDArray, es: NDArray, sigma: float) -> list[_Peak]:
    """Smoothing puts an event in the middle of a broad or split peak. Its heat stays that of the highest point near."""
    reach = int(2.5 * sigma)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 0.1)) ** 2)
    curves: dict[EventType, NDArray] = {"ED": ed, "ES": es}
    peaks = []
    for kind, heat in curves.items():
        smooth = np.pad(np.convolve(np.pad(heat, reach, "edge"), kernel, "valid"), 1)
        is_peak = (smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] >= smooth[2:]) & (heat > _FAINTEST_PEAK)
        is_peak[[0, -1]] &= heat[[0, -1]] > _EDGE_HEAT
        for frame in np.flatnonzero(is_peak).tolist():
            peaks.append(_Peak(frame, kind, float(heat[max(frame - int(sigma), 0) : frame + int(sigma) + 1].max())))
    return sorted(peaks)


def _log_odds(chance: NDArray | float) -> NDArray:
    chance = np.clip(chance, 0.02, 0.98)
    return np.log(chance / (1 - chance))


def _best_chain(peaks: list[_Peak], systole: NDArray, cycle: float) -> list[Keyframe]:
    """A chain earns each peak's log odds, and the log odds of systole over the frames that it calls systole.

    Nothing rewards a steady rate, so pauses and ectopic beats cost nothing.
    """
    evidence = _log_odds(systole) * min(_SYSTOLE_WEIGHT / cycle, 1)
    # An event on the clip's edge has no far side to show, so its heat alone decides.
    evidence[[0, -1]] = 0
    before, total = (np.cumsum(evidence) - evidence / 2).tolist(), float(evidence.sum())
    odds = (_log_odds(np.array([peak.heat for peak in peaks])) - _log_odds(_EVEN_ODDS_HEAT)).tolist()
    # While in systole a score is kept less the running evidence, so that scores can be compared at any frame.
    scores: list[float] = []
    links: list[int | None] = []
    for index, peak in enumerate(peaks):
        ways_in: dict[int | None, float] = {None: 0.0}
        for link in range(max(index - _LOOK_BACK, 0), index):
            if peaks[link].type != peak.type and peaks[link].frame < peak.frame:
                ways_in[link] = scores[link]
        links.append(max(ways_in, key=ways_in.__getitem__))
        scores.append(ways_in[links[-1]] + odds[index] + before[peak.frame] * (1 if peak.type == "ES" else -1))
    finals = [score + total * (peak.type == "ED") for score, peak in zip(scores, peaks, strict=True)]
    if not finals or max(finals) <= max(total, 0):
        return []
    chain = []
    at: int | None = int(np.argmax(finals))
    while at is not None:
        chain.append(Keyframe(peaks[at].type, peaks[at].frame, peaks[at].heat))
        at = links[at]
    return chain[::-1]
