"""One row of a label file: what its columns may be called, and what their cells mean."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from echokeyframe.clip import VIEWS
from echokeyframe.tables.records import EVENT_COLUMNS, PATH_COLUMNS, Record, names_clips
from echokeyframe.tables.sheets import column_key
from echokeyframe.tables.values import as_answer, as_frames, as_number, as_text, as_whole_number, is_blank

SPLITS = ("train", "validation", "test")
"""From the least held out to the most."""
NO_HEART = "none"
"""The view of a clip that shows no heart."""

_COLUMNS = {
    "path": PATH_COLUMNS,
    **EVENT_COLUMNS,
    "patient": ("patient", "patientid", "subject", "subjectid", "participant", "participantid", "mrn"),
    "reader": ("reader", "rater", "annotator", "observer", "reviewer"),
    "study": ("studyinstanceuid",),
    **{name: (column_key(name),) for name in ("view", "split", "complete", "fps", "n_frames", "status")},
    # `simulate` and the demo write these.
    **{name: (column_key(name),) for name in ("sop_instance_uid", "corrected", "phase")},
}
"""Each meaning, and the `column_key`s that have it. Where a file has several, the first here is used."""

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "tr"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_VIEW_NAMES = {view.lower(): view for view in (*VIEWS, NO_HEART)} | {"4ch": "A4C", "2ch": "A2C", "3ch": "A3C"}


@dataclass
class Label:
    """What somebody says of one clip."""

    path: Path
    """Absolute. The file may be missing only if the labels were read for a comparison."""
    name: str
    """The path as the file gives it."""
    where: str
    """The file and line, for messages."""
    ed_frames: list[int] = field(default_factory=list)
    es_frames: list[int] = field(default_factory=list)
    complete: bool | None = None
    """Every event of the clip is listed."""
    view: str | None = None
    patient: str | None = None
    split: str | None = None
    fps: float | None = None
    n_frames: int | None = None
    reader: str | None = None
    sop_instance_uid: str | None = None
    content_id: str | None = None
    from_model: bool = False
    """It is a model's result that nobody has checked."""


def split_name(text: object) -> str | None:
    """`train`, `validation` or `test`, from the ways that data sets spell them. Any other word gives None."""
    return _SPLIT_NAMES.get(column_key(str(text)).removesuffix("set"))


def by_meaning(cells: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """A row's cells by what they mean, and the names of the columns that mean nothing here.

    Raises:
        ValueError: Two columns have one name, or both hold ED or ES frames, and they differ.
    """
    columns: dict[str, list[str]] = {}
    for name in cells:
        columns.setdefault(column_key(name), []).append(name)
    meant: dict[str, Any] = {}
    for meaning, keys in _COLUMNS.items():
        present = [key for key in keys if key in columns]
        used = present if meaning in EVENT_COLUMNS else present[:1]
        names = [name for key in used for name in columns.pop(key)]
        filled = [cells[name] for name in names if not is_blank(cells[name])]
        if any(value != filled[0] for value in filled):
            raise ValueError(f"two columns give its {meaning}, and they differ. Keep one")
        if names:
            meant[meaning] = filled[0] if filled else None
    return meant, [name for key, names in columns.items() if key for name in names]


def has_label_columns(record: Record) -> bool:
    return names_clips(set(map(column_key, record.cells)))


def frames_of(cells: Mapping[str, Any], kind: str) -> list[int]:
    """The `ed` or `es` frames of a row from `by_meaning`."""
    listed, single = as_frames(cells.get(f"{kind}_frames")), as_frames(cells.get(f"{kind}_frame"))
    if listed and not set(single) <= set(listed):
        raise ValueError(f"{kind}_frame is {single[0]}, which {kind}_frames does not list. Make them agree")
    return listed or single


def details_of(cells: Mapping[str, Any]) -> dict[str, Any]:
    """The other fields of a `Label` that a row from `by_meaning` fills in."""
    split = cells.get("split")
    if split is not None and split_name(split) is None:
        raise ValueError(f"the split must be train, validation or test, not '{split}'")
    details = {
        "view": _view(cells.get("view")),
        "patient": _identifier(cells.get("patient")) or _identifier(cells.get("study")),
        "split": None if split is None else split_name(split),
        "complete": as_answer(cells.get("complete"), "complete"),
        "fps": as_number(cells.get("fps"), "fps") or None,
        "n_frames": as_whole_number(cells.get("n_frames"), "n_frames"),
        "reader": _words(cells.get("reader")) or None,
        "sop_instance_uid": _words(cells.get("sop_instance_uid")) or None,
    }
    return {name: value for name, value in details.items() if value is not None}


def _words(value: object) -> str:
    """Text without the differences that cannot be seen: odd spaces, invisible marks and spellings of an accent."""
    text = unicodedata.normalize("NFKC", as_text(value) or "")
    return " ".join("".join(letter for letter in text if unicodedata.category(letter) != "Cf").split())


def _view(value: object) -> str | None:
    view = _words(value)
    return _VIEW_NAMES.get(view.split()[0].lower(), view) if view else None


def _identifier(value: object) -> str | None:
    """A spreadsheet turns 007 into 7, and pandas turns 7 into 7.0. They are one patient."""
    text = _words(value).casefold()
    number = re.fullmatch(r"0*(\d+)(\.0+)?", text)
    return number[1] if number else text or None
