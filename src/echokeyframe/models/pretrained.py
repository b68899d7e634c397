"""Loads a model by any of its names."""

import os
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModel

from echokeyframe.checkpoint import does_not_load, find_checkpoint
from echokeyframe.models.base import KeyframeModel
from echokeyframe.models.storage import no_progress_bars


def load_model(name: str | os.PathLike, **hub_options: Any) -> KeyframeModel:
    """A bundled checkpoint, a folder or a Hub repo, whose code is never run.

    Args:
        name: `compact`, `frameone`, `lmp`, a saved folder, or a Hub repo as owner/name.
        hub_options: such as `revision` and `token`.

    Raises:
        EchoKeyframeError: there is no such model, or its files are damaged.
    """
    checkpoint = find_checkpoint(name, **hub_options)
    try:
        with no_progress_bars():
            return AutoModel.from_pretrained(checkpoint.folder, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise does_not_load(name, error) from None
