"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import get_scheduler

from echokeyframe.training.recipe import Recipe

_SMALLEST_MATRIX = 16
"""A weight with a shorter side, such as a head's, has too few directions to gain from being made orthogonal."""
_MOMENTUM = 0.93
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""Keller Jordan's coefficients, of X, (XX')X and (XX')(XX')X. They push every singular value toward 1."""
_ADAM_STEP_SIZE = 0.2
"""The usual root mean square of an Adam update. Matching it lets one learning rate serve both kinds of weight."""
_ADAM_BETAS = (0.9, 0.99)


class Muon(torch.optim.Optimizer):
    """Momentum made orthogonal for weight matrices and kernels, and Adam for the rest.

    `torch.optim.Muon` takes no convolution kernels, and always works in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _SMALLEST_MATRIX:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(self._orthogonal_update(weight.grad, self.state[weight]), alpha=group["lr"])
                else:
                    weight.sub_(self._adam_update(weight.grad, self.state[weight]), alpha=group["lr"])

    @staticmethod
    def _orthogonal_update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
        momentum = state.setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 1 - _MOMENTUM)
        matrix = gradient.lerp(momentum, _MOMENTUM).flatten(1)
        is_tall = matrix.shape[0] > matrix.shape[1]
        wide = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-12)
        linear, cubic, quintic = _NEWTON_SCHULZ
        for _ in range(_NEWTON_SCHULZ_STEPS):
            gram = wide @ wide.T
            wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
        return (wide.T if is_tall else wide).reshape(gradient.shape) * _ADAM_STEP_SIZE * math.sqrt(wide.shape[1])

    @staticmethod
    def _adam_update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
        mean_decay, square_decay = _ADAM_BETAS
        count = state["count"] = state.get("count", 0) + 1
        mean = state.setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 1 - mean_decay)
        square = state.setdefault("square", torch.zeros_like(gradient)).lerp_(gradient.square(), 1 - square_decay)
        return mean / (1 - mean_decay**count) / ((square / (1 - square_decay**count)).sqrt() + 1e-8)


def build_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    kind: Any = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}[recipe.optimizer]
    return kind(model.parameters(), lr=recipe.learning_rate, weight_decay=recipe.weight_decay)


def build_schedule(
    optimizer: torch.optim.Optimizer, recipe: Recipe, steps: int
) -> torch.optim.lr_scheduler.LRScheduler:
    name = "constant_with_warmup" if recipe.schedule == "constant" else recipe.schedule
    return get_scheduler(name, optimizer, round(recipe.warmup_share * steps), steps)
