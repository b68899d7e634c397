"""Finds the label files in a folder of clips."""

import os
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.tables.decisions import decisions_path
from echokeyframe.tables.label_cells import has_label_columns
from echokeyframe.tables.table import read_records

_USUAL_NAMES = ("labels.csv", "labels.jsonl")
_SUFFIXES = (".csv", ".jsonl", ".json")
_NEVER_LABELS = ("manifest.csv", ".decisions.jsonl")
"""`export` and `review` write these, and both have columns that look like labels."""


def find_label_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files that hold a folder's labels, and the other tables in it, which are not used.

    `labels.csv` or `labels.jsonl` stands alone. Without one, every label file, demo download and reviewed results
    table below the folder counts. A table that nobody has reviewed holds only a model's guesses, so it does not.
    """
    usual = [folder / name for name in _USUAL_NAMES if (folder / name).is_file()]
    if usual:
        return usual[:1], usual[1:]
    tables = sorted(
        Path(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
        if name.lower().endswith(_SUFFIXES) and not name.endswith(_NEVER_LABELS) and not name.startswith(".")
    )
    holds_labels = {table: _holds_labels(table) for table in tables}
    return [table for table in tables if holds_labels[table]], [table for table in tables if not holds_labels[table]]


def _holds_labels(path: Path) -> bool:
    try:
        records = read_records(path)
    except EchoKeyframeError:
        return False
    if not records:
        return False
    return decisions_path(path).exists() if records[0].cells.get("run") else has_label_columns(records[0])
