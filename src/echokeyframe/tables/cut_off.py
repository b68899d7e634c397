"""Finds where a results file stops being whole, after a full disk or a power cut in the middle of a write."""

import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

from echokeyframe.tables.records import STATUSES, is_json, names_clips, own_names
from echokeyframe.tables.rows import frames_check
from echokeyframe.tables.sheets import Header, find_header
from echokeyframe.tables.spreadsheet import unescape_cell
from echokeyframe.tables.values import as_frames

_JSON_OPENING = '{"source": '


class _Row(NamedTuple):
    start: int
    cells: dict[str, str]


def whole_part(text: str, path: Path, sources: list[str] | None = None) -> str:
    """`text` without a clip that was only half written.

    A file that ends between two rows is whole, since that is how it looks when a person deletes its last row.

    Args:
        sources: The clips of this run. A last line that is too short to judge is ours only if it starts one of them.
    """
    text = text.rstrip("\0")  # What a file system leaves where it grew a file and never filled it.
    return _whole_json(text) if is_json(path) else _whole_csv(text, sources or [])


def _whole_json(text: str) -> str:
    last = text[text.rfind("\n") + 1 :]
    starts_as_ours = last[: len(_JSON_OPENING)] == _JSON_OPENING[: len(last)]
    ends_as_ours = '"format_version"' in last and last.rstrip().endswith("}")
    if not starts_as_ours or ends_as_ours:
        return text
    try:
        json.loads(last)
    except ValueError:
        return text.removesuffix(last)
    return text


def _whole_csv(text: str, sources: list[str]) -> str:
    is_inside_quotes = text.count('"') % 2 == 1
    if text.endswith("\n") and not is_inside_quotes:
        return text
    header = find_header(text, names_clips)
    if header is None or "run" not in header.names:
        return text
    *rows, last = _rows(text, header)
    last_column = "format_version" if "format_version" in header.names else "run"
    if last.cells.get(last_column) or not _is_ours(last, sources):
        return text
    return text[: _start_of_clip(rows, last)]


def _rows(text: str, header: Header) -> list[_Row]:
    stream, names = io.StringIO(text, newline=""), own_names(header.names)
    rows, start = [], 0
    for cells in csv.reader(iter(stream.readline, ""), delimiter=header.delimiter):
        rows.append(_Row(start, dict(zip(names, cells, strict=False))))
        start = stream.tell()
    return rows


def _is_ours(fragment: _Row, sources: list[str]) -> bool:
    source, status = fragment.cells.get("source", ""), fragment.cells.get("status")
    if any("\n" in cell for column, cell in fragment.cells.items() if column not in ("source", "error", "path")):
        return False  # A stray quote, which has swallowed the rows below it.
    if status:
        return any(known.startswith(status) for known in STATUSES)
    # A name can be cut in the middle of a character, or just after its apostrophe.
    start = unescape_cell(source).encode(errors="ignore").decode()
    return source == "'" or any(known.startswith(start) for known in sources)


def _start_of_clip(rows: list[_Row], fragment: _Row) -> int:
    """Where the fragment's clip begins, if its earlier beats are just above it and nobody has edited them."""
    above = rows[-1].cells if rows else {}
    written = int(above["beat"]) if above.get("beat", "").isdecimal() else 0
    if not 0 < written <= len(rows) or above["beat"] == above.get("n_beats"):
        return fragment.start
    expected = "\0".join([above["source"], above["status"], str(written + 1)])
    found = "\0".join(fragment.cells[column] for column in ("source", "status", "beat") if column in fragment.cells)
    beats = rows[-written:]
    is_next_beat = expected.startswith(found.encode(errors="ignore").decode())
    return beats[0].start if is_next_beat and _are_untouched([row.cells for row in beats]) else fragment.start


def _are_untouched(beats: list[dict[str, str]]) -> bool:
    first = beats[0]
    try:
        ed_frames, es_frames = as_frames(first["ed_frames"]), as_frames(first["es_frames"])
        return first.get("frames_check") == frames_check(ed_frames, es_frames) and all(
            (beat["source"], beat["beat"]) == (first["source"], str(number))
            and int(beat["ed_frame"]) in ed_frames
            and int(beat["es_frame"]) in es_frames
            for number, beat in enumerate(beats, 1)
        )
    except (ValueError, KeyError):
        return False
