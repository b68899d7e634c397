"""A run's folder: the best model so far, the log, and the state that a resumed run starts from."""

import io
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.models import KeyframeModel
from echokeyframe.models.pretrained import no_progress_bars

_PROGRESS = "progress.json"


@dataclass
class Progress:
    """What a run must remember beside Accelerate's own state."""

    identity: dict[str, Any]
    """All that shapes the weights. A run goes on only if this is unchanged."""
    step: int = 0
    top_scores: list[float] | None = None
    """Each validation clip's score at the step with the best mean."""
    log: list[dict[str, Any]] = field(default_factory=list)


class RunFolder:
    """Only the main process reads and writes here, so the others need not share its disk."""

    def __init__(self, path: Path, accelerator: Accelerator) -> None:
        self.path, self.accelerator = path, accelerator
        self._state = path / "training_state.zip"

    def resume(self, identity: dict[str, Any]) -> Progress:
        """Load the saved state into all that the accelerator has prepared. A new run gets a fresh `Progress`.

        Raises:
            EchoKeyframeError: the folder holds some other run or model, or its state is damaged.
        """
        found: bytes | EchoKeyframeError | None = None
        if self.accelerator.is_main_process:
            try:
                found = self._read_state()
            except EchoKeyframeError as error:
                found = error
        (found,) = broadcast_object_list([found])
        if isinstance(found, EchoKeyframeError):
            raise found
        if found is None:
            return Progress(identity)
        with zipfile.ZipFile(io.BytesIO(found)) as archive, tempfile.TemporaryDirectory() as unpacked:
            progress = Progress(**json.loads(archive.read(_PROGRESS)))
            if changed := [key for key, value in identity.items() if progress.identity.get(key) != value]:
                raise EchoKeyframeError(
                    f"{self.path} holds a run that differs from this one in its {changed[0]}. "
                    "Choose another output folder, or delete that one."
                )
            archive.extractall(unpacked)
            self.accelerator.load_state(unpacked)
        return progress

    def check_is_ours(self) -> None:
        """Refuse, before any clip is prepared, a folder whose model this run would overwrite."""
        if not self._state.exists() and (self.path / "model.safetensors").exists():
            raise EchoKeyframeError(
                f"{self.path} already holds a model that this run did not make. Choose another output folder."
            )

    def _read_state(self) -> bytes | None:
        if not self._state.exists():
            return None
        state = self._state.read_bytes()
        try:
            with zipfile.ZipFile(io.BytesIO(state)) as archive:
                if archive.testzip() is None and _PROGRESS in archive.namelist():
                    return state
        except (zipfile.BadZipFile, EOFError, ValueError):
            pass
        raise EchoKeyframeError(
            f"{self._state} is damaged, so this run cannot go on. Delete {self.path} to start again, "
            f"or keep its best model with --from {self.path} and another --output."
        )

    def save_state(self, progress: Progress) -> None:
        """Accelerate's files go into one archive, which is replaced at once and has a checksum for each."""
        if not self.accelerator.is_main_process:
            return
        with self._staging() as staging, tempfile.TemporaryDirectory(dir=staging) as saved:
            self.accelerator.save_state(saved)
            with zipfile.ZipFile(staging / self._state.name, "w") as archive:
                archive.writestr(_PROGRESS, json.dumps(asdict(progress)))
                for file in Path(saved).iterdir():
                    archive.write(file, file.name)

    def save_model(self, model: KeyframeModel) -> None:
        if not self.accelerator.is_main_process:
            return
        with self._staging() as staging, no_progress_bars():
            if (card := self.path / "README.md").exists():
                shutil.copy(card, staging)  # So that saving sees, and keeps, what the user has written in it.
            model.save_pretrained(staging)

    def write_text(self, name: str, text: str) -> None:
        if self.accelerator.is_main_process:
            with self._staging() as staging:
                (staging / name).write_text(text, encoding="utf-8")

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        """Files written here are then renamed into the run's folder, so that a kill leaves the old ones whole."""
        staging = self.path / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        yield staging
        for file in staging.iterdir():
            file.replace(self.path / file.name)
        staging.rmdir()
