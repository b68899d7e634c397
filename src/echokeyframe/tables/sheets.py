"""Reads CSV files as people save them."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.tables.spreadsheet import BYTE_ORDER_MARK

HeaderTest = Callable[[set[str]], bool]
"""Whether a row with these `column_key`s is a header."""

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 20
"""How far down the header may be."""

# The csv module's own limit is passed by the frames of one long recording, or by a curve in a label file.
csv.field_size_limit(max(csv.field_size_limit(), 2**26))


class Header(NamedTuple):
    names: tuple[str, ...]
    delimiter: str


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """One key for every spelling of a column's name, such as "ED Frames" and "ed_frames"."""
    return re.sub(r"[\W_]+", "", name.lower())


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise EchoKeyframeError(f"{path}: {error.strerror}.") from None


def decode(data: bytes, path: Path) -> str:
    """A file that declares itself UTF-8 may still hold the raw bytes of a file name that is not."""
    try:
        return data.decode("utf-8-sig", "surrogateescape" if data.startswith(codecs.BOM_UTF8) else "strict")
    except UnicodeDecodeError:
        raise EchoKeyframeError(f"{path}: it is not UTF-8 text. In Excel, save it as 'CSV UTF-8'.") from None


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def read_sheet(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells by `column_key`.

    Raises:
        EchoKeyframeError: The file cannot be read, or no row near its top has every `required` column.
    """
    keys = set(map(column_key, required))
    rows = sheet_rows(read_text(path), path, keys.issubset, f"a header with the columns {', '.join(required)}")
    return [
        (line, {column_key(name): cell.strip() for name, cell in zip(header.names, cells, strict=True)})
        for line, header, cells in rows
    ]


def find_header(text: str, is_header: HeaderTest) -> Header | None:
    top = "".join(islice(io.StringIO(text, newline=""), _TITLE_ROWS))
    candidates = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(top, newline=""), delimiter=delimiter, skipinitialspace=True)
        if cells := next((cells for cells in reader if is_header(set(map(column_key, cells)))), None):
            candidates.append((reader.line_num, Header(tuple(map(str.strip, cells)), delimiter)))
    # Split at the wrong delimiter, a sentence further down can look like a header too.
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def sheet_rows(text: str, path: Path, is_header: HeaderTest, expected: str) -> Iterator[tuple[int, Header, list[str]]]:
    """Each row below a header: its line number, that header, and a cell for each column.

    Files that were joined end to end have several headers, and each names the rows below it.
    """
    # A later file's mark starts a line, even where the file before it had no last line break.
    text = re.sub(f"\n?{BYTE_ORDER_MARK}", "\n", text) if BYTE_ORDER_MARK in text else text
    first = find_header(text, is_header)
    if first is None:
        found = text.strip().partition("\n")[0].strip()[:120]
        raise EchoKeyframeError(f"{path}: expected {expected}, and found '{found}'.")
    header = None
    for line, cells in _numbered_rows(text, first.delimiter, path):
        # Nearly every row of data has a whole number in it, which is much the quicker test.
        if (header is None or not any(map(str.isdigit, cells))) and is_header(set(map(column_key, cells))):
            header = Header(tuple(map(str.strip, cells)), first.delimiter)
        elif header and any(map(str.strip, cells)):
            yield line, header, _fitted(cells, len(header.names), path, line)


def _numbered_rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    # Unless it is strict, the reader lets one stray quote swallow every row below it.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise EchoKeyframeError(f"{path}, line {line}: a quote that opens a cell does not close at its end.") from None


def _fitted(cells: list[str], width: int, path: Path, line: int) -> list[str]:
    if len(cells) == width:
        return cells
    if any(map(str.strip, cells[width:])):
        raise EchoKeyframeError(
            f"{path}, line {line}: it has more cells than the header. Put spaces between frame numbers."
        )
    return (cells + [""] * width)[:width]
