"""A run's folder: the best model so far, the log, and the state that a resumed run starts from."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families import FORMAT_VERSION
from echokeyframe.models import KeyframeModel


class RunFolder:
    """Each file is written under another name and then renamed, so a kill leaves the old one whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / "training_state.pt"
        self._log = path / "log.jsonl"
        if not self._state.exists() and (path / "model.safetensors").exists():
            raise EchoKeyframeError(
                f"{path} already holds a model that this run did not make. Choose another output folder."
            )
        path.mkdir(parents=True, exist_ok=True)

    def load_state(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        if not self._state.exists():
            return None
        state = torch.load(self._state, map_location="cpu", weights_only=True)
        if changed := [key for key, value in identity.items() if state["identity"].get(key) != value]:
            raise EchoKeyframeError(f"{self.path} holds a run with another {changed[0]}. Choose another output folder.")
        return state

    def save_state(self, state: dict[str, Any]) -> None:
        partial = self._state.with_suffix(".partial")
        torch.save(state | {"format_version": FORMAT_VERSION}, partial)
        partial.replace(self._state)

    def save_model(self, model: KeyframeModel) -> None:
        with tempfile.TemporaryDirectory(dir=self.path) as staging:
            model.save_pretrained(staging)
            for file in Path(staging).iterdir():
                file.replace(self.path / file.name)

    def write_log(self, entries: list[dict[str, Any]]) -> None:
        partial = self._log.with_suffix(".partial")
        partial.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        partial.replace(self._log)
