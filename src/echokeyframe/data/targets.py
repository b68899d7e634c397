"""Per-frame training targets from ED and ES labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Targets = dict[str, NDArray]

_MARGIN = 1.5
"""Frames beyond a lone beat's labels that still count as labelled, so that a model sees the curve turn."""
_LONGEST_DIASTOLE = 4.0
"""In systoles. In a partly labelled clip, a longer gap must hide a beat that was not labelled."""
_LONGEST_SYSTOLE = 2.5
"""The same limit, in the clip's shortest systoles."""
_USUAL_DIASTOLE = 1.4
"""In systoles, for a clip that shows only one of the two."""
_USUAL_SYSTOLE = 15.0
"""In frames, for a clip with a single label: 300 ms at 50 fps."""
_OFF_THE_CLIP = 2.0
"""Frames beyond its end at which an event that a complete clip does not show may stand."""
_MOMENTS_IN_A_FRAME = np.array([-0.375, -0.125, 0.125, 0.375])
"""Where a frame is sampled, to find the share of it that lies in systole."""


class _Events(NamedTuple):
    """ED and ES together, in order of time."""

    times: NDArray[np.float64]
    is_ed: NDArray[np.bool_]


class _Rhythm(NamedTuple):
    systole: float
    diastole: float
    is_half_beat: NDArray[np.bool_]
    """For each gap between events, whether it is one whole systole or diastole."""


def frame_targets(ed: NDArray, es: NDArray, frames: NDArray, complete: bool) -> Targets:
    """Targets for `frames`, which may be spaced unevenly. Distances and cycles are in the units of the labels.

    Returns:
        phase: 1 at ED and 0 at ES, linear between them.
        systole: the share of the frame that lies between ED and ES.
        ed_distance, es_distance: to the nearest such event.
        cycle: the clip's median cycle.
        mask: 1 where the labels say what the frame is.
    """
    if not len(ed) and not len(es):
        nothing = np.zeros(len(frames), np.float32)
        names = ("phase", "systole", "ed_distance", "es_distance", "mask")
        return dict.fromkeys(names, nothing) | {"cycle": np.ones_like(nothing)}

    labelled = _in_order(ed, es)
    rhythm = _measure_rhythm(labelled, complete)
    events = _with_outer_events(labelled, rhythm, frames, complete)
    targets = {
        "phase": np.interp(frames, events.times, events.is_ed),
        "systole": _share_in_systole(frames, events),
        "ed_distance": _distance_to_nearest(frames, events.times[events.is_ed]),
        "es_distance": _distance_to_nearest(frames, events.times[~events.is_ed]),
        "cycle": np.full(len(frames), rhythm.systole + rhythm.diastole),
        "mask": _is_labelled(frames, labelled, rhythm, complete),
    }
    return {name: values.astype(np.float32) for name, values in targets.items()}


def _in_order(ed: NDArray, es: NDArray) -> _Events:
    times = np.concatenate([ed, es])
    order = np.argsort(times)
    return _Events(times[order], order < len(ed))


def _measure_rhythm(events: _Events, complete: bool) -> _Rhythm:
    gaps = np.diff(events.times)
    from_ed, to_ed = events.is_ed[:-1], events.is_ed[1:]
    is_systole, is_diastole = from_ed & ~to_ed, ~from_ed & to_ed
    systole: float
    if is_systole.any():
        if not complete:
            is_systole &= gaps <= _LONGEST_SYSTOLE * gaps[is_systole].min()
        systole = np.median(gaps[is_systole])
    elif is_diastole.any():
        systole = np.median(gaps[is_diastole]) / _USUAL_DIASTOLE
    elif len(gaps):
        # The labels are all of one kind, so each gap is a whole cycle.
        systole = np.median(gaps) / (1 + _USUAL_DIASTOLE)
    else:
        systole = _USUAL_SYSTOLE
    if not complete:
        is_diastole &= gaps <= _LONGEST_DIASTOLE * systole
    diastole = np.median(gaps[is_diastole]) if is_diastole.any() else _USUAL_DIASTOLE * systole
    return _Rhythm(float(systole), float(diastole), is_systole | is_diastole)


def _with_outer_events(events: _Events, rhythm: _Rhythm, frames: NDArray, complete: bool) -> _Events:
    """Assume an event of the other kind half a beat beyond each end, so that the curves turn at the outer labels."""
    first_is_ed, last_is_ed = events.is_ed[[0, -1]]
    before = events.times[0] - (rhythm.diastole if first_is_ed else rhythm.systole)
    after = events.times[-1] + (rhythm.systole if last_is_ed else rhythm.diastole)
    if complete:
        before = min(before, frames.min() - _OFF_THE_CLIP)
        after = max(after, frames.max() + _OFF_THE_CLIP)
    return _Events(np.array([before, *events.times, after]), np.array([not first_is_ed, *events.is_ed, not last_is_ed]))


def _share_in_systole(frames: NDArray, events: _Events) -> NDArray:
    events_passed = np.searchsorted(events.times, frames[:, None] + _MOMENTS_IN_A_FRAME, "right")
    # Systole follows an ED. Before the first event, it is what leads up to an ES.
    is_systole_after = np.array([not events.is_ed[0], *events.is_ed])
    return is_systole_after[events_passed].mean(1)


def _is_labelled(frames: NDArray, events: _Events, rhythm: _Rhythm, complete: bool) -> NDArray[np.bool_]:
    # Beyond the outer labels, only a complete clip says that there is no other event.
    is_known_after = np.array([complete, *rhythm.is_half_beat, complete])
    events_passed = np.searchsorted(events.times, frames)
    return is_known_after[events_passed] | (_distance_to_nearest(frames, events.times) <= _MARGIN)


def _distance_to_nearest(frames: NDArray, times: NDArray) -> NDArray:
    return np.abs(frames[:, None] - times).min(1)
