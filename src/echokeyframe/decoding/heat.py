"""Events from ED and ES heat curves: the alternating chain of peaks that best fits the systole curve.

Heat is a bump that the network draws at each event. Its height is the event's score.
"""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echokeyframe.beats import EventType, Keyframe, cycle_length
from echokeyframe.decoding.detection import alternate, true_runs

_FAINTEST_PEAK = 0.04
_EVEN_ODDS_HEAT = 0.25
"""A peak of this heat is as likely to be an event as not."""
_EDGE_HEAT = 0.3
"""A curve that rises to the clip's edge may peak beyond it, so it needs this much heat there."""
_SYSTOLE_WEIGHT = 8.0
"""How many frames' worth of evidence one cycle of the systole curve gives, however finely it is sampled."""
_SMOOTHING = 0.045
"""As a share of the cycle."""
_GUESSED_CYCLE = 20
_LOOK_BACK = 40
"""How many peaks may lie between two events of a chain. It keeps the search linear in the clip's length."""
_SUREST_CHANCE = 0.98
"""No one frame or peak may count for more than this."""

# Limits on the heart curve. These and the weights above were chosen on simulated validation clips and the real ones.
_HEART_LOST = 0.25
_MOST_OF_CLIP = 0.8
_HEART_IN_WHOLE = 0.6
_HEART_IN_PART = 0.85
_LEAST_MEAN_SCORE = 0.25
_FEWEST_EVENTS_IN_PART = 3


class Peak(NamedTuple):
    frame: int
    type: EventType
    heat: float


def decode_heat(ed: NDArray, es: NDArray, systole: NDArray, heart: NDArray, ed_delay: float = 0) -> list[Keyframe]:
    """All four curves hold chances between 0 and 1. Only stretches that show a beating heart give events.

    Each ED is put `ed_delay` of a cycle after the peak of its heat.
    """
    keyframes: list[Keyframe] = []
    in_view = heart > _HEART_LOST
    # A long clip of anything has moments that look like a heart, so a mere part of it must be more convincing.
    needed = _HEART_IN_WHOLE if in_view.mean() >= _MOST_OF_CLIP else _HEART_IN_PART
    for run in true_runs(in_view):
        if np.median(heart[run]) < needed:
            continue
        is_most = run.stop - run.start >= _MOST_OF_CLIP * len(heart)
        chain = _best_chain(ed[run], es[run], systole[run], ed_delay)
        has_enough = len(chain) >= (1 if is_most else _FEWEST_EVENTS_IN_PART)
        if has_enough and fmean(keyframe.score for keyframe in chain) >= _LEAST_MEAN_SCORE:
            chain[0] = chain[0]._replace(after_gap=bool(keyframes))
            keyframes += [keyframe._replace(frame=keyframe.frame + run.start) for keyframe in chain]
    return alternate(keyframes)


def _best_chain(ed: NDArray, es: NDArray, systole: NDArray, ed_delay: float) -> list[Keyframe]:
    """The events of a stretch, if it shows a heart. A first pass finds its pace, which sets the second's smoothing."""
    rough = _chain_through(find_peaks(ed, es, sigma=0), systole, _GUESSED_CYCLE)
    cycle = cycle_length(rough) or 2 * len(systole)
    frames = np.arange(len(ed))
    delayed = np.interp(frames - ed_delay * cycle, frames, ed)
    return _chain_through(find_peaks(delayed, es, _SMOOTHING * cycle), systole, cycle)


def find_peaks(ed: NDArray, es: NDArray, sigma: float) -> list[Peak]:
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
            peaks.append(Peak(frame, kind, float(heat[max(frame - int(sigma), 0) : frame + int(sigma) + 1].max())))
    return sorted(peaks)


def log_odds(chance: NDArray | float, surest: float = _SUREST_CHANCE) -> NDArray:
    chance = np.clip(chance, 1 - surest, surest)
    return np.log(chance / (1 - chance))


def _chain_through(peaks: list[Peak], systole: NDArray, cycle: float) -> list[Keyframe]:
    """The alternating chain of peaks that earns the most, by dynamic programming.

    A chain earns each peak's log odds, and the log odds of systole in every frame that it puts between an ED and the
    next ES. Nothing rewards a steady rate, so pauses and ectopic beats cost nothing.
    """
    # 1. What each frame earns if it is called systole. An event on the clip's edge has no far side to show, so its
    # heat alone decides.
    per_frame = log_odds(systole) * min(_SYSTOLE_WEIGHT / cycle, 1)
    per_frame[[0, -1]] = 0
    up_to = (np.cumsum(per_frame) - per_frame / 2).tolist()
    whole_clip = float(per_frame.sum())

    # 2. A systole earns up_to[its ES] - up_to[its ED], so each peak can be paid its own half of that.
    odds = (log_odds(np.array([peak.heat for peak in peaks])) - log_odds(_EVEN_ODDS_HEAT)).tolist()
    pay = [
        own + (up_to[peak.frame] if peak.type == "ES" else -up_to[peak.frame])
        for own, peak in zip(odds, peaks, strict=True)
    ]

    # 3. The best chain that ends on each peak either starts there, or goes on from an earlier peak of the other kind.
    earned: list[float] = []
    previous: list[int | None] = []
    for index, peak in enumerate(peaks):
        ways_in: dict[int | None, float] = {None: 0.0}
        for earlier in range(max(index - _LOOK_BACK, 0), index):
            if peaks[earlier].type != peak.type and peaks[earlier].frame < peak.frame:
                ways_in[earlier] = earned[earlier]
        way_in = max(ways_in, key=ways_in.__getitem__)
        previous.append(way_in)
        earned.append(ways_in[way_in] + pay[index])

    # 4. A chain that ends on ED is in systole to the end of the clip. To count, it must beat having no event at all.
    totals = [total + whole_clip if peak.type == "ED" else total for total, peak in zip(earned, peaks, strict=True)]
    if not totals or max(totals) <= max(whole_clip, 0):
        return []

    # 5. Walk back from the best ending.
    chain = []
    at: int | None = int(np.argmax(totals))
    while at is not None:
        chain.append(Keyframe(peaks[at].type, peaks[at].frame, peaks[at].heat))
        at = previous[at]
    return chain[::-1]
