"""Labels for training, evaluating and comparing, from label files, results tables and their readers' decisions."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.tables.decisions import RESERVED_NAMES
from echokeyframe.tables.entries import Entry, read_entries
from echokeyframe.tables.identity import RealPaths, find_named
from echokeyframe.tables.label_cells import NO_HEART, Label, by_meaning, details_of, frames_of, has_label_columns
from echokeyframe.tables.merging import merged, with_details
from echokeyframe.tables.records import Record
from echokeyframe.tables.table import Checked, Table, read_records
from echokeyframe.tables.values import as_answer, as_text

_SHOWN_NAMES = 3
_DISPUTED = "its readers disagree"


@dataclass
class Labels:
    """Each clip's label, and an account of everything that was left out."""

    clips: list[Label] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each other clip was left out, by its real path. A reason reads on from "because"."""
    notes: list[str] = field(default_factory=list)
    """Sentences that the user should see, such as which columns were ignored."""

    @property
    def skipped(self) -> Counter[str]:
        """How many clips were left out for each reason."""
        return Counter(self.left_out.values())


def split_who(source: str | Path) -> tuple[Path, str | None]:
    """`results.csv@alice` as the file and whose events are meant. A file whose name holds an @ is just that file."""
    text = os.fspath(source)
    if not os.path.exists(text):
        for position in (index for index, letter in enumerate(text) if letter == "@"):
            if os.path.isfile(text[:position]):
                return Path(text[:position]), text[position + 1 :]
    return Path(text), None


def read_labels(
    source: str | Path | Sequence[Path], folder: Path | None = None, *, for_comparison: bool = False
) -> Labels:
    """Read a label file, a results table or a demo download. `docs/labels.md` gives the rules.

    Args:
        source: A file, or several that are read as one. `FILE@WHO` takes only the events of one reader, of the
            `model`, of everything `checked`, or of the `ecg`. By default a table gives its checked clips once
            anybody has reviewed it, and all of its rows until then.
        folder: Where a label file's paths start. By default it is the file's own folder.
        for_comparison: Keep clips whose files are gone, and those that a review has not reached. Each result is
            taken to list all of its events.

    Raises:
        EchoKeyframeError: A file cannot be read, a cell is unclear, or rows disagree. It names the line.
    """
    files, who = (source, None) if isinstance(source, Sequence) and not isinstance(source, str) else _one_file(source)
    reading = _Reading(who, for_comparison)
    for file in files:
        records = read_records(file)
        if results := [record for record in records if record.is_result]:
            reading.add_table(_table(file, results, folder))
        own = [record for record in records if not record.is_result]
        if own and not any(map(has_label_columns, own)):
            found = ", ".join(own[0].cells)
            raise EchoKeyframeError(f"{file}: expected columns ed_frames and es_frames, and a path, and found {found}.")
        reading.add_rows(((f"{file}, line {record.line}", record.cells) for record in own), folder or file.parent)
    return reading.finish(", ".join(map(str, files[:_SHOWN_NAMES])))


def labels_from_records(records: Iterable[tuple[str, Mapping[str, Any]]], folder: Path) -> Labels:
    """As `read_labels`, for rows that come from elsewhere. Each is its place, for messages, and its cells."""
    reading = _Reading(who=None, for_comparison=False)
    reading.add_rows(records, folder)
    return reading.finish(str(folder))


def _one_file(source: str | Path) -> tuple[list[Path], str | None]:
    path, who = split_who(source)
    return [path], who


def _table(file: Path, records: list[Record], folder: Path | None) -> Table:
    """Rows that a `reader` column keeps apart are read apart, so one clip may have an entry for each reader."""
    reader_column = next((name for name in records[0].cells if "reader" in by_meaning({name: "-"})[0]), None)
    is_on_every_row = reader_column and all(record.cells.get(reader_column) for record in records)
    by_reader = defaultdict(list)
    for record in records:
        by_reader[record.cells[reader_column] if reader_column and is_on_every_row else None].append(record)
    return Table(file, [entry for rows in by_reader.values() for entry in read_entries(rows, file, folder)])


class _Reading:
    """Collects every row's label, and then settles each clip."""

    def __init__(self, who: str | None, for_comparison: bool) -> None:
        is_reserved = who is not None and who.casefold() in RESERVED_NAMES
        self._who = " ".join(who.split()).casefold() if who else None
        self._reader = None if is_reserved else self._who
        self._for_comparison = for_comparison
        self._labels = Labels()
        self._rows: dict[str, list[Label]] = defaultdict(list)
        self._readers: set[str] = set()
        self._named: dict[str, list[str]] = defaultdict(list)
        self._ignored: dict[str, None] = {}
        self._real = RealPaths()

    def add_rows(self, records: Iterable[tuple[str, Mapping[str, Any]]], folder: Path) -> None:
        """A user's own rows."""
        for where, record in records:
            try:
                self._add_row(where, record, os.fspath(folder))
            except ValueError as error:
                raise EchoKeyframeError(f"{where}: {error}.") from None

    def _add_row(self, where: str, record: Mapping[str, Any], folder: str) -> None:
        cells, ignored = by_meaning(record)
        details = details_of(cells)
        if self._who in ("model", "ecg"):
            raise ValueError(f"'{self._who}' needs a results table, and this is a label file")
        self._ignored |= dict.fromkeys(ignored)
        name = as_text(cells.get("path"))
        if name is None or cells.get("status") in ("error", "skipped"):
            self._skip(where, "it names no readable clip")
            return
        path = self._real.in_real_folder(find_named(folder, name) or os.path.join(folder, name))
        self._add(Label(Path(path), name.strip(), where, frames_of(cells, "ed"), frames_of(cells, "es"), **details))

    def add_table(self, table: Table) -> None:
        """Rows that echokeyframe wrote, with the decisions beside them."""
        self._readers.update(table.readers)
        is_reviewed = any(table.decisions(entry) for entry in table.entries)
        for entry in table.entries:
            ignores_readers = self._who in ("model", "ecg")
            checked = Checked(entry.result, "unchecked") if ignores_readers else table.checked(entry, self._reader)
            if entry.conflict and not checked.readers and not (self._reader and is_reviewed):
                raise EchoKeyframeError(entry.conflict)
            label = self._entry_label(table, entry, checked)
            if reason := self._reason_to_skip(entry, checked, label, is_reviewed):
                self._skip(entry.key, reason, entry.name if checked.state == "disputed" else None)
            else:
                self._add(label)

    def _entry_label(self, table: Table, entry: Entry, checked: Checked) -> Label:
        where, result = f"{table.path}, line {entry.line}", checked.result
        try:
            cells = by_meaning(entry.tags)[0]
            details = details_of(cells | {key: result[key] for key in ("view", "fps", "n_frames", "sop_instance_uid")})
            was_corrected = as_answer(cells.get("corrected"), "corrected")
            on_other_rows = [details_of(by_meaning(tags)[0]) for tags in entry.other_tags]
        except ValueError as error:
            raise EchoKeyframeError(f"{where}: {error}.") from None
        label = Label(entry.path, entry.name, where, result["ed_frames"], result["es_frames"], **details)
        label.content_id = entry.content_id
        for other in on_other_rows:
            label = with_details(label, Label(entry.path, entry.name, where, **other))
        if self._who == "ecg":
            return replace(label, ed_frames=result["r_wave_frames"] or [], es_frames=[], complete=False)
        if checked.readers:
            label.complete, label.reader = True, self._reader
        label.from_model = not (checked.readers or entry.edited or was_corrected or label.complete or label.reader)
        label.complete = label.complete or self._for_comparison
        if label.complete and result["status"] == "no_heartbeat":
            label.view = NO_HEART
        return label

    def _reason_to_skip(self, entry: Entry, checked: Checked, label: Label, is_reviewed: bool) -> str | None:
        if checked.result["status"] == "skipped":
            return "it is not a cine"
        if checked.result["status"] == "error":
            return "it could not be analysed"
        if entry.file_state() == "changed":
            return "its file has changed since it was analysed"
        if self._who == "ecg":
            return None if label.ed_frames else "no ECG was read in it"
        if checked.state == "disputed" and checked.readers:
            return _DISPUTED
        only_checked = self._who == "checked" or (self._who is None and is_reviewed and not self._for_comparison)
        return "nobody has checked it" if only_checked and label.from_model else None

    def _add(self, label: Label) -> None:
        self._readers.update(filter(None, [label.reader]))
        self._rows[self._real(os.fspath(label.path))].append(label)

    def _skip(self, key: str, reason: str, name: str | None = None) -> None:
        self._labels.left_out[key] = reason
        if name:
            self._named[f"Left out because {reason}"].append(name)

    def finish(self, source: str) -> Labels:
        known = {reader.casefold(): reader for reader in sorted(self._readers)}
        if self._reader and self._reader not in known:
            readers = ", ".join(known.values()) or "none"
            raise EchoKeyframeError(f"{source}: it has no reader named '{self._reader}'. Its readers: {readers}.")
        for key, rows in self._rows.items():
            # Where several files are read as one, a clip that one of them leaves out may be labelled in another.
            is_disputed = self._labels.left_out.get(key) == _DISPUTED
            if not is_disputed and (label := self._settle(key, rows)):
                self._labels.left_out.pop(key, None)
                self._labels.clips.append(label)
        unchecked = sum(label.from_model for label in self._labels.clips)
        if unchecked and self._who is None and not self._for_comparison:
            self._labels.notes.append(f"{source}: Clips whose labels are a model's, and unchecked: {unchecked}.")
        if self._ignored:
            self._labels.notes.append(f"{source}: These columns were ignored: {', '.join(self._ignored)}.")
        for topic, names in self._named.items():
            more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
            self._labels.notes.append(f"{source}: {topic}: {', '.join(names[:_SHOWN_NAMES])}{more}.")
        if self._labels.skipped[_DISPUTED]:
            self._labels.notes.append(f"Add @NAME to the file's name to take one reader: {', '.join(known.values())}.")
        return self._labels

    def _settle(self, key: str, rows: list[Label]) -> Label | None:
        """One clip's label, if its readers agree on it."""
        by_reader = defaultdict(list)
        for row in rows:
            by_reader[(row.reader or "").casefold()].append(row)
        if self._reader and self._reader not in by_reader:
            self._skip(key, f"{self._reader} has not checked it")
            return None
        label, *others = [merged(each) for reader, each in by_reader.items() if self._reader in (None, reader)]
        if any((other.ed_frames, other.es_frames) != (label.ed_frames, label.es_frames) for other in others):
            self._skip(key, _DISPUTED, label.name)
            return None
        for other in others:
            label = with_details(label, other)
        if len({row.split for row in rows} - {None}) > 1:
            self._named["Listed in two splits, and kept in the held-out one"].append(label.name)
        if set(label.ed_frames) & set(label.es_frames):
            self._skip(key, "one frame is both ED and ES", label.name)
        elif not self._for_comparison and not label.path.exists():
            self._skip(key, "its clip is missing", label.name)
        else:
            return label
        return None
