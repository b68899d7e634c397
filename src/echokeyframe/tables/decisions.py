"""What readers decided about a table's clips: a file of JSON Lines beside it, which is only ever appended to."""

import json
import os
import threading
from collections import defaultdict
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock

from echokeyframe.errors import EchoKeyframeError

Verdict = Literal["accepted", "corrected", "no_heart", "withdrawn"]
"""`withdrawn` takes back the reader's earlier decision."""
RESERVED_NAMES = ("model", "checked", "ecg")
"""They stand where a reader's name can, as in `results.csv@model`."""

_FORMAT_VERSION = 1
_LONGEST_NAME = 64
_OPENING = b'{"reader": '


@dataclass(frozen=True)
class Decision:
    """It holds the frames themselves, so it means the same whatever later happens to the table."""

    reader: str
    time: str
    """ISO 8601, with the time zone."""
    verdict: Verdict
    path: str
    """The clip, as the table names it."""
    content_id: str | None
    ed_frames: list[int] = field(default_factory=list)
    es_frames: list[int] = field(default_factory=list)
    times_s: list[float] | None = None
    """The time of each ED and then of each ES, where the clip's own frame times were at hand."""


def decisions_path(table: Path) -> Path:
    """`results.csv` keeps its decisions in `results.decisions.jsonl`."""
    return table.with_name(f"{table.stem}.decisions.jsonl")


def check_reader(name: str) -> str:
    """`name` with its spaces tidied.

    Raises:
        EchoKeyframeError: It is empty or too long, holds a slash or a control character, or is a reserved word.
    """
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable() or set(name) & set("/\\"):
        raise EchoKeyframeError(f"a reader's name must have 1 to {_LONGEST_NAME} characters, and no slash.")
    if name.casefold() in RESERVED_NAMES:
        raise EchoKeyframeError(f"'{name}' cannot be a reader's name, since `compare` gives it another meaning.")
    return name


class DecisionLog:
    """The decisions in one file, kept up to date as this process and others append to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"))
        self._thread_lock = threading.RLock()
        self._forget()
        self.refresh()

    def _forget(self) -> None:
        self._by_content: dict[str | None, list[Decision]] = defaultdict(list)
        self._paths: set[str] = set()
        self._readers: dict[str, str] = {}
        self._bytes_read, self._lines_read, self._last_bytes = 0, 0, b""

    @property
    def readers(self) -> list[str]:
        """Names differ only if more than their case does. Each is spelled as it first was."""
        with self._thread_lock:
            return sorted(self._readers.values())

    def spelling(self, reader: str) -> str:
        return self._readers.get(reader.casefold(), reader)

    def names_path(self, path: str) -> bool:
        return path in self._paths

    def about(self, content_id: str | None) -> list[Decision]:
        """Every decision on a clip's content, oldest first."""
        with self._thread_lock:
            return list(self._by_content.get(content_id, ()))

    def refresh(self) -> None:
        """Read what was appended since the last call."""
        with self._thread_lock:
            try:
                with self.path.open("rb") as file:
                    file.seek(self._bytes_read - len(self._last_bytes))
                    if file.read(len(self._last_bytes)) != self._last_bytes:  # Somebody has edited it.
                        self._forget()
                        file.seek(0)
                    for line in file:
                        self._take(line)
            except FileNotFoundError:
                self._forget()

    def append(self, decision: Decision) -> None:
        """Return only once the decision is on the disk."""
        line = json.dumps(asdict(decision) | {"format_version": _FORMAT_VERSION}).encode() + b"\n"
        with self._thread_lock, self._file_lock:
            with self.path.open("a+b") as file:
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # A line that was cut off is closed, and readers pass over it.
                        line = b"\n" + line
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
            self.refresh()

    def _take(self, line: bytes) -> None:
        decision = self._parse(line.strip(b"\0 \t\r\n\xef\xbb\xbf"))
        if decision:
            self._by_content[decision.content_id].append(decision)
            self._paths.add(decision.path)
            self._readers.setdefault(decision.reader.casefold(), decision.reader)
        # An open last line may still be growing, so it is read again next time. A decision twice says the same.
        if line.endswith(b"\n"):
            self._bytes_read += len(line)
            self._lines_read += 1
            self._last_bytes = line

    def _parse(self, line: bytes) -> Decision | None:
        was_cut_off = line[: len(_OPENING)] == _OPENING[: len(line)] and not line.endswith(b"}")
        if was_cut_off:
            return None
        where = f"{self.path}, line {self._lines_read + 1}"
        try:
            stored = json.loads(line)
            if stored.get("format_version", 1) > _FORMAT_VERSION:
                raise EchoKeyframeError(f"{where}: a later release wrote it. Upgrade echokeyframe.")
            decision = Decision(**{key.name: stored[key.name] for key in fields(Decision) if key.name in stored})
            frames = [*decision.ed_frames, *decision.es_frames]
            is_sound = decision.verdict in get_args(Verdict) and all(type(frame) is int for frame in frames)
            if is_sound and isinstance(decision.reader, str):
                return decision
        except (ValueError, TypeError, AttributeError):
            if line.startswith(_OPENING) and b'"format_version"' not in line:
                return None  # Cut off just after a brace in a name.
        raise EchoKeyframeError(f"{where}: it is not a decision as `review` writes them. Mend or delete that line.")
