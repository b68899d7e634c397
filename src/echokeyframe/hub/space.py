"""Stages the demo as a Hugging Face Space."""

import shutil
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError

_SPACE_FILES = ("README.md", "app.py", "requirements.txt")


def stage_space(template: Path, staging: Path) -> None:
    """A Space installs its requirements before it has its other files, so the package goes beside app.py as source."""
    if missing := [name for name in _SPACE_FILES if not (template / name).is_file()]:
        raise EchoKeyframeError(f"{template}: expected the project's space folder, and found no {missing[0]}.")
    for name in _SPACE_FILES:
        shutil.copyfile(template / name, staging / name)
    shutil.copytree(
        Path(__file__).parents[1], staging / "echokeyframe", ignore=shutil.ignore_patterns("__pycache__", ".*")
    )
