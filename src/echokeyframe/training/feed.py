"""Training batches as a pure function of their number, which is what makes a resumed run exact."""

import math

import numpy as np
import torch
from torch import Tensor

from echokeyframe.data.dataset import window_dataset
from echokeyframe.data.example_set import ExampleSet
from echokeyframe.training.recipe import Recipe

Batch = dict[str, Tensor]


class Feed(torch.utils.data.Dataset):
    """The batches of a run: those of `examples`, with the recipe's share of `rehearsal` spread evenly among them."""

    def __init__(
        self, recipe: Recipe, examples: ExampleSet, rehearsal: ExampleSet | None = None, processes: int = 1
    ) -> None:
        size = math.ceil(recipe.batch_size / processes) if recipe.split_batches else recipe.batch_size
        self.own = _Epochs(recipe, examples, size, stream=0)
        self.rehearsed = _Epochs(recipe, rehearsal, size, stream=1) if rehearsal else None
        self.share = recipe.rehearsal.share if rehearsal else 0.0

        self.per_step = recipe.accumulation * processes
        batches_per_epoch = self.own.per_epoch / (1 - self.share)
        self.steps = math.ceil(recipe.epochs * batches_per_epoch / self.per_step) if recipe.epochs else recipe.steps

    def __getitem__(self, number: int) -> Batch:
        rehearsed_before = math.floor(number * self.share)
        if self.rehearsed and math.floor((number + 1) * self.share) > rehearsed_before:
            return self.rehearsed.batch(rehearsed_before)
        return self.own.batch(number - rehearsed_before)


class _Epochs:
    """Each epoch groups clips of like length, since a batch is cut to its shortest."""

    def __init__(self, recipe: Recipe, examples: ExampleSet, size: int, stream: int) -> None:
        self.windows = window_dataset(examples, recipe.sampling, recipe.augmentation)
        self.lengths = np.array([recipe.sampling.length_for(member.length) for member in examples.members])
        self.size = min(size, len(examples))
        self.per_epoch = len(examples) // self.size
        self.seed = [recipe.seed, stream]
        self._planned: tuple[int, np.ndarray, np.ndarray] | None = None

    def batch(self, number: int) -> Batch:
        epoch, slot = divmod(number, self.per_epoch)
        if self._planned is None or self._planned[0] != epoch:
            self._planned = (epoch, *self._plan(epoch))
        _, rows, seeds = self._planned
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(seeds[slot]))
            return self.windows[rows[slot].tolist()]

    def _plan(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each batch, and the seed of its windows."""
        rng = np.random.default_rng([*self.seed, epoch])
        shuffled = rng.permutation(len(self.lengths))[: self.per_epoch * self.size]
        by_length = shuffled[np.argsort(self.lengths[shuffled], kind="stable")]
        return rng.permutation(by_length.reshape(-1, self.size)), rng.integers(2**62, size=self.per_epoch)
