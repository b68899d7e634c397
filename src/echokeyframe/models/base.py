"""What every model shares: one `forward`, safe loading, and a function for the flow to call."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import PreTrainedModel

from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import render_card
from echokeyframe.hub.upload import upload
from echokeyframe.models.configuration import KeyframeConfig
from echokeyframe.models.losses import Labels, named_labels
from echokeyframe.models.outputs import KeyframeOutput, total_loss

LOADER_MODULE = "modeling_echokeyframe"

# OpenMP's threads do not survive a fork, and torch would wait for them for ever. One thread needs no pool.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class KeyframeModel(PreTrainedModel):
    """A family gives `forward_windows`, and `_init_weights` for whatever does not start as torch starts it."""

    config: KeyframeConfig
    main_input_name = "pixel_values"
    input_modalities = "video"
    needs_labels: ClassVar[bool] = True

    def forward(
        self,
        pixel_values: Tensor,
        labels: Tensor | Labels | None = None,
        output_hidden_states: bool | None = None,
    ) -> KeyframeOutput:
        """Run the network.

        Args:
            pixel_values: (batch, frames, size, size), from 0 to 1.
            labels: (batch, frames, len(LABEL_COLUMNS)), or those columns by name. They ask for the loss.
            output_hidden_states: also return an embedding of each frame.

        Returns:
            The family's output, with its curves as fields.
        """
        output = self.forward_windows(pixel_values, None if labels is None else named_labels(labels))
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        hidden_states = output.hidden_states if output_hidden_states else None
        return replace(output, loss=total_loss(output.loss_parts), hidden_states=hidden_states)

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

    @classmethod
    def register_for_auto_class(cls, auto_class: str = "AutoModel") -> None:
        """Do nothing, as in `KeyframeConfig`."""

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        wants_report = kwargs.pop("output_loading_info", False)
        # Half-precision files only save space. The networks run in float32 unless asked otherwise.
        kwargs["dtype"] = torch.float32 if kwargs.get("dtype") in (None, "auto") else kwargs["dtype"]
        loaded: Any = super().from_pretrained(pretrained_model_name_or_path, *args, output_loading_info=True, **kwargs)
        model, report = loaded
        if missing := sorted(report["missing_keys"]):
            raise EchoKeyframeError(
                f"{pretrained_model_name_or_path}: the checkpoint lacks {len(missing)} of the model's weights, "
                f"such as {missing[0]}."
            )
        return (model, report) if wants_report else model

    def save_pretrained(self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: Any) -> None:  # type: ignore[override]
        """Also write a card, and the one-line module that lets `trust_remote_code=True` find the installed package."""
        hub_options = {
            key: kwargs.pop(key) for key in ("repo_id", "private", "token", "commit_message") if key in kwargs
        }
        names = {"AutoConfig": type(self.config).__name__, "AutoModel": type(self).__name__}
        self.config.auto_map = {auto: f"{LOADER_MODULE}.{name}" for auto, name in names.items()}
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        Path(save_directory, f"{LOADER_MODULE}.py").write_text(
            f"from echokeyframe import {', '.join(names.values())}  # noqa: F401\n"
        )
        card = Path(save_directory, "README.md")
        if not card.exists() or f"# {self.config.model_type}" in card.read_text(encoding="utf-8", errors="replace"):
            card.write_text(self.card("path/to/this/folder"), encoding="utf-8")
        super().save_pretrained(save_directory, **kwargs)
        if push_to_hub:
            self.push_to_hub(**{"repo_id": Path(save_directory).name} | hub_options)

    def card(self, location: str, source_url: str | None = None) -> str:
        return render_card(self.config.model_type, self.config.card or {}, location, source_url)

    def stage_for_hub(self, folder: Path, repo_id: str, source_url: str | None = None) -> None:
        self.save_pretrained(folder)
        (folder / "README.md").write_text(self.card(repo_id, source_url), encoding="utf-8")

    def push_to_hub(self, repo_id: str, source_url: str | None = None, **options: Any) -> Any:
        """Upload the weights, config and card. A new repo is private unless `private=False`.

        `source_url` is the git address of echokeyframe, for the card's install command.
        """
        with tempfile.TemporaryDirectory() as staging:
            self.stage_for_hub(Path(staging), repo_id, source_url)
            return upload(Path(staging), repo_id, **options)
