"""Training batches as a pure function of their number, which is what makes a resumed run exact."""

import numpy as np
import torch
from datasets import Dataset
from torch import Tensor
from torch.utils.data import default_collate

from echokeyframe.data.augmentation import Augmentation, augment
from echokeyframe.data.labelling import load_example
from echokeyframe.data.sampling import Sampling, sample_window


class Batches(torch.utils.data.Dataset):
    """Each epoch groups clips of like length, so that no window needs padding."""

    def __init__(self, examples: Dataset, size: int, sampling: Sampling, augmentation: Augmentation, seed: int) -> None:
        self.examples, self.sampling, self.augmentation, self.seed = examples, sampling, augmentation, seed
        self.size = min(size, len(examples))
        self.per_epoch = len(examples) // self.size
        self.lengths = np.minimum(list(examples["length"]), sampling.window)
        self._planned: tuple[int, np.ndarray] = (-1, np.empty(0))

    def __getitem__(self, number: int) -> tuple[Tensor, dict[str, Tensor]]:
        epoch, slot = divmod(number, self.per_epoch)
        indices = self._plan(epoch)[slot]
        rng = np.random.default_rng([self.seed, 1, number])
        length = int(self.lengths[indices].min())
        windows = (sample_window(rng, load_example(self.examples[i]), self.sampling, length) for i in indices.tolist())
        pixels, labels = default_collate(
            [(augment(rng, frames, self.augmentation), targets) for frames, targets in windows]
        )
        return pixels, labels

    def _plan(self, epoch: int) -> np.ndarray:
        if self._planned[0] != epoch:
            rng = np.random.default_rng([self.seed, 0, epoch])
            order = rng.permutation(len(self.lengths))[: self.per_epoch * self.size]
            order = order[np.argsort(self.lengths[order], kind="stable")]
            self._planned = epoch, rng.permutation(order.reshape(-1, self.size))
        return self._planned[1]
