"""Compares one clip's predicted events with its labels."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from echokeyframe.beats import USUAL_CYCLE_S, cycle_from_half_beat

KINDS = ("ed", "es")

_USUAL_CYCLE_FRAMES = 40.0
"""For a clip with a single label and no known rate: 0.8 s at 50 fps."""
_TOLERANCE_PARTS = 10
"""An event is found if it is within a tenth of the cycle, rounded up."""


class EventErrors(NamedTuple):
    """For one kind of event in one clip. Errors are signed, in frames: late is positive."""

    hits: int
    misses: int
    extras: int
    pairs: list[tuple[int, int]]
    """Each (label, prediction), matched one to one within half a cycle."""
    from_labels: list[tuple[int, int]]
    """Each label, and its nearest prediction."""
    from_predictions: list[tuple[int, int]]
    """The nearest label of each judged prediction, and that prediction."""


@dataclass(frozen=True)
class Comparison:
    """One clip's labels and predictions. Frames are 0-based.

    Labels that are not `complete` judge only the stretch from their first to their last, and only the kinds of event
    that they have.
    """

    true_ed: Sequence[int]
    true_es: Sequence[int]
    predicted_ed: Sequence[int]
    predicted_es: Sequence[int]
    n_frames: int
    fps: float | None = None
    complete: bool = False
    view: str | None = None
    known_cycle: float | None = None
    """The cycle in frames, where more is known of it than these labels show."""
    pairing_cycle: float | None = None
    """Pairs are matched within half of this. By default it is the clip's own cycle."""
    judged: tuple[int, int] | None = None
    """The first and last frame that the labels can judge, where that is known."""

    @property
    def has_heart(self) -> bool:
        return self.view != "none"

    @property
    def is_refused(self) -> bool:
        return not len(self.predicted_ed) and not len(self.predicted_es)

    @cached_property
    def cycle(self) -> float:
        """In frames, from the labels. With one labelled beat, systole is taken to be 40 % of it."""
        if self.known_cycle:
            return self.known_cycle
        if cycles := self.labelled_cycles:
            return float(median(cycles))
        if len(self.true_ed) and len(self.true_es):
            return cycle_from_half_beat(self.true_ed[0], self.true_es[0])
        return USUAL_CYCLE_S * self.fps if self.fps else _USUAL_CYCLE_FRAMES

    @property
    def labelled_cycles(self) -> list[int]:
        """The frames from each ED to the next, and from each ES to the next."""
        return [last - first for frames in (self.true_ed, self.true_es) for first, last in pairwise(sorted(frames))]

    @cached_property
    def errors(self) -> dict[str, EventErrors]:
        """By kind: `ed` and `es`."""
        return {
            "ed": self._errors(sorted(self.true_ed), sorted(self.predicted_ed)),
            "es": self._errors(sorted(self.true_es), sorted(self.predicted_es)),
        }

    def _errors(self, truth: list[int], predicted: list[int]) -> EventErrors:
        tolerance = math.ceil(self.cycle / _TOLERANCE_PARTS)
        under_half_a_cycle = math.nextafter((self.pairing_cycle or self.cycle) / 2, 0)
        first, last = self._judged_stretch(truth, tolerance)
        hits = {index for _, index in match_events(truth, predicted, tolerance)}
        judged = [frame for index, frame in enumerate(predicted) if index in hits or first <= frame <= last]
        return EventErrors(
            hits=len(hits),
            misses=len(truth) - len(hits),
            extras=len(judged) - len(hits),
            pairs=[(truth[i], predicted[j]) for i, j in match_events(truth, predicted, under_half_a_cycle)],
            from_labels=[(label, _nearest(predicted, label)) for label in truth] if predicted else [],
            from_predictions=[(_nearest(truth, frame), frame) for frame in judged] if truth else [],
        )

    def _judged_stretch(self, truth: list[int], tolerance: int) -> tuple[float, float]:
        """Where a prediction with no label near it counts as false."""
        if not self.has_heart:
            return 0, math.inf
        if self.complete:
            # An event just beyond the clip's end may fairly be reported on its edge.
            return tolerance, self.n_frames - 1 - tolerance
        if not truth:
            return math.inf, -math.inf
        labels = [*self.true_ed, *self.true_es]
        return self.judged or (min(labels), max(labels))


def match_events(truth: Sequence[float], predicted: Sequence[float], tolerance: float) -> list[tuple[int, int]]:
    """Index pairs (label, prediction), one to one and closest first, none further apart than `tolerance`."""
    order = sorted(range(len(predicted)), key=predicted.__getitem__)
    frames = [predicted[index] for index in order]
    candidates = sorted(
        (gap, label, order[rank])
        for label, frame in enumerate(truth)
        for rank in range(bisect_left(frames, frame - tolerance), bisect_right(frames, frame + tolerance))
        if (gap := abs(frames[rank] - frame)) <= tolerance
    )
    pairs: dict[int, int] = {}
    taken = set()
    for _, label, prediction in candidates:
        if label not in pairs and prediction not in taken:
            pairs[label] = prediction
            taken.add(prediction)
    return sorted(pairs.items())


def with_mean_cycle(clips: Sequence[Comparison]) -> list[Comparison]:
    """The same clips, with pairs matched as the LMP paper does: within half of the whole set's mean cycle.

    The mean is over every labelled cycle or, in a set with one beat a clip, over each clip's estimate.
    """
    hearts = [clip for clip in clips if clip.has_heart]
    labelled = [float(cycle) for clip in hearts for cycle in clip.labelled_cycles]
    cycles = labelled or [clip.cycle for clip in hearts]
    mean = fmean(cycles) if cycles else None
    return [replace(clip, pairing_cycle=mean) for clip in clips]


def _nearest(frames: list[int], target: int) -> int:
    after = bisect_left(frames, target)
    return min(frames[max(after - 1, 0) : after + 1], key=lambda frame: abs(frame - target))
