"""Figures over many clips: one-to-one detection, agreement, and the two papers' errors.

Every figure is worked out for many samples of the clips at once. A sample is a row of `weights`, which says how many
times it holds each clip. The set itself is a row of ones, and a bootstrap is a few hundred random rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from echokeyframe.metrics.matching import KINDS, Comparison

Figures = dict[str, float | None]
BASELINE_STEP = 8

_PerSample = dict[str, NDArray[np.float64]]
_LIMITS_IN_SDS = 1.96
"""Bland and Altman's limits of agreement, which hold 95 % of differences."""
_DECIMALS = 4


def summarize(clips: Sequence[Comparison]) -> Figures:
    """Every figure, by the names in `docs/evaluation.md`. One that has nothing to measure is None."""
    figures = _figures(clips, np.ones((1, len(clips))))
    return {name: None if np.isnan(value) else round(float(value), _DECIMALS) for name, (value,) in figures.items()}


def bootstrap_intervals(clips: Sequence[Comparison], resamples: int = 500) -> dict[str, list[float] | None]:
    """A 95 % interval for each figure, from resampling whole clips."""
    count = len(clips)
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, resamples).astype(float)
    measured = {name: values[~np.isnan(values)] for name, values in _figures(clips, weights).items()}
    return {
        name: np.percentile(values, [2.5, 97.5]).round(_DECIMALS).tolist() if len(values) else None
        for name, values in measured.items()
    }


def every_eighth_frame(clip: Comparison) -> Comparison:
    """A baseline that never looks at the clip, and still does well on distance to the nearest prediction."""
    frames = list(range(0, clip.n_frames, BASELINE_STEP))
    return replace(clip, predicted_ed=frames, predicted_es=frames)


def _figures(clips: Sequence[Comparison], weights: NDArray) -> _PerSample:
    figures = _detection(clips, weights)
    for kind in KINDS:
        found = [clip.errors[kind] for clip in clips]
        pairs = _Differences(clips, [errors.pairs for errors in found], weights)
        from_labels = _Differences(clips, [errors.from_labels for errors in found], weights)
        from_predictions = _Differences(clips, [errors.from_predictions for errors in found], weights)
        figures |= _named(kind, pairs.agreement())
        figures |= _named(f"{kind}_matched", pairs.sizes())
        figures |= _named(f"{kind}_gt", from_labels.sizes() | from_labels.fit())
        figures |= _named(f"{kind}_prediction", from_predictions.sizes())
    both_kinds = [clip.errors["ed"].from_labels + clip.errors["es"].from_labels for clip in clips]
    pooled = _Differences(clips, both_kinds, weights)
    return figures | _named("pooled_gt", pooled.sizes() | pooled.fit())


def _detection(clips: Sequence[Comparison], weights: NDArray) -> _PerSample:
    def total(values: Sequence[int]) -> NDArray:
        return weights @ np.array(values, float)

    hits = total([sum(errors.hits for errors in clip.errors.values()) for clip in clips])
    misses = total([sum(errors.misses for errors in clip.errors.values()) for clip in clips])
    extras = total([sum(errors.extras for errors in clip.errors.values()) for clip in clips])
    hearts, others = total([clip.has_heart for clip in clips]), total([not clip.has_heart for clip in clips])
    return {
        "f1": _ratio(2 * hits, 2 * hits + misses + extras),
        "precision": _ratio(hits, hits + extras),
        "recall": _ratio(hits, hits + misses),
        "fp_rate": _ratio(extras, hits + extras),
        "fn_rate": _ratio(misses, hits + misses),
        "hearts_refused": _ratio(total([clip.has_heart and clip.is_refused for clip in clips]), hearts),
        "no_heart_refused": _ratio(total([not clip.has_heart and clip.is_refused for clip in clips]), others),
    }


class _Values:
    """Numbers that each belong to a clip, and their statistics in every sample."""

    def __init__(self, values: NDArray, owners: NDArray, weights: NDArray) -> None:
        known = ~np.isnan(values)
        self._values, self._owners, self._weights = values[known], owners[known], weights
        self.count = self._total(np.ones(len(self._values)))
        self.mean = _ratio(self._total(self._values), self.count)
        self.mean_square = _ratio(self._total(self._values**2), self.count)
        self.variance = np.maximum(self.mean_square - self.mean**2, 0)
        self.sd = np.sqrt(_ratio(self.variance * self.count, self.count - 1))

    def _total(self, values: NDArray) -> NDArray:
        return self._weights @ np.bincount(self._owners, values, minlength=self._weights.shape[1])

    def percentile(self, percent: float) -> NDArray:
        """As `np.percentile` would give it, if each value were repeated as often as its clip is."""
        order = np.argsort(self._values)
        values, owners = self._values[order], self._owners[order]
        result = np.full(len(self.count), np.nan)
        for sample in np.flatnonzero(self.count):
            rank = (self.count[sample] - 1) * percent / 100
            ends = np.cumsum(self._weights[sample, owners])
            below, above = values[np.searchsorted(ends, [np.floor(rank), np.ceil(rank)], side="right")]
            result[sample] = below + (above - below) * (rank % 1)
        return result


class _Differences:
    """Predictions minus their labels, in frames and, for clips with a known rate, in milliseconds."""

    def __init__(self, clips: Sequence[Comparison], pairs: list[list[tuple[int, int]]], weights: NDArray) -> None:
        self._weights = weights
        self._owners = np.repeat(np.arange(len(clips)), [len(each) for each in pairs]) if clips else np.array([], int)
        self._labels, predictions = np.array([pair for each in pairs for pair in each], float).reshape(-1, 2).T
        frame_ms = np.array([1000 / clip.fps if clip.fps else np.nan for clip in clips])
        frames = predictions - self._labels
        self._by_unit = {"frames": frames, "ms": frames * frame_ms[self._owners]}

    def _of(self, values: NDArray) -> _Values:
        return _Values(values, self._owners, self._weights)

    def agreement(self) -> _PerSample:
        """Bland and Altman's figures, from the signed differences."""
        figures = {}
        for unit, differences in self._by_unit.items():
            signed = self._of(differences)
            figures[f"bias_{unit}"] = signed.mean
            figures[f"sd_{unit}"] = signed.sd
            figures[f"loa_low_{unit}"] = signed.mean - _LIMITS_IN_SDS * signed.sd
            figures[f"loa_high_{unit}"] = signed.mean + _LIMITS_IN_SDS * signed.sd
            figures[f"p95_{unit}"] = self._of(np.abs(differences)).percentile(95)
        return figures

    def sizes(self) -> _PerSample:
        """LMP's tables: the mean and SD of the differences' sizes, and how many there are."""
        sizes = {unit: self._of(np.abs(differences)) for unit, differences in self._by_unit.items()}
        figures = {"count": sizes["frames"].count}
        for unit, size in sizes.items():
            figures |= {f"mae_{unit}": size.mean, f"sd_{unit}": size.sd}
        return figures

    def fit(self) -> _PerSample:
        """FrameONE's table: the RMSE, and R² on frame numbers."""
        squares = {unit: self._of(differences).mean_square for unit, differences in self._by_unit.items()}
        figures = {f"rmse_{unit}": np.sqrt(square) for unit, square in squares.items()}
        return figures | {"r2": 1 - _ratio(squares["frames"], self._of(self._labels).variance)}


def _named(prefix: str, figures: _PerSample) -> _PerSample:
    return {f"{prefix}_{name}": values for name, values in figures.items()}


def _ratio(part: NDArray, whole: NDArray) -> NDArray[np.float64]:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
