"""The one row format that every source of clips is loaded into."""

import os
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from datasets import Dataset, Features, List, Value

from echokeyframe.tables.label_cells import SPLITS

FEATURES = Features(
    {
        "path": Value("string"),
        "simulation": Value("string"),
        "ed_frames": List(Value("int32")),
        "es_frames": List(Value("int32")),
        "complete": Value("bool"),
        "view": Value("string"),
        "patient": Value("string"),
        "split": Value("string"),
        "fps": Value("float64"),
    }
)
"""
path: a clip's file or folder. A name that is not UTF-8 is escaped, and `row_path` undoes that.
simulation: in place of a path, the arguments of `simulate` as JSON. Its labels are made with its frames.
complete: every event of the clip is listed. Otherwise only the stretches between listed events count as labelled.
view: one of `VIEWS`, "none" for a clip with no heart, or null.
fps: overrides the file's own rate.
"""

Row = dict[str, Any]
_ESCAPED = "file://"


@dataclass
class Rows:
    """Collects a loader's rows, and counts those that it leaves out by reason."""

    kept: list[Row] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    """What the user should know of how the source was read."""

    def add(
        self, path: str | Path | None = None, ed: Iterable[int] = (), es: Iterable[int] = (), **columns: Any
    ) -> None:
        if path is not None and not Path(path).exists():
            return self.skip("its clip is missing")
        row = {
            "path": path and _storable(str(path)),
            "ed_frames": sorted(ed),
            "es_frames": sorted(es),
            "complete": False,
        } | columns
        row["patient"] = _storable(columns.get("patient") or str(path))
        return self.kept.append(dict.fromkeys(FEATURES) | row)

    def skip(self, reason: str) -> None:
        self.skipped[reason] += 1

    def to_dataset(self) -> Dataset:
        return Dataset.from_list(self.kept, FEATURES)


def row_path(row: Row) -> str:
    """The path of a row's clip, as the system knows it."""
    path = row["path"]
    return os.fsdecode(unquote_to_bytes(path.removeprefix(_ESCAPED))) if path.startswith(_ESCAPED) else path


def _storable(path: str) -> str:
    """Arrow holds only UTF-8, and a file's name may be any bytes."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return _ESCAPED + quote(os.fsencode(path))
    return path


def has_labels(row: Row) -> bool:
    return bool(row["simulation"] or row["ed_frames"] or row["es_frames"] or row["view"] == "none")


def _shuffled(patient: str) -> tuple[int, str]:
    # By name alone, so that moving a data set does not change its splits.
    return zlib.crc32(Path(patient).name.encode()), patient


def assign_splits(rows: Rows, validation_share: float, fewest_held_out: int = 1) -> None:
    """Give each row a split, and keep every patient on one side.

    A patient who is listed in two splits keeps the held-out one, and the other rows are skipped.
    Where `validation_share` comes to fewer patients than `fewest_held_out`, they all train.
    """
    listed: dict[str, str] = {}
    for row in rows.kept:
        if row["split"]:
            listed[row["patient"]] = max(row["split"], listed.get(row["patient"], "train"), key=SPLITS.index)
    unlisted = sorted({row["patient"] for row in rows.kept} - set(listed), key=_shuffled)
    wants_validation = validation_share > 0 and len(unlisted) > 1 and "validation" not in listed.values()
    held_out = max(round(validation_share * len(unlisted)), 1) if wants_validation else 0
    if held_out < fewest_held_out:
        held_out = 0
    listed |= {patient: "validation" if rank < held_out else "train" for rank, patient in enumerate(unlisted)}
    kept = []
    for row in rows.kept:
        if row["split"] in (None, listed[row["patient"]]):
            kept.append(row | {"split": listed[row["patient"]]})
        else:
            rows.skip("its patient is also in a held-out split")
    rows.kept = kept
