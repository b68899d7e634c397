"""The same figures as an `evaluate` metric."""

from typing import Any

import evaluate
from datasets import Features, List, Value

from echokeyframe.metrics import Comparison, Figures, summarize

_EVENTS = {"ed_frames": List(Value("int64")), "es_frames": List(Value("int64"))}
_REFERENCE = _EVENTS | {
    "n_frames": Value("int64"),
    "fps": Value("float64"),
    "complete": Value("bool"),
    "view": Value("string"),
}


class KeyframeMetric(evaluate.Metric):
    """Predictions are pipeline results.

    References have `ed_frames` and `es_frames`, and may have `fps`, `complete` and `view`.
    """

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="One-to-one F1 of ED and ES frames, beside the errors that the LMP and FrameONE papers report.",
            citation="",
            inputs_description="",
            features=Features({"predictions": _EVENTS, "references": _REFERENCE}),
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **kwargs: Any) -> None:
        """Add one clip."""
        self.add_batch(predictions=[prediction], references=[reference])

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add several clips, keeping only the keys that are scored."""
        pairs = list(zip(predictions, references, strict=True))
        super().add_batch(
            predictions=[{key: prediction[key] for key in _EVENTS} for prediction, _ in pairs],
            references=[_completed(reference, prediction) for prediction, reference in pairs],
        )

    def _compute(self, predictions: list[dict[str, Any]], references: list[dict[str, Any]]) -> Figures:
        return summarize(
            [
                Comparison(true.pop("ed_frames"), true.pop("es_frames"), found["ed_frames"], found["es_frames"], **true)
                for found, true in zip(predictions, references, strict=True)
            ]
        )


def _completed(reference: dict[str, Any], prediction: dict[str, Any]) -> dict[str, Any]:
    last_label = max([*reference["ed_frames"], *reference["es_frames"]], default=0)
    defaults = {
        "n_frames": prediction.get("n_frames") or last_label + 1,
        "fps": prediction.get("fps"),
        "complete": False,
        "view": "",
    }
    return defaults | {key: reference[key] for key in _REFERENCE if reference.get(key) is not None}
