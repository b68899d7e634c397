"""Validation on whole clips, shared between processes."""

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import broadcast, gather_object
from datasets import Dataset
from torch.utils.data import default_collate

from echokeyframe.data.labelling import Example, load_example
from echokeyframe.data.sampling import Sampling, sample_window
from echokeyframe.evaluation.scoring import compare
from echokeyframe.metrics import Figures, summarize
from echokeyframe.models import KeyframeModel

_CALIBRATION_CLIPS = 96
_REPORTED = (
    "f1",
    "precision",
    "recall",
    "ed_matched_mae_frames",
    "es_matched_mae_frames",
    "hearts_refused",
    "no_heart_refused",
)


@torch.no_grad()
def validate(model: KeyframeModel, train: Dataset, held_out: Dataset, window: int, accelerator: Accelerator) -> Figures:
    """Every process gets the same figures. Without labels, only `loss` has a value."""
    model.eval()
    # Each process has updated its own batch-norm statistics since they were last shared.
    broadcast(list(model.buffers()))
    picks = np.unique(np.linspace(0, len(train) - 1, _CALIBRATION_CLIPS).astype(int)).tolist()
    model.calibrate(_pixels(load_example(train[index]).prepared.frames[:window], model) for index in picks)
    outcomes = []
    for index in range(accelerator.process_index, len(held_out), accelerator.num_processes):
        example = load_example(held_out[index])
        labelling = example.labelling
        is_labelled = labelling.complete or len(labelling.ed) + len(labelling.es) > 0
        outcomes.append((index, _loss(model, example, window), compare(model, example) if is_labelled else None))
    outcomes = sorted(gather_object(outcomes), key=lambda outcome: outcome[0])
    figures = summarize([comparison for _, _, comparison in outcomes if comparison])
    loss = round(float(np.mean([loss for _, loss, _ in outcomes])), 4) if outcomes else None
    return {"loss": loss} | {name: figures[name] for name in _REPORTED}


def merit(figures: Figures) -> tuple[float, float]:
    """Higher is better: F1 where there are labels, and then the loss."""
    return figures["f1"] or 0.0, -(figures["loss"] or 0.0)


def _pixels(frames: np.ndarray, model: KeyframeModel) -> torch.Tensor:
    return torch.tensor(frames, device=model.device) / 255


def _loss(model: KeyframeModel, example: Example, window: int) -> float:
    length = min(window, len(example.prepared.frames))
    frames, targets = sample_window(np.random.default_rng(0), example, Sampling(), length)
    labels = {name: values.to(model.device) for name, values in default_collate([targets]).items()}
    return float(model(_pixels(frames, model)[None], labels).loss)
