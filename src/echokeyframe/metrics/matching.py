"""Compares one clip's predicted events with its labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_SYSTOLE_SHARE = 0.4
_FALLBACK_CYCLE = 40.0


@dataclass(frozen=True)
class Comparison:
    """Frames are 0-based. Labels that are not `complete` judge only the stretch from their first to their last."""

    true_ed: Sequence[int]
    true_es: Sequence[int]
    predicted_ed: Sequence[int]
    predicted_es: Sequence[int]
    n_frames: int
    fps: float | None = None
    complete: bool = False
    view: str | None = None

    @property
    def has_heart(self) -> bool:
        return self.view != "none"

    @property
    def is_refused(self) -> bool:
        return not self.predicted_ed and not self.predicted_es

    @property
    def cycle(self) -> float:
        """In frames, from the labels. With one labelled beat, systole is taken to be 40 % of it."""
        gaps = [*np.diff(self.true_ed), *np.diff(self.true_es)]
        if gaps:
            return float(np.median(gaps))
        if self.true_ed and self.true_es:
            gap = self.true_es[0] - self.true_ed[0]
            return gap / _SYSTOLE_SHARE if gap > 0 else -gap / (1 - _SYSTOLE_SHARE)
        return 0.8 * self.fps if self.fps else _FALLBACK_CYCLE


class EventErrors(NamedTuple):
    """For one kind of event in one clip. Errors are signed, in frames: late is positive."""

    hits: int
    misses: int
    extras: int
    matched: list[int]
    """One to one, within half a cycle."""
    from_labels: list[tuple[int, int]]
    """Each label, and the error of its nearest prediction."""
    from_predictions: list[int]
    """Each judged prediction's error against its nearest label."""


def match_events(truth: Sequence[int], predicted: Sequence[int], tolerance: float) -> list[tuple[int, int]]:
    """Index pairs (label, prediction), one to one and closest first."""
    gaps = np.abs(np.subtract.outer(np.asarray(truth, float), np.asarray(predicted, float)))
    near = np.argwhere(gaps <= tolerance)
    pairs: dict[int, int] = {}
    taken = set()
    for label, prediction in near[np.argsort(gaps[gaps <= tolerance], kind="stable")].tolist():
        if label not in pairs and prediction not in taken:
            pairs[label] = prediction
            taken.add(prediction)
    return sorted(pairs.items())


def event_errors(clip: Comparison, kind: str) -> EventErrors:
    truth, predicted = (clip.true_ed, clip.predicted_ed) if kind == "ed" else (clip.true_es, clip.predicted_es)
    tolerance = math.ceil(clip.cycle / 10)
    labels = [*clip.true_ed, *clip.true_es]
    if not clip.has_heart:
        first, last = 0.0, math.inf
    elif clip.complete:
        # An event just beyond the clip's end may fairly be reported on its edge.
        first, last = tolerance, clip.n_frames - 1 - tolerance
    else:
        first, last = min(labels, default=math.inf), max(labels, default=-math.inf)
    hits = {index for _, index in match_events(truth, predicted, tolerance)}
    judged = [frame for index, frame in enumerate(predicted) if index in hits or first <= frame <= last]
    return EventErrors(
        hits=len(hits),
        misses=len(truth) - len(hits),
        extras=len(judged) - len(hits),
        matched=[predicted[j] - truth[i] for i, j in match_events(truth, predicted, (clip.cycle - 1e-6) / 2)],
        from_labels=[(label, min((frame - label for frame in predicted), key=abs)) for label in truth if predicted],
        from_predictions=[min((frame - label for label in truth), key=abs) for frame in judged if truth],
    )
