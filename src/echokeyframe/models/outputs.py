"""What a model returns."""

from dataclasses import dataclass, fields
from typing import Any, cast

import torch
from torch import Tensor
from transformers.utils import ModelOutput


@dataclass
class KeyframeOutput(ModelOutput):
    """Each family adds its curves as fields, each (batch, frames) or (batch, frames, n)."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    """(batch, frames, n): what the last layer gives for each frame. Each family says what its n are."""
    hidden_states: tuple[Tensor, ...] | None = None
    """With `output_hidden_states=True`: per-frame embeddings (batch, frames, width), the last layer's last."""
    loss_parts: dict[str, Tensor] | None = None
    """The weighted terms that add up to `loss`."""

    model = cast(Any, None)
    """Set for a processor's batch, since `post_process_keyframes` asks the model again about a doubtful clip."""

    @property
    def curves(self) -> dict[str, Tensor]:
        """The family's own fields, by name. They are the outputs of its ONNX graph."""
        shared = {field.name for field in fields(KeyframeOutput)}
        return {name: value for name, value in self.items() if name not in shared}


def total_loss(parts: dict[str, Tensor] | None) -> Tensor | None:
    return torch.stack(list(parts.values())).sum() if parts else None
