"""Slopes of pictures, over time or across them."""

import torch
from torch import Tensor


def slope(values: Tensor, dim: int) -> Tensor:
    """What `torch.gradient` gives. That fixes the batch and the length of an exported graph, and slices do not."""
    values = values.movedim(dim, 0)
    first, middle, last = values[1:2] - values[:1], (values[2:] - values[:-2]) / 2, values[-1:] - values[-2:-1]
    return torch.cat([first, middle, last]).movedim(0, dim)
