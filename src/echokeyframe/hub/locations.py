"""Where a model's name points: a bundled checkpoint, a folder, or a Hub repo. And what its files are called."""

import json
import os
import re
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError

BUNDLED = ("compact", "frameone", "lmp")
DEFAULT_MODEL = "compact"
GATE_MODEL = "compact"
"""Says whether a heart is beating, for the models that cannot."""

CONFIG_FILE = "config.json"
CARD_FILE = "README.md"
PROCESSOR_FILE = "processor_config.json"
WEIGHTS_FILE = "model.safetensors"
SHARD_INDEX_FILE = "model.safetensors.index.json"
GRAPH_FILE = "model.onnx"
"""It reads its weights from `WEIGHTS_FILE`, and ONNX Runtime follows no path out of a graph's own folder."""


def model_path(name: str = DEFAULT_MODEL) -> str:
    """The folder of a bundled model, for any transformers call that takes one.

    Args:
        name: `compact`, `frameone` or `lmp`.

    Raises:
        EchoKeyframeError: no bundled model has this name.
    """
    if name not in BUNDLED:
        raise EchoKeyframeError(f"{name}: the bundled models are {', '.join(BUNDLED)}.")
    return str(Path(__file__).parents[1] / "weights" / name)


def is_repo_id(name: str) -> bool:
    """`owner/name`, unless it looks like a mistyped local path, which must not be sent to the Hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.is_dir()


def locate_model(name: str | os.PathLike) -> str:
    """A folder or repo id that `from_pretrained` takes."""
    if isinstance(name, str) and name in BUNDLED:
        return model_path(name)
    name = os.fspath(name)
    if Path(name, CONFIG_FILE).is_file() or is_repo_id(name):
        return name
    raise EchoKeyframeError(
        f"{name}: expected {', '.join(BUNDLED)}, a folder that holds config.json, or a Hub repo as owner/name."
    )


def weight_files(folder: Path) -> list[Path]:
    """The one file of weights, or the shards that `max_shard_size` made."""
    index = folder / SHARD_INDEX_FILE
    if (folder / WEIGHTS_FILE).is_file() or not index.is_file():
        return [folder / WEIGHTS_FILE]
    return [folder / name for name in sorted(set(json.loads(index.read_bytes())["weight_map"].values()))]
