"""Where a model's name points: a bundled checkpoint, a folder, or a Hub repo."""

import os
import re
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError

BUNDLED = ("compact", "frameone", "lmp")
DEFAULT_MODEL = "compact"


def is_repo_id(name: str) -> bool:
    """`owner/name`, unless it looks like a mistyped local path, which must not be sent to the Hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).parent.is_dir()


def locate_model(name: str | os.PathLike) -> str:
    """A folder or repo id that `from_pretrained` takes."""
    if name in BUNDLED:
        return str(Path(__file__).parents[1] / "weights" / name)
    name = os.fspath(name)
    if Path(name, "config.json").is_file() or is_repo_id(name):
        return name
    raise EchoKeyframeError(
        f"{name}: expected {', '.join(BUNDLED)}, a folder that holds config.json, or a Hub repo as owner/name."
    )
