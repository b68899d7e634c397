"""A results file that several processes append to, and that a stopped run goes on with."""

import csv
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Result
from echokeyframe.tables import COLUMNS, csv_text, result_rows
from echokeyframe.tables.spreadsheet import unescape_cell

FORMAT_VERSION = 1
_COLUMNS = (*COLUMNS, "model", "run")


class _Entry(NamedTuple):
    source: str
    status: str
    run: str
    data: bytes


def clip_key(path: str) -> str:
    """One clip, however its path was spelled."""
    return os.path.realpath(path)


class ResultsFile:
    """Every row carries `run`, a fingerprint of the model and settings, so the file needs nothing beside it."""

    def __init__(self, path: Path, model: str, run: str) -> None:
        self.path, self.stamp = path, {"model": model, "run": run}
        self.is_csv = path.suffix.lower() == ".csv"
        self._header = _encode(csv_text([], _COLUMNS, with_header=True)) if self.is_csv else b""
        self._lock = FileLock(path.with_name(f".{path.name}.lock"))

    def resume(self, retry: Collection[str]) -> dict[str, str]:
        """Each finished clip's status by `clip_key`. Drops a half-written last entry, and the errors of `retry`."""
        with self._lock:
            if not self.path.exists() or not self.path.stat().st_size:
                self.path.write_bytes(self._header)
            partial = self.path.with_name(f".{self.path.name}.partial")
            try:
                with self.path.open("rb") as old, partial.open("wb") as new:
                    finished = self._copy_finished(old, new, retry)
                if partial.stat().st_size != self.path.stat().st_size:
                    partial.chmod(self.path.stat().st_mode)
                    partial.replace(self.path.resolve())
            finally:
                partial.unlink(missing_ok=True)
        return finished

    def append(self, result: Result) -> None:
        if self.is_csv:
            text = csv_text((row | self.stamp for row in result_rows(result)), _COLUMNS)
        else:
            text = json.dumps({**result, **self.stamp, "format_version": FORMAT_VERSION}) + "\n"
        with self._lock, self.path.open("ab") as file:
            file.write(_encode(text))

    def _copy_finished(self, old: BinaryIO, new: BinaryIO, retry: Collection[str]) -> dict[str, str]:
        finished = {}
        new.write(self._header)
        try:
            for entry in self._csv_entries(old) if self.is_csv else _json_entries(old):
                if entry.run != self.stamp["run"]:
                    raise EchoKeyframeError(
                        f"{self.path} holds results from another model or other settings. Choose another --output."
                    )
                if entry.status != "error" or clip_key(entry.source) not in retry:
                    finished[clip_key(entry.source)] = entry.status
                    new.write(entry.data)
        except (ValueError, LookupError, TypeError, csv.Error):
            raise EchoKeyframeError(
                f"{self.path} exists, and is not a results file as echokeyframe wrote it. Choose another --output."
            ) from None
        return finished

    def _csv_entries(self, file: BinaryIO) -> Iterator[_Entry]:
        if file.readline() != self._header:
            raise ValueError
        lines: list[bytes] = []

        def whole_lines() -> Iterator[str]:
            for line in file:
                if line.endswith(b"\n"):
                    lines.append(line)
                    yield line.decode(errors="surrogateescape")

        for row in csv.DictReader(whole_lines(), _COLUMNS):
            if row["run"] is not None and (row["beat"] or "0") == row["n_beats"]:
                yield _Entry(unescape_cell(row["source"]), row["status"], row["run"], b"".join(lines))
                lines.clear()


def _json_entries(file: BinaryIO) -> Iterator[_Entry]:
    opening = b'{"source": '
    for line in file:
        is_half_written = (
            not line.endswith(b"}\n") and line[: len(opening)] == opening[: len(line)] and not _is_json(line)
        )
        if not is_half_written or line.endswith(b"\n"):
            row = json.loads(line)
            yield _Entry(row["source"], row["status"], row["run"], line.rstrip(b"\n") + b"\n")


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def _encode(text: str) -> bytes:
    # A file name that is not UTF-8 keeps its own bytes.
    return text.encode(errors="surrogateescape")
