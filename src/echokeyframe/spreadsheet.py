"""Keeps users' text from being run as a formula, or turned into a number, by a spreadsheet."""

import re

_NOT_PLAIN_TEXT = r"\s*[=+\-@'＝＋－＠]|[\t\r\n]|[\d.,:/\-]+([eE][+\-]?\d+)?$"  # noqa: RUF001


def escape_cell(text: str) -> str:
    return f"'{text}" if re.match(_NOT_PLAIN_TEXT, text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and re.match(_NOT_PLAIN_TEXT, text[1:]) else text
