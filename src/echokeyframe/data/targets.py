"""Per-frame training targets from ED and ES labels."""

import numpy as np
from numpy.typing import NDArray

_MARGIN = 1.5
"""Frames beyond a lone beat's labels that still count as labelled, so that a model sees the curve turn."""
_LONGEST_DIASTOLE = 4.0
"""In systoles. In a partly labelled clip, a longer gap must hide a beat that was not labelled."""
_UNKNOWN_HALF_CYCLE = 15.0


def frame_targets(ed: NDArray, es: NDArray, frames: NDArray, complete: bool) -> dict[str, NDArray[np.float32]]:
    """Targets for `frames`, which may be spaced unevenly. Distances and cycles are in the units of the labels.

    phase: 1 at ED and 0 at ES, linear between them.
    systole: the share of the frame that lies between ED and ES.
    ed_distance, es_distance: to the nearest such event.
    cycle: the clip's median cycle.
    mask: 1 where the labels say what the frame is.
    """
    times = np.concatenate([ed, es])
    if not len(times):
        unknown = np.zeros(len(frames), np.float32)
        return dict.fromkeys(("phase", "systole", "ed_distance", "es_distance", "mask"), unknown) | {
            "cycle": unknown + 1
        }
    order = np.argsort(times)
    times, is_ed = times[order], order < len(ed)
    gaps, is_systole, is_diastole = np.diff(times), is_ed[:-1] & ~is_ed[1:], ~is_ed[:-1] & is_ed[1:]
    systole = np.median(gaps[is_systole]) if is_systole.any() else None
    if systole is not None and not complete:
        is_diastole &= gaps <= _LONGEST_DIASTOLE * systole
    diastole = np.median(gaps[is_diastole]) if is_diastole.any() else 1.4 * (systole or _UNKNOWN_HALF_CYCLE)
    systole = systole or diastole / 1.4

    # An event of the other kind is assumed beyond each end, a usual half-cycle away or off the clip if that is further.
    before = times[0] - (diastole if is_ed[0] else systole)
    after = times[-1] + (systole if is_ed[-1] else diastole)
    if complete:
        before, after = min(before, frames.min() - 2), max(after, frames.max() + 2)
    all_times, all_ed = np.array([before, *times, after]), np.array([not is_ed[0], *is_ed, not is_ed[-1]])
    known = np.array([complete, complete, *(is_systole | is_diastole), complete, complete])
    distances = np.abs(frames[:, None] - all_times)
    stretch = np.searchsorted(all_times, frames[:, None] + [-0.375, -0.125, 0.125, 0.375], "right")
    targets = {
        "phase": np.interp(frames, all_times, all_ed),
        "systole": np.array([not all_ed[0], *all_ed])[stretch].mean(1),
        "ed_distance": distances[:, all_ed].min(1),
        "es_distance": distances[:, ~all_ed].min(1),
        "cycle": np.full(len(frames), systole + diastole),
        "mask": known[stretch[:, 1]] | (distances[:, 1:-1].min(1) <= _MARGIN),
    }
    return {name: values.astype(np.float32) for name, values in targets.items()}
