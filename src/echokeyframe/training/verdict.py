"""Whether fine-tuning helped: the tuned model against the starting one, on patients that it did not train on."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

from scipy.special import stdtrit

from echokeyframe.metrics import Comparison, summarize
from echokeyframe.training.validation import REPORTED, clip_score

ENOUGH_PATIENTS = 20
"""Fewer than this are not held out to judge by: all are judged, by cross-validation."""
_FEWEST_PATIENTS = 5
"""With fewer, no difference counts as clear, since a few patients can agree by chance."""
_SMALLEST_CHANGE = 0.005
"""In the score. This is about a tenth of a frame at 50 fps."""
_NOTABLE_FORGETTING = 0.02


class Estimate(NamedTuple):
    mean: float
    margin: float
    """Half of the 95 % interval."""
    patients: int

    @property
    def is_clear(self) -> bool:
        return self.patients >= _FEWEST_PATIENTS and abs(self.mean) > self.margin


def mean_by_patient(values: Sequence[float | None], patients: Sequence[str]) -> Estimate:
    """One patient's clips are alike, so each patient counts once. Clips with no value are left out."""
    grouped = defaultdict(list)
    for value, patient in zip(values, patients, strict=True):
        if value is not None:
            grouped[patient].append(value)
    means = [fmean(group) for group in grouped.values()]
    if len(means) < 2:
        return Estimate(fmean(means or [0]), math.inf, len(means))
    margin = stdtrit(len(means) - 1, 0.975) * stdev(means) / math.sqrt(len(means))
    return Estimate(fmean(means), float(margin), len(means))


@dataclass
class Trial:
    """The same clips under the starting model and under a tuned one that did not train on their patients."""

    before: list[Comparison] = field(default_factory=list)
    after: list[Comparison] = field(default_factory=list)
    patients: list[str] = field(default_factory=list)

    def __add__(self, other: "Trial") -> "Trial":
        return Trial(self.before + other.before, self.after + other.after, self.patients + other.patients)

    @property
    def gain(self) -> Estimate:
        gains = [clip_score(after) - clip_score(before) for before, after in zip(self.before, self.after, strict=True)]
        return mean_by_patient(gains, self.patients)

    @property
    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"clips": len(self.patients), "patients": len(set(self.patients))}
        for name, clips in (("before", self.before), ("after", self.after)):
            summary = summarize(clips)
            score = round(fmean(map(clip_score, clips)), 4) if clips else None
            figures[name] = {"score": score} | {key: summary[key] for key in REPORTED}
        return figures


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["better", "worse", "no clear change", "not judged"]
    keeps_tuned: bool
    """Otherwise the run's folder gets the starting weights back."""
    text: str
    own_clips: dict[str, Any]
    other_hearts: dict[str, Any]


def judge(own: Trial, other_hearts: Trial, method: str) -> Verdict:
    """`method` says how the user's patients were kept out of training or, if there are none, why."""
    gain, elsewhere = own.gain, other_hearts.gain
    has_forgotten = elsewhere.is_clear and elsewhere.mean < -_NOTABLE_FORGETTING
    outcome: Any
    if not own.patients:
        outcome, keeps_tuned = "not judged", True
    elif gain.is_clear and gain.mean >= _SMALLEST_CHANGE:
        outcome, keeps_tuned = "better", True
    elif has_forgotten or (gain.is_clear and gain.mean <= -_SMALLEST_CHANGE):
        outcome, keeps_tuned = "worse", False
    else:
        outcome, keeps_tuned = "no clear change", gain.mean > 0

    sentences = [f"Verdict: {outcome}."]
    if own.patients:
        sentences.append(f"On {len(own.patients)} clips of {gain.patients} patient(s), {method}: {_changes(own)}.")
        if gain.patients < _FEWEST_PATIENTS:
            sentences.append(f"It takes {_FEWEST_PATIENTS} patients to show a difference.")
    else:
        sentences.append(method)
    if other_hearts.patients:
        sentences.append(f"On {len(other_hearts.patients)} simulated clips of all views: {_changes(other_hearts)}.")
    if has_forgotten:
        sentences.append("Fine-tuning cost accuracy on other hearts.")
    if not keeps_tuned:
        sentences.append("This run changed nothing: the weights are those of the starting model.")
    return Verdict(outcome, keeps_tuned, " ".join(sentences), own.figures, other_hearts.figures)


def _changes(trial: Trial) -> str:
    figures, gain = trial.figures, trial.gain
    before, after = figures["before"], figures["after"]
    margin = f" +/- {gain.margin:.3f}" if math.isfinite(gain.margin) else ""
    changes = [f"score {before['score']:.3f} to {after['score']:.3f} (by patient, {gain.mean:+.3f}{margin})"]
    shown = (
        ("f1", "F1", ""),
        ("ed_matched_mae_frames", "ED error", " frames"),
        ("es_matched_mae_frames", "ES error", " frames"),
    )
    for key, name, unit in shown:
        if before[key] is not None and after[key] is not None:
            changes.append(f"{name} {before[key]:.2f} to {after[key]:.2f}{unit}")
    return ", ".join(changes)
