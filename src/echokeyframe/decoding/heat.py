"""Events from ED and ES heat curves: the alternating chain of peaks that best fits the systole curve."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echokeyframe.decoding.detection import alternate, true_runs
from echokeyframe.result import EventType, Keyframe, cycle_length

_FAINTEST_PEAK = 0.04
_EVEN_ODDS_HEAT = 0.3
_EDGE_HEAT = 0.3
_SYSTOLE_WEIGHT = 8.0
"""How many frames' worth of evidence one cycle of the systole curve gives, however finely it is sampled."""
_SMOOTHING = 0.045
"""As a share of the cycle."""
_LOOK_BACK = 40


class _Peak(NamedTuple):
    frame: int
    type: EventType
    heat: float


def decode_heat(ed: NDArray, es: NDArray, systole: NDArray, heart: NDArray) -> list[Keyframe]:
    """All four curves hold chances between 0 and 1. Only stretches that show a beating heart give events."""
    keyframes: list[Keyframe] = []
    for run in _heart_runs(heart):
        rough = _best_chain(_peaks(ed[run], es[run], 0), systole[run], cycle=20)
        cycle = cycle_length(rough) or 2 * len(systole[run])
        chain = _best_chain(_peaks(ed[run], es[run], _SMOOTHING * cycle), systole[run], cycle)
        if len(chain) > 1 or run == slice(0, len(heart)):
            first = len(keyframes)
            keyframes += [
                k._replace(frame=k.frame + run.start, score=k.score * float(heart[k.frame + run.start])) for k in chain
            ]
            if first:
                keyframes[first] = keyframes[first]._replace(after_gap=True)
    return alternate(keyframes)


def _heart_runs(heart: NDArray) -> list[slice]:
    """Stretches where a heart is likely, kept only if much of the stretch is convincing."""
    return [run for run in true_runs(heart > 0.35) if np.percentile(heart[run], 60) > 0.6]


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
    """A chain earns each peak's log odds, and the log odds of systole over the frames that it calls systole."""
    evidence = _log_odds(systole) * min(_SYSTOLE_WEIGHT / cycle, 1)
    before, total = (np.cumsum(evidence) - evidence / 2).tolist(), float(evidence.sum())
    odds = (_log_odds(np.array([peak.heat for peak in peaks])) - _log_odds(_EVEN_ODDS_HEAT)).tolist()
    scores: list[float] = []
    links: list[int | None] = []
    for index, peak in enumerate(peaks):
        earlier = [
            i
            for i in range(max(index - _LOOK_BACK, 0), index)
            if peaks[i].type != peak.type and peaks[i].frame < peak.frame
        ]
        link = max(earlier, key=scores.__getitem__, default=None)
        # Scores are kept less the running evidence while in systole, so that they can be compared at any frame.
        inherited = 0.0 if link is None else scores[link]
        links.append(link if inherited > 0 else None)
        scores.append(max(inherited, 0) + odds[index] + before[peak.frame] * (1 if peak.type == "ES" else -1))
    finals = [score + total * (peak.type == "ED") for score, peak in zip(scores, peaks, strict=True)]
    if not finals or max(finals) <= max(total, 0):
        return []
    chain = []
    at: int | None = int(np.argmax(finals))
    while at is not None:
        chain.append(Keyframe(peaks[at].type, peaks[at].frame, peaks[at].heat))
        at = links[at]
    return chain[::-1]
