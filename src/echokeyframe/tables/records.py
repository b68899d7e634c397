"""Reads a CSV or JSON file into records, each with the line that it came from."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Status
from echokeyframe.tables.rows import COLUMNS, ORIGIN_COLUMNS
from echokeyframe.tables.sheets import column_key, sheet_rows

PATH_COLUMNS = ("path", "filepath", "file", "filename", "video", "clip", "source")
"""The `column_key`s that can name a clip, the most telling first."""
EVENT_COLUMNS = {
    "ed_frames": ("edframes", "ed"),
    "es_frames": ("esframes", "es"),
    "ed_frame": ("edframe", "enddiastole"),
    "es_frame": ("esframe", "endsystole"),
}
STATUSES = get_args(Status)

_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
_OWN_COLUMNS = {column_key(name): name for name in (*COLUMNS, *ORIGIN_COLUMNS)}
_BEAT_COLUMNS = {"beat", "n_beats", *EVENT_COLUMNS}
_EXPECTED_HEADER = "a header with the columns path, ed_frames and es_frames"
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")


class Record(NamedTuple):
    line: int
    cells: dict[str, Any]

    @property
    def is_result(self) -> bool:
        """Whether echokeyframe wrote it. Otherwise it is a user's own label."""
        cells = self.cells
        if not cells.get("source") or "status" not in cells:
            return False
        is_beat_row = cells.keys() >= _BEAT_COLUMNS and any((cells["n_beats"], cells["ed_frame"], cells["es_frame"]))
        return is_beat_row or "events" in cells


def is_json(path: Path) -> bool:
    return path.suffix.lower() in _JSON_SUFFIXES


def names_clips(keys: set[str]) -> bool:
    """Whether a row with these `column_key`s is the header of a table of clips."""
    return not keys.isdisjoint(PATH_COLUMNS) and any(not keys.isdisjoint(names) for names in EVENT_COLUMNS.values())


def parse_records(text: str, path: Path) -> list[Record]:
    """Raises `EchoKeyframeError`, naming the line, if the text is not a table."""
    if is_json(path):
        return list(_json_records(text, path))
    return [
        Record(line, dict(zip(own_names(header.names), cells, strict=True)))
        for line, header, cells in sheet_rows(text, path, names_clips, _EXPECTED_HEADER)
    ]


@lru_cache(maxsize=16)
def own_names(header: tuple[str, ...]) -> tuple[str, ...]:
    """A header with our columns spelled as we write them. A name that comes twice is padded, so no cell is lost."""
    names: list[str] = []
    for position, given in enumerate(header, 1):
        own = _OWN_COLUMNS.get(column_key(given), given)
        name = given if own in header else own
        names.append(name + "_" * position if name in names else name)
    return tuple(names)


def _json_records(text: str, path: Path) -> Iterator[Record]:
    """Objects a line each, spread over many lines, or in a list."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise EchoKeyframeError(f"{path}, line {error.lineno}: it is not JSON ({error.msg}).") from None
        for cells in value if isinstance(value, list) else [value]:
            if not isinstance(cells, dict):
                raise EchoKeyframeError(
                    f"{path}, line {line}: expected objects with path, ed_frames and es_frames, "
                    f"and found {repr(cells)[:60]}."
                )
            yield Record(line, cells)
