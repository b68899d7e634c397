"""Turns a cell, as a person or a spreadsheet wrote it, into its value. A cell that is unclear raises `ValueError`."""

import re

from echokeyframe.tables.spreadsheet import unescape_cell

_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—"}  # noqa: RUF001
_ANSWERS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero", "vero", "waar"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso", "onwaar"), False),
}
"""Excel saves a truth value in its own language."""
_PLAIN_FRAMES = re.compile(r"\d{1,6}( \d{1,6})*", re.ASCII)
_ONE_NUMBER_OR_TWO = re.compile(r"[1-9]\d?[,.]\d{3}|\d+,0+")
_THOUSANDS = re.compile(r"\d+[,.]\d{3}")
_NUMBER = re.compile(r"\d+([.,]\d*)?([eE][+-]?\d+)?")


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _BLANK
    return value is None or value != value  # NaN is what pandas writes for an empty cell.


def as_text(value: object) -> str | None:
    return None if value is None or value == "" else unescape_cell(str(value))


def as_frames(value: object) -> list[int]:
    """A list of frame numbers, sorted, with none twice."""
    if is_blank(value):
        return []
    text = unescape_cell(str(value)).strip()
    if _PLAIN_FRAMES.fullmatch(text):
        return sorted(set(map(int, text.split())))
    if _ONE_NUMBER_OR_TWO.fullmatch(text):
        raise ValueError(f"'{text}' may be one number or two. Write whole numbers with spaces between them")
    numbers = re.findall(r"[^\s,;|\[\]()'\"]+", text)
    if not all(re.fullmatch(r"\d{1,6}(\.0+)?", number) for number in numbers):
        raise ValueError(f"'{text}' is not a list of frame numbers, such as '0 31 62'")
    return sorted({int(float(number)) for number in numbers})


def as_number(value: object, column: str) -> float | None:
    """A number that is not negative. No column holds thousands with a separator, so a comma is a decimal mark."""
    if is_blank(value):
        return None
    text = unescape_cell(str(value)).strip()
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{column} must be a number, not '{value}'")
    return float(text.replace(",", "."))


def as_whole_number(value: object, column: str) -> int | None:
    if isinstance(value, str) and value.isdecimal():
        return int(value)
    number = as_number(value, column)
    if number is not None and (not number.is_integer() or _THOUSANDS.fullmatch(str(value).strip())):
        raise ValueError(f"{column} must be a whole number, not '{value}'")
    return None if number is None else int(number)


def as_answer(value: object, column: str) -> bool | None:
    if is_blank(value):
        return None
    answer = _ANSWERS.get(str(value).strip().lower())
    if answer is None:
        raise ValueError(f"{column} must be true or false, not '{value}'")
    return answer
