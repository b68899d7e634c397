"""Bundled checkpoints, model cards, downloads and uploads. Importing this does not import huggingface_hub."""

from echokeyframe.hub.facts import CAMUS_LICENSE, CardFacts, Evaluation
from echokeyframe.hub.locations import (
    BUNDLED,
    CONFIG_FILE,
    DEFAULT_MODEL,
    GATE_MODEL,
    GRAPH_FILE,
    WEIGHTS_FILE,
    is_repo_id,
    locate_model,
    model_path,
    weight_files,
)

__all__ = [
    "BUNDLED",
    "CAMUS_LICENSE",
    "CONFIG_FILE",
    "DEFAULT_MODEL",
    "GATE_MODEL",
    "GRAPH_FILE",
    "WEIGHTS_FILE",
    "CardFacts",
    "Evaluation",
    "is_repo_id",
    "locate_model",
    "model_path",
    "weight_files",
]
