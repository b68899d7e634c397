"""A run's folder: the best model so far, the log, and the state that a resumed run starts from."""

import io
import json
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import broadcast_object_list

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub.locations import CARD_FILE, CONFIG_FILE, GRAPH_FILE, WEIGHTS_FILE
from echokeyframe.models import KeyframeModel, load_model
from echokeyframe.saving import claimed, written_whole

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

    def claim(self) -> AbstractContextManager[None]:
        """Refuse a folder whose model this run would overwrite, and keep a second run out of it."""
        if not self._state.exists() and (self.path / WEIGHTS_FILE).exists():
            raise EchoKeyframeError(
                f"{self.path} already holds a model that this run did not make. Choose another output folder."
            )
        if not self.accelerator.is_main_process:
            return nullcontext()
        return claimed(self.path / ".training.lock", f"{self.path}: another run is training in it.")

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
        """The facts in its card must be about its present weights."""
        if not self.accelerator.is_main_process:
            return
        model.vouch_for_card()
        with self._staging() as staging:
            # From these two, saving learns what the user has written in the card, and keeps it.
            for file in filter(Path.exists, (self.path / CARD_FILE, self.path / CONFIG_FILE)):
                shutil.copy(file, staging)
            model.save_pretrained(staging)
            (self.path / GRAPH_FILE).unlink(missing_ok=True)

    def add_graph(self) -> None:
        """Give the saved model its ONNX graph, unless saving found one that fits."""
        if self.accelerator.is_main_process and not (self.path / GRAPH_FILE).exists():
            with self._staging() as staging:
                load_model(self.path).export_onnx(staging)

    def write_text(self, name: str, text: str) -> None:
        if self.accelerator.is_main_process:
            self.path.mkdir(parents=True, exist_ok=True)
            with written_whole(self.path / name) as partial:
                partial.write_text(text, encoding="utf-8")

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        """As `written_whole`, for several files: they are renamed into the run's folder once all are written."""
        staging = self.path / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        yield staging
        for file in staging.iterdir():
            file.replace(self.path / file.name)
        staging.rmdir()
