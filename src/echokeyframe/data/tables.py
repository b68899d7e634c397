"""Reads CSV files as people save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from echokeyframe.errors import EchoKeyframeError


def column_key(name: str) -> str:
    """ "ED Frames" and "ed_frames" are one column."""
    return re.sub(r"[\W_]+", "", name.lower())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise EchoKeyframeError(f"{path}: it is not UTF-8 text. In Excel, save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise EchoKeyframeError(f"{path}: {error.strerror}.") from None


def read_table(
    path: Path, required: Sequence[str], aliases: Mapping[str, str] | None = None
) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells by `column_key`. The header is the first row with every required column."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            keys = [(aliases or {}).get(key, key) for key in map(column_key, cells)]
            if set(map(column_key, required)) <= set(keys):
                rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if row != cells]
                return [(line, _cells(path, line, keys, row)) for line, row in rows if any(row)]
            if reader.line_num > 20:
                break
    found = text.strip().partition("\n")[0][:120]
    raise EchoKeyframeError(f"{path}: expected a header with the columns {', '.join(required)}, and found '{found}'.")


def _cells(path: Path, line: int, keys: list[str], row: list[str]) -> dict[str, str]:
    if any(row[len(keys) :]):
        raise EchoKeyframeError(
            f"{path}, line {line}: it has more cells than the header. Put spaces between frame numbers."
        )
    return dict(zip(keys, row + [""] * len(keys), strict=False))


def find_below(root: Path, pattern: str, expected: str) -> list[Path]:
    """Matches in a download's folder, which is often nested once or twice."""
    for depth in range(4):
        if matches := sorted(root.glob("*/" * depth + pattern)):
            return matches
    found = ", ".join(sorted(path.name for path in root.glob("*"))[:6]) or "nothing"
    raise EchoKeyframeError(f"{root}: expected {expected}, and found {found}.")
