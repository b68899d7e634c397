"""Tiny models, and a batch for them."""

import numpy as np
import torch
from transformers import AutoConfig, AutoModel

import echokeyframe.models  # noqa: F401
from echokeyframe.data.targets import frame_targets
from support.common import TINY_CONFIGS


def tiny(name, **changes):
    torch.manual_seed(0)
    return AutoModel.from_config(AutoConfig.for_model(**TINY_CONFIGS[name] | changes))


def batch(length=12):
    targets = frame_targets(np.array([1.0, 11]), np.array([5.0]), np.arange(length), complete=True)
    labels = {name: torch.tensor(values).expand(2, -1) for name, values in targets.items()}
    labels |= {"heart": torch.ones(2, length), "heart_mask": torch.ones(2, length), "view": torch.tensor([0, -1])}
    return torch.rand(2, length, 32, 32, generator=torch.Generator().manual_seed(1)), labels
