"""Names a source of clips, and loads any mix of them into one data set."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from datasets import Dataset
from pydantic import BaseModel, Field, NonNegativeInt

from echokeyframe.data.creatis import camus_rows, ted_rows
from echokeyframe.data.echonet import dynamic_rows, lvh_rows, pediatric_rows
from echokeyframe.data.own import own_rows
from echokeyframe.data.schema import Rows, assign_splits
from echokeyframe.data.simulated import Simulation, simulated_rows
from echokeyframe.data.stored import stored_rows
from echokeyframe.errors import EchoKeyframeError

FileKind = Literal["folder", "dataset", "echonet-dynamic", "echonet-lvh", "echonet-pediatric", "camus", "ted"]
_PUBLIC_SETS: dict[str, tuple[Callable[[Path], Rows], str]] = {
    "echonet-dynamic": (dynamic_rows, "EchoNet-Dynamic"),
    "echonet-lvh": (lvh_rows, "EchoNet-LVH"),
    "echonet-pediatric": (pediatric_rows, "EchoNet-Pediatric"),
    "camus": (camus_rows, "CAMUS"),
    "ted": (ted_rows, "TED"),
}
_CAMUS_CREDIT = (
    "labelled by the CAMUS cardiologists (Leclerc et al., IEEE TMI 38(9), 2019, doi 10.1109/TMI.2019.2900516)"
)


class FileSource(BaseModel, extra="forbid"):
    kind: FileKind
    path: str
    labels: str | None = None
    views: list[str] | None = None
    """Keep only these views."""

    def rows(self, cache: Path) -> Rows:
        if self.kind == "folder":
            rows = own_rows(Path(self.path), Path(self.labels) if self.labels else None)
        elif self.kind == "dataset":
            rows = stored_rows(self.path, cache)
        else:
            rows = _PUBLIC_SETS[self.kind][0](Path(self.path))
        rows.kept = [row for row in rows.kept if self.views is None or row["view"] in self.views]
        if not rows.kept:
            raise EchoKeyframeError(f"{self.path}: found no usable clip. {describe_skipped(rows.skipped)}".strip())
        return rows

    def keeping(self, views: list[str] | None) -> Self:
        """This source, narrowed to `views` unless it names its own."""
        return self.model_copy(update={"views": self.views or views})

    @property
    def uses_camus(self) -> bool:
        return self.kind in ("camus", "ted")

    @property
    def description(self) -> str:
        """For a model card, so it names no path."""
        name = _PUBLIC_SETS[self.kind][1] if self.kind in _PUBLIC_SETS else "The trainer's own clips"
        return f"{name}, {_CAMUS_CREDIT}." if self.uses_camus else f"{name}."


class SimulatedSource(Simulation):
    kind: Literal["simulated"] = "simulated"
    clips: NonNegativeInt = 2000
    validation_clips: NonNegativeInt = 200
    test_clips: NonNegativeInt = 0

    def rows(self, cache: Path) -> Rows:
        return simulated_rows({"train": self.clips, "validation": self.validation_clips, "test": self.test_clips}, self)

    @property
    def uses_camus(self) -> bool:
        return self.stills is not None

    @property
    def description(self) -> str:
        made = f"drawn, or animated from CAMUS stills {_CAMUS_CREDIT}" if self.stills else "all drawn"
        return f"{self.clips:,} simulated clips, {made}."


DataSource = Annotated[FileSource | SimulatedSource, Field(discriminator="kind")]


def parse_source(text: str, labels: str | None = None) -> FileSource:
    """`KIND=PATH`, or a plain path for a folder or a label file."""
    kind, _, path = text.partition("=")
    if kind in get_args(FileKind):
        return FileSource.model_validate({"kind": kind, "path": path, "labels": labels})
    return FileSource(kind="folder", path=text, labels=labels)


def load_sources(
    sources: Sequence[DataSource], cache: Path, validation_share: float = 0.1, fewest_held_out: int = 1
) -> tuple[Dataset, Counter[str]]:
    """All rows in the schema of `echokeyframe.data.schema`, each with its split, and the skipped rows by reason.

    Args:
        sources: what to mix.
        cache: a folder into which a data set's embedded videos are unpacked.
        validation_share: of the patients that have no split.
        fewest_held_out: if that share comes to fewer patients than this, they all train.

    Raises:
        EchoKeyframeError: a source cannot be read, or has no usable clip.
    """
    mixed = Rows()
    for source in sources:
        rows = source.rows(cache)
        mixed.kept += rows.kept
        mixed.skipped += rows.skipped
        for note in rows.notes:
            logging.getLogger(__name__).warning(note)
    assign_splits(mixed, validation_share, fewest_held_out)
    return mixed.to_dataset(), mixed.skipped


def describe_skipped(skipped: Counter[str]) -> str:
    reasons = "; ".join(f"{count} because {reason}" for reason, count in skipped.most_common())
    return f"Skipped {skipped.total()}: {reasons}." if skipped else ""
