"""What a decoder returns, and the steps that decoders share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from echokeyframe.notices import Notice
from echokeyframe.result import Keyframe

Curves = Mapping[str, NDArray[np.floating]]


@dataclass(frozen=True)
class Detection:
    keyframes: list[Keyframe]
    curves: Curves = field(default_factory=dict)
    """Per-frame curves worth showing. `phase` is high at ED and low at ES."""
    view: str | None = None
    panel: int = field(default=0, kw_only=True)
    """Which of the picture's panels these are from, counting from the largest."""
    axis: list[float] | None = None
    """The direction of contraction, for a model that gives a trajectory."""
    confidence: float = 1.0
    """The chance that these events, or this refusal, are right."""
    notices: tuple[Notice, ...] = ()
    evidence: Mapping[str, float] = field(default_factory=dict)
    """The signs that `confidence` rests on."""


def alternate(keyframes: Iterable[Keyframe]) -> list[Keyframe]:
    """Sort events, and keep the best of each run of one type."""
    ordered = sorted(keyframes, key=lambda keyframe: keyframe.frame)
    runs = (list(run) for _, run in groupby(ordered, lambda keyframe: keyframe.type))
    return [
        max(run, key=lambda keyframe: keyframe.score)._replace(after_gap=any(k.after_gap for k in run)) for run in runs
    ]


def true_runs(mask: NDArray[np.bool_]) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def sure_view(chances: NDArray, views: Sequence[str], threshold: float) -> str | None:
    mean = chances.mean(0)
    return views[int(mean.argmax())] if mean.max() >= threshold else None
