"""What every model shares: a config that carries its preprocessing, one output type, and safe loading."""

import dataclasses
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput

from echokeyframe.decoding import Curves, Detection
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import render_card
from echokeyframe.hub.upload import upload
from echokeyframe.preprocessing import Preprocessing

FORMAT_VERSION = 1
LOADER_MODULE = "modeling_echokeyframe"

Labels = Mapping[str, Tensor]
"""A batch of the targets that `echokeyframe.data.targets` describes."""


class KeyframeConfig(PreTrainedConfig):
    format_version: int = FORMAT_VERSION
    image_size: int = 64
    focus_on_motion: bool = True
    turn_upright: bool = True
    window: int = 256
    """Frames in one forward pass at inference."""
    window_overlap: int = 48
    taper_windows: bool = True
    longest_cycle: int | None = None
    """Slower beats, in frames a cycle, are analysed again at a third of the frame rate."""
    mirrored_window: int = 0
    """Windows up to this long hold little evidence and cost little, so they are averaged with their mirror image.

    Unless this is 0, so is any clip that may or may not show a heart.
    """
    card: dict[str, Any] | None = None
    """The licence, data and figures that `render_card` writes out."""

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.format_version > FORMAT_VERSION:
            raise EchoKeyframeError(
                f"This checkpoint has format version {self.format_version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade echokeyframe."
            )
        if not 0 <= self.window_overlap < self.window:
            raise EchoKeyframeError("window_overlap must be at least 0 and less than window.")

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.image_size, self.focus_on_motion, self.turn_upright)

    @classmethod
    def register_for_auto_class(cls, auto_class: str = "AutoConfig") -> None:
        """Do nothing: the stock code copier cannot follow subpackages, and `save_pretrained` writes a loader."""


@dataclasses.dataclass
class KeyframeOutput(ModelOutput):
    loss: Tensor | None = None
    curves: dict[str, Tensor] | None = None
    """Named per-frame outputs, each (batch, frames) or (batch, frames, n)."""
    loss_parts: dict[str, Tensor] | None = None
    """The weighted terms that add up to `loss`."""

    @classmethod
    def of(cls, curves: dict[str, Tensor], loss_parts: dict[str, Tensor] | None) -> Self:
        loss = torch.stack(list(loss_parts.values())).sum() if loss_parts else None
        return cls(loss=loss, curves=curves, loss_parts=loss_parts)


class KeyframeModel(PreTrainedModel):
    """`forward(pixel_values, labels=None)` takes (batch, frames, size, size) in 0-1 and gives a `KeyframeOutput`."""

    config: KeyframeConfig
    main_input_name = "pixel_values"
    needs_labels: ClassVar[bool] = True

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        """Find the events in one whole clip's curves."""
        raise NotImplementedError

    def calibrate(self, clips: Iterable[Tensor]) -> None:
        """Set whatever is measured after training rather than learned, from unlabelled training clips."""

    def _init_weights(self, module: nn.Module) -> None:
        """Keep each layer's own initialisation, which transformers would redraw."""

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


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp_min(1)
