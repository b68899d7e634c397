"""Optimisers and learning-rate schedules."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from echokeyframe.training.recipe import Recipe

_SMALLEST_MATRIX = 16


class Muon(torch.optim.Optimizer):
    """Momentum made orthogonal for weight matrices and kernels, and Adam for the rest.

    `torch.optim.Muon` takes no convolution kernels, and works in bfloat16, which is slow on most CPUs.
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
        momentum = state.setdefault("momentum", torch.zeros_like(gradient)).lerp_(gradient, 0.07)
        matrix = gradient.lerp(momentum, 0.93).flatten(1)
        is_tall = matrix.shape[0] > matrix.shape[1]
        wide = (matrix.T if is_tall else matrix) / (matrix.norm() + 1e-12)
        # Newton-Schulz steps, with Keller Jordan's coefficients, push every singular value toward 1.
        for _ in range(5):
            gram = wide @ wide.T
            wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
        # This scale gives updates about the size of Adam's, so that one learning rate serves both.
        return (wide.T if is_tall else wide).reshape(gradient.shape) * 0.2 * math.sqrt(wide.shape[1])

    @staticmethod
    def _adam_update(gradient: Tensor, state: dict[str, Any]) -> Tensor:
        count = state["count"] = state.get("count", 0) + 1
        mean = state.setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 0.1)
        square = state.setdefault("square", torch.zeros_like(gradient)).lerp_(gradient.square(), 0.01)
        return mean / (1 - 0.9**count) / ((square / (1 - 0.99**count)).sqrt() + 1e-8)


def build_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    kind: Any = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}[recipe.optimizer]
    return kind(model.parameters(), lr=recipe.learning_rate, weight_decay=recipe.weight_decay)


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    warmup = recipe.warmup_share * steps
    if step < warmup:
        return recipe.learning_rate * min((step + 1) / warmup, 1)
    progress = (step - warmup) / (steps - warmup)
    share = {"constant": 1, "linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2}[recipe.schedule]
    return recipe.learning_rate * share
