"""Training windows as a `datasets.Dataset`, for our loop and for a plain `transformers.Trainer`."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from datasets import Dataset, DatasetDict
from torch import Tensor

from echokeyframe.data.augmentation import Augmentation, augment
from echokeyframe.data.cache import prepare_examples
from echokeyframe.data.example_set import ExampleSet
from echokeyframe.data.sampling import Sampling, sample_window
from echokeyframe.data.sources import DataSource, load_sources, parse_source
from echokeyframe.labels import pack_labels
from echokeyframe.preprocessing import Preprocessing
from echokeyframe.tables.label_cells import SPLITS


def load_windows(
    *sources: str | os.PathLike | DataSource,
    preprocessing: Preprocessing,
    cache: str | os.PathLike,
    sampling: Sampling | None = None,
    augmentation: Augmentation | None = None,
    validation_share: float = 0.1,
) -> DatasetDict:
    """Load clips as data sets whose rows are `pixel_values` and `labels`, ready for a model's `forward`.

    Args:
        sources: each is what `train --data` takes, or a `FileSource` or `SimulatedSource`.
        preprocessing: the model's `config.preprocessing`.
        cache: a folder for the prepared clips. It is patient data.
        sampling: how windows are cut. By default, up to 64 frames.
        augmentation: for the `train` split. By default it is mild.
        validation_share: of the patients that have no split.

    Returns:
        Those of `train`, `validation` and `test` that have clips, as `window_dataset` gives them.

    Raises:
        EchoKeyframeError: a source cannot be read, or has no usable clip.
    """
    parsed = [
        parse_source(os.fspath(source)) if isinstance(source, str | os.PathLike) else source for source in sources
    ]
    rows, _ = load_sources(parsed, Path(cache), validation_share)
    examples = prepare_examples(rows, preprocessing, Path(cache)).examples
    splits = {}
    for split in SPLITS:
        if chosen := examples.in_split(split):
            changes = (augmentation or Augmentation()) if split == "train" else None
            splits[split] = window_dataset(chosen, sampling or Sampling(), changes)
    return DatasetDict(splits)


def window_dataset(examples: ExampleSet, sampling: Sampling, augmentation: Augmentation | None) -> Dataset:
    """One row for each example. Each reading cuts a fresh window, drawn with torch's random state.

    Rows that are read together, as a `DataLoader` reads a batch, have windows of one length and so need no padding.
    With no `augmentation` the pictures are left alone, and the same rows always give the same windows.
    """
    # Trainer drops any column that is not an argument of the model, so the examples' numbers go by that name.
    numbers = Dataset.from_dict({"pixel_values": range(len(examples))})
    return numbers.with_transform(_CutWindows(examples, sampling, augmentation))


@dataclass(frozen=True)
class _CutWindows:
    examples: ExampleSet
    sampling: Sampling
    augmentation: Augmentation | None

    def __call__(self, rows: dict[str, list[int]]) -> dict[str, Tensor]:
        numbers = rows["pixel_values"]
        rng = np.random.default_rng(int(torch.randint(2**62, ())) if self.augmentation else numbers)
        length = min(self.sampling.length_for(self.examples.members[number].length) for number in numbers)
        pixels, labels = [], []
        for number in numbers:
            frames, targets = sample_window(rng, self.examples[number], self.sampling, length)
            pixels.append(augment(rng, frames, self.augmentation) if self.augmentation else frames / np.float32(255))
            labels.append(pack_labels(targets))
        return {"pixel_values": torch.from_numpy(np.stack(pixels)), "labels": torch.from_numpy(np.stack(labels))}
