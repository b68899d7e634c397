"""Figures over many clips: one-to-one detection, and the two papers' errors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echokeyframe.metrics.matching import Comparison, event_errors

Figures = dict[str, float | None]
BASELINE_STEP = 8


class _Tally:
    """Every error of a set of clips, kept with its clip's index so that a bootstrap only has to change weights."""

    def __init__(self, clips: Sequence[Comparison]) -> None:
        self.has_heart = np.array([clip.has_heart for clip in clips], bool)
        self.is_refused = np.array([clip.is_refused for clip in clips], bool)
        self.frame_ms = np.array([1000 / clip.fps if clip.fps else np.nan for clip in clips])
        found = {kind: [event_errors(clip, kind) for clip in clips] for kind in ("ed", "es")}
        self.counts = (
            np.array([[errors[:3] for errors in column] for column in found.values()], float).sum(0).reshape(-1, 3)
        )
        self.errors: dict[tuple[str, str], NDArray] = {}
        for kind, column in found.items():
            rows = {
                "matched": [(i, error, 0) for i, errors in enumerate(column) for error in errors.matched],
                "gt": [(i, error, label) for i, errors in enumerate(column) for label, error in errors.from_labels],
                "prediction": [(i, error, 0) for i, errors in enumerate(column) for error in errors.from_predictions],
            }
            self.errors |= {(kind, name): np.array(values, int).reshape(-1, 3) for name, values in rows.items()}

    def figures(self, weights: NDArray) -> dict[str, float]:
        hits, misses, extras = weights @ self.counts
        figures = {
            "f1": _ratio(2 * hits, 2 * hits + misses + extras),
            "precision": _ratio(hits, hits + extras),
            "recall": _ratio(hits, hits + misses),
            "fp_rate": _ratio(extras, hits + extras),
            "fn_rate": _ratio(misses, hits + misses),
            "hearts_refused": _ratio(weights @ (self.has_heart & self.is_refused), weights @ self.has_heart),
            "no_heart_refused": _ratio(weights @ (~self.has_heart & self.is_refused), weights @ ~self.has_heart),
        }
        for (kind, name), rows in self.errors.items():
            clip, error, label = np.repeat(rows, weights[rows[:, 0]], axis=0).T
            error_ms = error * self.frame_ms[clip]
            for unit, values in (("frames", error), ("ms", error_ms[~np.isnan(error_ms)])):
                figures[f"{kind}_{name}_mae_{unit}"] = _ratio(np.abs(values).sum(), len(values))
                if name == "gt":
                    figures[f"{kind}_gt_rmse_{unit}"] = _ratio((values**2).sum(), len(values)) ** 0.5
                if name == "matched":
                    figures[f"{kind}_bias_{unit}"] = _ratio(values.sum(), len(values))
                    figures[f"{kind}_p95_{unit}"] = float(np.percentile(np.abs(values), 95)) if len(values) else np.nan
            if name == "gt":
                figures[f"{kind}_gt_r2"] = (
                    1 - _ratio((error**2).sum(), len(label) * label.var()) if len(label) else np.nan
                )
        return figures


def summarize(clips: Sequence[Comparison]) -> Figures:
    """A figure that has nothing to measure is None."""
    return {name: _plain(value) for name, value in _Tally(clips).figures(np.ones(len(clips), int)).items()}


def bootstrap_intervals(clips: Sequence[Comparison], resamples: int = 500) -> dict[str, list[float] | None]:
    """95 % intervals, from resampling whole clips."""
    tally, count = _Tally(clips), len(clips)
    draws = [
        tally.figures(weights)
        for weights in np.random.default_rng(0).multinomial(count, [1 / count] * count, resamples)
    ]
    columns = {name: [draw[name] for draw in draws if not np.isnan(draw[name])] for name in draws[0]}
    return {
        name: np.percentile(values, [2.5, 97.5]).round(4).tolist() if values else None
        for name, values in columns.items()
    }


def every_eighth_frame(clip: Comparison) -> Comparison:
    """A baseline that never looks at the clip, and still does well on distance to the nearest prediction."""
    frames = list(range(0, clip.n_frames, BASELINE_STEP))
    return replace(clip, predicted_ed=frames, predicted_es=frames)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else round(float(value), 4)
