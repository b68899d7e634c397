"""From a table's rows to its clips: which rows belong together, which file they mean, and which result is latest."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Result
from echokeyframe.tables.identity import FileState, Identity, RealPaths, file_state, find_named, identify
from echokeyframe.tables.records import Record
from echokeyframe.tables.rows import COLUMNS, FORMAT_VERSION, ORIGIN_COLUMNS
from echokeyframe.tables.stored import Stored, read_stored
from echokeyframe.tables.values import as_answer, as_text, as_whole_number

_OWN_KEYS = {*COLUMNS, *ORIGIN_COLUMNS, "events", "beats", "curves"}
_SAME_RESULT = ("path", "source", "revision", "run", "content_id", "sop_instance_uid", "n_frames")
"""CSV rows that agree on these are the beats of one result, wherever sorting has put them."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One clip of a table, with its latest result."""

    result: Result
    path: Path
    """Where the clip's file is, or should be. It is absolute."""
    key: str
    """The same path with every link resolved. No two entries of a table share one."""
    name: str
    """Its path as the table gives it, from the table's folder."""
    identity: Identity = field(default_factory=Identity)
    tags: dict[str, Any] = field(default_factory=dict)
    """The `--tag` columns, and any that a user has added."""
    model: str | None = None
    edited: bool = False
    """A person has changed its frames in the table itself, and `result` follows that."""
    conflict: str | None = None
    """How its rows contradict each other, naming their line. `result` cannot then be trusted."""
    line: int = 0
    other_tags: tuple[dict[str, Any], ...] = ()
    """The same columns on each of its rows where they differ from `tags`."""

    @property
    def content_id(self) -> str | None:
        """None in format 1, which did not record it."""
        return self.identity.content_id

    @cached_property
    def content_to_decide(self) -> str | None:
        """What a decision is tied to: the content that was analysed or, in format 1, the file as it is now."""
        return self.content_id or identify(self.path).content_id

    def file_state(self) -> FileState:
        """Whether the clip's file is still the one that was analysed."""
        return file_state(self.path, self.identity)


@dataclass(eq=False)
class Analysis:
    """The rows of one result, before they are read in full."""

    records: list[Record]
    name: str
    revision: int
    identity: Identity
    path: str = ""
    key: str = ""
    is_found: bool = False

    @property
    def cells(self) -> dict[str, Any]:
        return self.records[0].cells

    @property
    def needs_review(self) -> bool:
        with suppress(ValueError):
            return bool(as_answer(self.cells.get("needs_review"), "needs_review"))
        return True

    def read(self) -> Stored:
        return read_stored(self.records)


def analyses_by_clip(records: Iterable[Record], table: Path, folder: Path | None = None) -> dict[str, list[Analysis]]:
    """Every result in a table, by its clip's real path.

    Args:
        folder: Where to look for a clip that is not where the table says.
    """
    finder, real = _Finder(table, folder), RealPaths()
    by_clip = defaultdict(list)
    for rows in _rows_by_result(records):
        analysis = _analysis(rows, table)
        found = finder.find(analysis)
        analysis.is_found = found is not None
        analysis.path = real.in_real_folder(found or os.path.join(finder.home, analysis.name))
        analysis.key = real(analysis.path)
        by_clip[analysis.key].append(analysis)
    return by_clip


def read_entries(records: Iterable[Record], table: Path, folder: Path | None = None) -> list[Entry]:
    """Each clip once, in the order in which the table first names them."""
    by_clip = [latest(analyses) for analyses in analyses_by_clip(records, table, folder).values()]
    found_content = {analyses[0].identity.content_id for analyses in by_clip if analyses[0].is_found} - {None}
    # A clip that was renamed and analysed again is one clip, not a missing one and a new one.
    kept = [each for each in by_clip if each[0].is_found or each[0].identity.content_id not in found_content]
    return [_entry(analyses, table) for analyses in kept]


def latest(analyses: list[Analysis]) -> list[Analysis]:
    """One clip's last result from each run. There are several only where tables were joined."""
    if len(analyses) == 1:
        return analyses
    last: dict[object, int] = {}
    for analysis in analyses:
        run = analysis.cells.get("run")
        last[run] = max(analysis.revision, last.get(run, 0))
    return [analysis for analysis in analyses if analysis.revision == last[analysis.cells.get("run")]]


def _rows_by_result(records: Iterable[Record]) -> Iterator[list[Record]]:
    results: dict[object, list[Record]] = defaultdict(list)
    for position, record in enumerate(records):
        is_whole_result = "events" in record.cells
        results[position if is_whole_result else tuple(map(record.cells.get, _SAME_RESULT))].append(record)
    yield from results.values()


def _analysis(rows: list[Record], table: Path) -> Analysis:
    line, cells = rows[0]
    try:
        version = as_whole_number(cells.get("format_version"), "format_version") or 1
        revision = as_whole_number(cells.get("revision"), "revision") or 0
    except ValueError as error:
        raise EchoKeyframeError(f"{table}, line {line}: {error}.") from None
    if version > FORMAT_VERSION:
        raise EchoKeyframeError(f"{table}: a later release wrote it, in format {version}. Upgrade echokeyframe.")
    name = _text(cells, "path") or _text(cells, "source") or ""
    return Analysis(rows, name, revision, Identity(cells.get("content_id") or None, cells.get("file_stamp") or None))


def _text(cells: dict[str, Any], column: str) -> str | None:
    """Only CSV escapes its text."""
    value = cells.get(column)
    return str(value) if value and "events" in cells else as_text(value)


class _Finder:
    """Finds the file that a row means."""

    def __init__(self, table: Path, folder: Path | None) -> None:
        self.home = os.path.realpath(table.parent)
        self._folder = None if folder is None else os.path.realpath(folder)

    def find(self, analysis: Analysis) -> str | None:
        if not analysis.name:
            return None
        has_own_path = bool(analysis.cells.get("path"))
        start = self.home if has_own_path else self._folder or self.home
        if found := find_named(start, analysis.name):
            return found
        if not analysis.cells.get("run"):
            return None
        # The table was moved without its clips, or is of format 1, whose paths start wherever the command was run.
        source = _text(analysis.cells, "source") or analysis.name
        folders = [*filter(None, [self._folder]), self.home, os.getcwd(), *map(str, Path(self.home).parents)]
        candidates = {os.path.realpath(path) for folder in folders if (path := find_named(folder, source))}
        matches = sorted(path for path in candidates if file_state(path, analysis.identity) == "same")
        is_certain = len(matches) == 1 or analysis.identity.content_id is not None
        return matches[0] if matches and is_certain else None


def _entry(analyses: list[Analysis], table: Path) -> Entry:
    entries = [_single_entry(analysis, table) for analysis in analyses]
    if len(entries) == 1:
        return entries[0]
    entry = next((entry for entry in entries if entry.file_state() == "same"), entries[0])
    for other in entries:
        if conflict := other.conflict or _difference(entry, other, table):
            return replace(entry, conflict=conflict)
    return replace(entry, other_tags=tuple(tags for other in entries for tags in (other.tags, *other.other_tags)))


def _single_entry(analysis: Analysis, table: Path) -> Entry:
    stored = analysis.read()
    tags_by_row = [_extra_cells(record.cells) for record in analysis.records]
    # A user may fill in a column on any one of a clip's rows.
    tags = dict(tags_by_row[0])
    for row in tags_by_row[1:]:
        tags |= {column: value for column, value in row.items() if tags.get(column) is None}
    return Entry(
        result=stored.result,
        path=Path(analysis.path),
        key=analysis.key,
        name=analysis.name,
        identity=analysis.identity,
        tags=tags,
        model=_text(analysis.cells, "model"),
        edited=stored.edited,
        conflict=stored.conflict and f"{table}, {stored.conflict}.",
        line=analysis.records[0].line,
        other_tags=tuple(row for row in tags_by_row if row != tags),
    )


def _extra_cells(cells: dict[str, Any]) -> dict[str, Any]:
    columns = _extra_columns(tuple(cells))
    return {column: cells[column] if "events" in cells else as_text(cells[column]) for column in columns}


@lru_cache(maxsize=16)
def _extra_columns(columns: tuple[str, ...]) -> list[str]:
    return [column for column in columns if column not in _OWN_KEYS and column.strip("_")]


def _difference(entry: Entry, other: Entry, table: Path) -> str | None:
    first, second = sorted((entry.line, other.line))
    where = f"{table}, lines {first} and {second}"
    contents = {entry.content_id, other.content_id} - {None}
    result, rival = entry.result, other.result
    if len(contents) > 1 or (result["sop_instance_uid"], result["n_frames"]) != (
        rival["sop_instance_uid"],
        rival["n_frames"],
    ):
        return f"{where}: these are two clips with one name, '{entry.name}'. Give each its own path."
    if (result["ed_frames"], result["es_frames"]) != (rival["ed_frames"], rival["es_frames"]):
        return f"{where}: they give different frames for '{entry.name}'. Keep one."
    return None
