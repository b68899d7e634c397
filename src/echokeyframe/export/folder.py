"""One output folder: what it holds already, what must go, and its manifest.

Each exported file carries a stamp that names its table and hashes its content. So the files themselves are the record,
and only a file with both our kind of name and our stamp is ever replaced or deleted.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.export.plan import COLUMNS, FILE_NAMES, Kind, Output, Row, path_from, short_hash
from echokeyframe.io import OUR_MARK
from echokeyframe.saving import claimed, written_whole
from echokeyframe.tables import csv_text
from echokeyframe.tables.sheets import find_header, read_text

_STAMP = re.compile(rf"{OUR_MARK} export (\w{{16}}) (\w{{16}})".encode())
_STAMP_WITHIN = 8192


class Stamp(NamedTuple):
    table: str
    digest: str

    def __str__(self) -> str:
        return f"{OUR_MARK} export {self.table} {self.digest}"


class Folder:
    """Where one kind of output goes."""

    def __init__(self, kind: Kind, path: str | os.PathLike, table: Path) -> None:
        self.kind = kind
        self.path = Path(path).resolve()
        self.manifest = self.path / "manifest.csv" if kind in COLUMNS else None
        self._table = short_hash(path_from(self.path, table.resolve()))
        self._found: dict[str, Stamp | None] = {}

    def stamp(self, output: Output) -> str:
        return str(Stamp(self._table, output.digest))

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Make the folder, keep a second export out of it, and take stock."""
        if self.path.is_file():
            raise EchoKeyframeError(f"{self.path}: it is a file, and --{self.kind} takes a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        with claimed(self.path / f".{self.kind}.lock", f"{self.path}: another export is writing to it."):
            names = filter(re.compile(FILE_NAMES[self.kind], re.DOTALL).fullmatch, os.listdir(self.path))
            self._found = {name: _read_stamp(self.path / name) for name in names}
            yield

    def check_is_ours(self, wanted: Iterable[Output]) -> None:
        """Refuse a folder in which this export would destroy somebody's work."""
        tables = {stamp.table for stamp in self._found.values() if stamp}
        if tables and self._table not in tables and not any(map(self.is_current, wanted)):
            raise EchoKeyframeError(f"{self.path}: it holds the export of another table. Choose another folder.")
        if self.manifest and self.manifest.exists():
            header = find_header(read_text(self.manifest), {"source", "file"}.issubset)
            if header is None or not set(header.names) <= set(COLUMNS[self.kind]):
                raise EchoKeyframeError(
                    f"{self.manifest}: it has columns that --{self.kind} does not write, which would be lost. "
                    "Rename it, or choose another folder."
                )

    def is_current(self, output: Output) -> bool:
        stamp = self._found.get(output.name)
        return stamp is not None and stamp.digest == output.digest

    def is_taken(self, output: Output) -> bool:
        """Whether another program has saved a file under this name, perhaps after drawing on ours."""
        return output.name in self._found and self._found[output.name] is None

    def remove_all_but(self, kept: Collection[str]) -> int:
        """Delete the stale files of earlier exports, and count them. The manifest goes first, since it lists them."""
        if self.manifest:
            self.manifest.unlink(missing_ok=True)
        stale = [name for name, stamp in self._found.items() if stamp and name not in kept]
        for name in stale:
            (self.path / name).unlink(missing_ok=True)
            del self._found[name]
        self.remove_unfinished()
        return len(stale)

    def remove_unfinished(self) -> None:
        for path in self.path.glob(".*.partial"):
            if re.fullmatch(FILE_NAMES[self.kind], path.stem[1:]):
                path.unlink(missing_ok=True)

    def write_manifest(self, rows: Iterable[Row]) -> None:
        if self.manifest:
            text = csv_text(rows, COLUMNS[self.kind], with_header=True)
            with written_whole(self.manifest) as partial:
                partial.write_bytes(text.encode(errors="surrogateescape"))


def _read_stamp(path: Path) -> Stamp | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        found = _STAMP.search(file.read(_STAMP_WITHIN))
    return found and Stamp(found[1].decode(), found[2].decode())
