"""Validation on whole clips, shared between processes, and the score by which models are compared."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object

from echokeyframe.data.dataset import window_dataset
from echokeyframe.data.example_set import ExampleSet
from echokeyframe.data.sampling import Sampling
from echokeyframe.evaluation.scoring import compare
from echokeyframe.metrics import Comparison, Figures, summarize
from echokeyframe.models import KeyframeModel

REPORTED = (
    "f1",
    "precision",
    "recall",
    "ed_matched_mae_frames",
    "es_matched_mae_frames",
    "hearts_refused",
    "no_heart_refused",
)
_WORTHLESS_ERROR = 0.25
"""As a share of the cycle. An event this far from its label earns nothing for timing."""


class Validation(NamedTuple):
    figures: Figures
    scores: list[float]
    """Higher is better: each labelled clip's `clip_score` or, where none has labels, each clip's loss, negated."""


@torch.no_grad()
def validate(model: KeyframeModel, held_out: ExampleSet, window: int, accelerator: Accelerator) -> Validation:
    """Every process gets the same figures. Without labels, only `loss` has a value."""
    windows = window_dataset(held_out, Sampling(window=window), augmentation=None)
    outcomes = []
    for index in range(accelerator.process_index, len(held_out), accelerator.num_processes):
        example = held_out[index]
        loss = model(**{name: values.to(model.device) for name, values in windows[[index]].items()}).loss
        outcomes.append((index, float(loss), None if example.labelling.is_blank else compare(model, example)))
    outcomes = sorted(gather_object(outcomes), key=lambda outcome: outcome[0])
    losses = [loss for _, loss, _ in outcomes]
    comparisons = [comparison for _, _, comparison in outcomes if comparison]
    scores = [clip_score(comparison) for comparison in comparisons]
    summary = summarize(comparisons)
    figures = {"loss": _rounded_mean(losses), "score": _rounded_mean(scores)}
    return Validation(figures | {name: summary[name] for name in REPORTED}, scores or [-loss for loss in losses])


def clip_score(clip: Comparison) -> float:
    """From 0 to 1. A heart earns half for its F1 and half for its timing, and any other clip all for a refusal."""
    kinds = ((clip.true_ed, clip.predicted_ed), (clip.true_es, clip.predicted_es))
    errors = [_distance_to_nearest(label, predicted) for labels, predicted in kinds for label in labels]
    if not errors:
        return float(clip.is_refused)
    timing = fmean(max(1 - error / (_WORTHLESS_ERROR * clip.cycle), 0) for error in errors)
    return ((summarize([clip])["f1"] or 0) + timing) / 2


def is_as_good(scores: Sequence[float], top_scores: Sequence[float]) -> bool:
    """Whether `scores` falls short of the top by no more than its standard error.

    A later checkpoint has learnt more, so an earlier one is not kept for a lead that is only noise.
    """
    gains = np.subtract(scores, top_scores).tolist()
    standard_error = stdev(gains) / math.sqrt(len(gains)) if len(gains) > 1 else 0
    return not gains or fmean(gains) >= -standard_error


def _distance_to_nearest(label: int, predicted: Sequence[int]) -> float:
    return min((abs(frame - label) for frame in predicted), default=math.inf)


def _rounded_mean(values: Sequence[float]) -> float | None:
    return round(fmean(values), 4) if values else None
