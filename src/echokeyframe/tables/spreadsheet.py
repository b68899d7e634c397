"""Writes CSV that a spreadsheet opens without running users' text as a formula, or turning it into a number."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

BYTE_ORDER_MARK = "\ufeff"
"""Excel reads a CSV as UTF-8 only if it starts with this."""

_NOT_PLAIN_TEXT = re.compile(r"\s|[=+\-@'＝＋－＠]|[\d.,:/\-]+([eE][+\-]?\d+)?$")  # noqa: RUF001
_SURVIVES = re.compile(r"-?(0|[1-9]\d{0,10})(\.\d{0,5}[1-9])?|[0-2](\.\d{1,2})\.\d+(\.\d+)+")
"""A short number, or a UID. A spreadsheet saves either again as it found it."""
_FILE_NAMES = ("source", "path", "file")


def escape_cell(text: str) -> str:
    """`text`, with a leading apostrophe if a spreadsheet would not keep it as text."""
    return f"'{text}" if _NOT_PLAIN_TEXT.match(text) else text


def unescape_cell(text: str) -> str:
    """The inverse of `escape_cell`."""
    return text[1:] if text.startswith("'") and _NOT_PLAIN_TEXT.match(text, 1) else text


def csv_text(
    rows: Iterable[Mapping[str, Any]],
    columns: Iterable[str],
    with_header: bool = False,
    delimiter: str = ",",
    line_end: str = "\r\n",
) -> str:
    """Rows as CSV, with every text cell escaped. A column that a row lacks is left empty."""
    columns = list(columns)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end)
    if with_header:
        text.write(BYTE_ORDER_MARK)
        writer.writerow(map(escape_cell, columns))
    writer.writerows([_cell(column, row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(column: str, value: object) -> object:
    if not isinstance(value, str):
        return value
    # An apostrophe on a date or a UID would get in the way of joining on it. A file's name is never a number.
    return value if column not in _FILE_NAMES and _SURVIVES.fullmatch(value) else escape_cell(value)
