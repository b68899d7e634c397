"""Fits labels from different hands together, with the starting model as the common measure.

Labs differ in which frame they call ED or ES. If simulated clips were rehearsed with their own labels, they would
pull against the very convention that a lab is teaching. So their labels are moved to where the lab would put them.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echokeyframe.data.example_set import ExampleSet
from echokeyframe.data.labelling import Labelling
from echokeyframe.evaluation.scoring import compare
from echokeyframe.metrics import Comparison, match_events
from echokeyframe.models import KeyframeModel
from echokeyframe.training.verdict import mean_by_patient

_MOST_CLIPS = 200
"""Enough to measure a shift to within half a percent of the cycle."""
_LARGEST_SHIFT = 0.25
"""As a share of the cycle. An event that is further from its label is a mistake, and not a convention."""
_SMALLEST_SHIFT = 0.025
"""About a frame at 50 fps. Rounding to frames, and the model's own bias on a new scanner, are as large."""
_LONGEST_GAP = 1.6
"""In the clip's median cycles."""


class Shift(NamedTuple):
    """How much later ED and ES stand, as shares of the cycle."""

    ed: float = 0.0
    es: float = 0.0


def measure_shift(model: KeyframeModel, examples: ExampleSet) -> Shift:
    """From the model's events to the labels. It is 0 for a kind of event on which the patients do not agree."""
    sample = examples.labelled().spread(_MOST_CLIPS)
    clips = [compare(model, example) for example in sample]
    return Shift(
        ed=_agreed([_lateness(clip.true_ed, clip.predicted_ed, clip) for clip in clips], sample.patients),
        es=_agreed([_lateness(clip.true_es, clip.predicted_es, clip) for clip in clips], sample.patients),
    )


def shifted(simulated: ExampleSet, shift: Shift) -> ExampleSet:
    return simulated.relabelled(_shifted_labelling(member.labelling, shift) for member in simulated.members)


def with_both_kinds(model: KeyframeModel, examples: ExampleSet) -> ExampleSet:
    """Where a clip has labels of one kind only, as R waves are, add the model's own events of the other kind.

    The stretches between the labels can then be learnt from, and the other kind of event is held where it was.
    """
    labellings = []
    for index, member in enumerate(examples.members):
        labelling = member.labelling
        if not labelling.complete and bool(len(labelling.ed)) != bool(len(labelling.es)):
            found = compare(model, examples[index])
            if len(labelling.ed):
                labelling = replace(labelling, es=_one_in_each_gap(labelling.ed, found.predicted_es))
            else:
                labelling = replace(labelling, ed=_one_in_each_gap(labelling.es, found.predicted_ed))
        labellings.append(labelling)
    return examples.relabelled(labellings)


def _one_in_each_gap(labels: NDArray, found: Sequence[int]) -> NDArray:
    """The events that stand alone between two labels, and the nearest beyond each end.

    A long gap, or one with two events, may hide a beat that has no label. It gets no event, and so stays unlabelled.
    """
    events = np.setdiff1d(found, labels).astype(float)
    chosen = [*events[events < labels[0]][-1:], *events[events > labels[-1]][:1]]
    for start, end in pairwise(labels):
        inside = events[(start < events) & (events < end)]
        if len(inside) == 1 and end - start <= _LONGEST_GAP * np.median(np.diff(labels)):
            chosen.append(inside[0])
    return np.sort(chosen)


def _lateness(labels: Sequence[int], predicted: Sequence[int], clip: Comparison) -> float | None:
    pairs = match_events(labels, predicted, _LARGEST_SHIFT * clip.cycle)
    return fmean(labels[label] - predicted[event] for label, event in pairs) / clip.cycle if pairs else None


def _agreed(lateness: Sequence[float | None], patients: Sequence[str]) -> float:
    estimate = mean_by_patient(lateness, patients)
    return estimate.mean if estimate.is_clear and abs(estimate.mean) >= _SMALLEST_SHIFT else 0.0


def _shifted_labelling(labelling: Labelling, shift: Shift) -> Labelling:
    if len(labelling.ed) < 2:
        return labelling
    cycle = np.median(np.diff(labelling.ed))
    return replace(labelling, ed=labelling.ed + shift.ed * cycle, es=labelling.es + shift.es * cycle)
