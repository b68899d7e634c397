"""The config that every family shares."""

from typing import Any, ClassVar

from transformers import PreTrainedConfig

from echokeyframe.families import Settings
from echokeyframe.hub import CardFacts


class KeyframeConfig(PreTrainedConfig, Settings):
    """A family's config inherits its torch-free settings, and adds the keys of its network and its loss."""

    keys_to_ignore_at_inference: ClassVar[list[str]] = ["loss_parts", "hidden_states"]

    card: CardFacts | None = None
    """The licence, data and figures that the model card is written from."""

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.check()

    @classmethod
    def register_for_auto_class(cls, auto_class: str = "AutoConfig") -> None:
        """Do nothing: the stock code copier cannot follow subpackages, and `save_pretrained` writes a loader."""
