"""Loads a model by any of its names."""

import os
from typing import Any

from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import locate_model
from echokeyframe.models.base import KeyframeConfig, KeyframeModel


def load_model(name: str | os.PathLike, **hub_options: Any) -> KeyframeModel:
    """`name` is a bundled checkpoint, a folder or a Hub repo. `hub_options` may hold `revision` and `token`."""
    location = locate_model(name)
    try:
        config = AutoConfig.from_pretrained(location, trust_remote_code=False, **hub_options)
        if not isinstance(config, KeyframeConfig):
            raise EchoKeyframeError(f"{name}: this is a {config.model_type} model, not an echokeyframe one.")
        return AutoModel.from_pretrained(location, config=config, trust_remote_code=False, **hub_options)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise EchoKeyframeError(f"{name}: the model does not load. {str(error).strip().splitlines()[0]}") from None
