"""The file that `detect` appends to, from one process or several, and that a stopped run goes on with."""

import codecs
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Result
from echokeyframe.tables.cut_off import whole_part
from echokeyframe.tables.entries import Analysis, analyses_by_clip, latest
from echokeyframe.tables.identity import Identity, RealPaths, file_state, name_in_table
from echokeyframe.tables.records import Record, is_json, names_clips, own_names, parse_records
from echokeyframe.tables.rows import COLUMNS, FORMAT_VERSION, ORIGIN_COLUMNS, json_line, result_rows
from echokeyframe.tables.sheets import decode, find_header
from echokeyframe.tables.spreadsheet import csv_text

_ELSEWHERE = "Nothing was changed. Choose another --output."


class ResultsFile:
    """Rows are only ever added. The one thing removed is a clip that a crash left half written.

    Args:
        path: A `.csv` or `.jsonl` file, which need not exist.
        model: The model's name, for people.
        run: A fingerprint of the model and settings. A file holds the results of only one.
        tags: The header fields that each row has a column for.
    """

    def __init__(self, path: Path, model: str, run: str, tags: Sequence[str] = ()) -> None:
        self.path, self._model, self._run = path, model, run
        self._columns = (*COLUMNS, *tags, *ORIGIN_COLUMNS)
        self._delimiter, self._line_end = ",", "\r\n"
        self._earlier: dict[str, list[Analysis]] = {}
        self._real = RealPaths()
        self._lock = FileLock(path.with_name(f".{path.name}.lock"))

    def resume(self, sources: Sequence[str]) -> dict[str, Analysis]:
        """Make the file ready to append to, and find which of `sources` it already has a good result for.

        Raises:
            EchoKeyframeError: The file is not ours, or is of another run. It is left untouched.
        """
        header = b"" if is_json(self.path) else _encode(csv_text([], self._columns, with_header=True))
        with self._lock:
            data = self.path.read_bytes() if self.path.exists() else b""
            if header.startswith(data):
                self._add(header[len(data) :])
                return {}
            text = whole_part(decode(data, self.path), self.path, list(sources))
            self._earlier = analyses_by_clip(self._own_records(text), self.path)
            self._end_at(text, data)
        finished = {source: self._finished(source) for source in sources}
        return {source: analysis for source, analysis in finished.items() if analysis}

    def append(self, result: Result, identity: Identity, tags: Mapping[str, str | None]) -> None:
        """Add a clip's result as its next revision. An error that its last row already gives is not added again."""
        source = result["source"] or ""
        earlier = self._earlier.get(self._real(source), [])
        if result["status"] == "error" and any(_is_same_error(each, result, identity) for each in latest(earlier)):
            return
        added: dict[str, Any] = {
            **tags,
            "model": self._model,
            "run": self._run,
            "path": name_in_table(source, os.fspath(self.path.parent)),
            **identity._asdict(),
            "revision": max((analysis.revision for analysis in earlier), default=0) + 1,
            "format_version": FORMAT_VERSION,
        }
        if is_json(self.path):
            text = json_line(result, added)
        else:
            rows = (row | added for row in result_rows(result))
            text = csv_text(rows, self._columns, delimiter=self._delimiter, line_end=self._line_end)
        with self._lock:
            self._add(_encode(text))

    def _add(self, data: bytes) -> None:
        # Opened afresh each time, since an editor that saves meanwhile puts a new file in the old one's place.
        with self.path.open("ab") as file:
            file.write(data)

    def _own_records(self, text: str) -> list[Record]:
        """The results in the file, once it is known that more can be added to it."""
        try:
            records = parse_records(text, self.path)
        except EchoKeyframeError as error:
            raise EchoKeyframeError(f"cannot add to {error} {_ELSEWHERE}") from None
        results = [record for record in records if record.is_result and record.cells.get("run")]
        if any(not record.cells.get("revision") and "flags" not in record.cells for record in results):
            raise EchoKeyframeError(
                f"{self.path} holds results of release 0.1.0, which is another model or other settings. "
                f"`review`, `export` and `compare` still open it. {_ELSEWHERE}"
            )
        if other := next((record for record in results if record.cells["run"] != self._run), None):
            raise EchoKeyframeError(
                f"{self.path} holds results from another model or other settings: {_made_with(other)}. Nothing was "
                "changed. To go on with it, use the same release, weights, --tag, --ecg, --fps and --crop as then. "
                "To start afresh, choose another --output."
            )
        if not is_json(self.path):
            self._follow_layout(text, records)
        elif text.lstrip().startswith("[") or (records and not results):
            raise EchoKeyframeError(f"{self.path} exists, and is not a results file. {_ELSEWHERE}")
        return results

    def _follow_layout(self, text: str, records: list[Record]) -> None:
        """Write new rows as the file now has them, after a spreadsheet has moved columns or changed the delimiter."""
        header = find_header(text, names_clips)
        assert header is not None, "Its records were parsed."
        columns = tuple(records[-1].cells) if records else own_names(header.names)
        missing = [column for column in self._columns if column not in columns]
        if "run" in missing:
            raise EchoKeyframeError(f"{self.path} exists, and is not a results file. {_ELSEWHERE}")
        if missing:
            raise EchoKeyframeError(f"{self.path} lacks the columns {', '.join(missing)}. {_ELSEWHERE}")
        self._columns, self._delimiter = columns, header.delimiter
        self._line_end = "\r\n" if "\r" in text else "\n"

    def _end_at(self, text: str, data: bytes) -> None:
        """Drop what follows `text` in the file, and make sure that its last line is closed."""
        size = len(_encode(text)) + (len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0)
        if size < len(data):
            os.truncate(self.path, size)
        if text and not text.endswith("\n"):
            self._add(b"\n" if is_json(self.path) or text.endswith("\r") else self._line_end.encode())

    def _finished(self, source: str) -> Analysis | None:
        for analysis in latest(self._earlier.get(self._real(source), [])):
            is_done = analysis.cells["status"] != "error" and analysis.identity.content_id is not None
            if is_done and file_state(source, analysis.identity) == "same":
                return analysis
        return None


def _made_with(record: Record) -> str:
    columns = list(record.cells)
    # `detect` writes the tags just before the model's name.
    written = columns[: columns.index("model")] if "model" in columns else []
    tags = [column for column in written if column[:1].isupper()]
    return " ".join([f"--model {record.cells.get('model')}", *(f"--tag {tag}" for tag in tags)])


def _is_same_error(earlier: Analysis, result: Result, identity: Identity) -> bool:
    stored = earlier.read().result

    def cause(failed: Result) -> str:
        return (failed["error"] or "").replace(failed["source"] or "", "")

    return earlier.identity.content_id == identity.content_id and cause(stored) == cause(result)


def _encode(text: str) -> bytes:
    # A file name that is not UTF-8 keeps its own bytes.
    return text.encode(errors="surrogateescape")
