"""What every model shares: one `forward`, and a function for the flow to call."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.models.losses import Labels, named_labels
from echokeyframe.models.outputs import KeyframeOutput, total_loss
from echokeyframe.models.storage import StoredModel
from echokeyframe.models.whole_clips import forward_clips

# OpenMP's threads do not survive a fork, and torch would wait for them for ever. One thread needs no pool.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class KeyframeModel(StoredModel):
    """A family gives `forward_windows`, and `_init_weights` for whatever does not start as torch starts it."""

    main_input_name = "pixel_values"
    input_modalities = "video"
    needs_labels: ClassVar[bool] = True

    def forward(
        self,
        pixel_values: Tensor,
        labels: Tensor | Labels | None = None,
        scene_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool | None = None,
    ) -> Any:
        """Run the network.

        Args:
            pixel_values: (batch, frames, size, size), from 0 to 1.
            labels: (batch, frames, len(LABEL_COLUMNS)), or those columns by name. They ask for the loss.
            scene_ids: (batch, frames), from the processor. Without them, each row is one window with no padding.
            output_hidden_states: also return an embedding of each frame.
            return_dict: False gives a tuple.

        Returns:
            The family's output, with its curves as fields.

        Raises:
            EchoKeyframeError: `labels` has the wrong shape, or is given for clips that are padded or cut.
        """
        if labels is not None and scene_ids is not None and scene_ids.any():
            raise EchoKeyframeError("labels need windows of one length and one scene, with no padding.")
        if labels is not None or scene_ids is None:
            output = self.forward_windows(pixel_values, None if labels is None else named_labels(labels))
        else:
            output = forward_clips(partial(self.forward_windows, labels=None), self.config, pixel_values, scene_ids)
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        hidden_states = output.hidden_states if output_hidden_states else None
        output = replace(output, loss=total_loss(output.loss_parts), hidden_states=hidden_states)
        if scene_ids is not None:
            output.model = self
        return output.to_tuple() if return_dict is False else output

    def forward_windows(self, pixel_values: Tensor, labels: Labels | None) -> KeyframeOutput:
        """The logits, curves and hidden states of windows of one length, and with `labels`, the parts of the loss."""
        raise NotImplementedError

    @torch.inference_mode()
    def predict(self, windows: Frames) -> dict[str, NDArray]:
        """The flow's `Network`: curves for (windows, frames, size, size) bytes. It leaves the model in eval mode."""
        if self.training:
            self.eval()
        pixel_values = torch.from_numpy(windows).to(self.device).to(self.dtype).div_(255)
        return {name: curve.float().cpu().numpy() for name, curve in self(pixel_values).curves.items()}

    def calibrate(self, clips: Iterable[Tensor]) -> None:
        """Set whatever is measured after training rather than learned, from unlabelled training clips."""

    def _init_weights(self, module: nn.Module) -> None:
        """Start a layer as torch does. The stock N(0, 0.02) is far too small for layers as narrow as these.

        Write only through `torch.nn.init` or `transformers.initialization`, which leave loaded weights alone.
        """
        if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d | nn.ConvTranspose2d):
            module.reset_parameters()
        else:
            super()._init_weights(module)
