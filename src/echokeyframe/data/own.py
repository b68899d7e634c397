"""A user's own clips: a folder, with or without a label file."""

import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from echokeyframe.clip import VIEWS
from echokeyframe.data.schema import Rows, split_name
from echokeyframe.data.tables import column_key, read_table, read_text
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import find_clips
from echokeyframe.spreadsheet import unescape_cell

_ALIASES = {
    **dict.fromkeys(("file", "filename", "filepath", "source", "video", "clip"), "path"),
    **dict.fromkeys(("edframes", "ed"), "ed"),
    **dict.fromkeys(("esframes", "es"), "es"),
    **dict.fromkeys(("edframe", "enddiastole"), "oneed"),
    **dict.fromkeys(("esframe", "endsystole"), "onees"),
    "patientid": "patient",
}
_VIEW_NAMES = {view.lower(): view for view in VIEWS} | {"4ch": "A4C", "2ch": "A2C", "3ch": "A3C", "none": "none"}
_BLANK = {"", "na", "n/a", "nan", "null", "-"}


def own_rows(path: Path, labels: Path | None = None) -> Rows:
    """`path` is a label file, or a folder, whose `labels.csv` or `labels.jsonl` is used if it has one."""
    if not path.exists():
        raise EchoKeyframeError(f"{path}: expected a folder of clips or a label file, and found no such path.")
    folder = path if path.is_dir() else path.parent
    if labels is None:
        labels = next(filter(Path.is_file, (path, path / "labels.csv", path / "labels.jsonl")), None)
    if labels is not None:
        return labelled_rows(_records(labels), folder)
    rows = Rows()
    for clip in find_clips([str(folder)]):
        # A subfolder is usually one patient's study, so it stays on one side of the split.
        rows.add(clip, patient=str(folder.joinpath(*Path(clip).relative_to(folder).parts[:1])))
    return rows


def labelled_rows(records: Iterator[tuple[str, dict[str, Any]]], folder: Path) -> Rows:
    """Records are (where, cells). Those that name one clip are merged, so a file may have a row for each beat."""
    rows, clips = Rows(), dict[str, dict[str, Any]]()
    for where, record in records:
        cells = {
            _ALIASES.get(column_key(key), column_key(key)): value
            for key, value in record.items()
            if not _is_blank(value)
        }
        if "path" not in cells or cells.get("status") in ("error", "skipped"):
            rows.skip("it names no readable clip")
            continue
        name = unescape_cell(str(cells["path"])).replace("\\", "/")
        clip = clips.setdefault(name, {"ed": set(), "es": set()})
        for kind in ("ed", "es"):
            clip[kind] |= _frames(cells.get(kind), where) | _frames(cells.get(f"one{kind}"), where)
        clip |= _details(cells, where)
    for name, clip in clips.items():
        if clip["ed"] & clip["es"]:
            rows.skip("one frame is both ED and ES")
        else:
            # macOS and Windows spell an accent in different ways, which look the same.
            spellings = [folder / name, *(folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
            rows.add(next(filter(Path.exists, spellings), folder / name), **clip)
    return rows


def _records(labels: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    if labels.suffix.lower() not in (".jsonl", ".json", ".ndjson"):
        for line, cells in read_table(labels, ["path"], _ALIASES):
            if not cells.keys() & {"ed", "es", "oneed", "onees"}:
                raise EchoKeyframeError(
                    f"{labels}: expected columns ed_frames and es_frames, and found {', '.join(cells)}."
                )
            yield f"{labels}, line {line}", cells
        return
    text, decoder, end = read_text(labels), json.JSONDecoder(), 0
    while start := re.compile(r"\S").search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise EchoKeyframeError(f"{labels}, line {error.lineno}: it is not JSON ({error.msg}).") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise EchoKeyframeError(
                    f"{labels}: expected objects with path, ed_frames and es_frames, and found {record!r}."
                )
            yield f"{labels}, the entry for {record.get('path')}", record


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANK)


def _frames(value: object, where: str) -> set[int]:
    text = unescape_cell("" if value is None else str(value))
    if re.fullmatch(r"[1-9]\d?[,.]\d{3}|\d+,0+", text):
        raise EchoKeyframeError(
            f"{where}: '{text}' may be one number or two. Write whole numbers with spaces between them."
        )
    numbers = re.findall(r"[^\s,;|\[\]()'\"]+", text)
    if not all(re.fullmatch(r"\d{1,6}(\.0+)?", number) for number in numbers):
        raise EchoKeyframeError(f"{where}: '{text}' is not a list of frame numbers, such as '0 31 62'.")
    return {int(float(number)) for number in numbers}


def _details(cells: dict[str, Any], where: str) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if "view" in cells:
        view = " ".join(str(cells["view"]).split())
        details["view"] = _VIEW_NAMES.get(view.split()[0].lower(), view)
    if "patient" in cells:
        details["patient"] = str(cells["patient"]).strip().casefold()
    if "split" in cells:
        details["split"] = split_name(cells["split"])
        if details["split"] is None:
            raise EchoKeyframeError(f"{where}: the split must be train, validation or test, not '{cells['split']}'.")
    if "complete" in cells:
        answer = str(cells["complete"]).lower()
        if answer not in ("true", "yes", "y", "1", "false", "no", "n", "0"):
            raise EchoKeyframeError(f"{where}: complete must be true or false, not '{cells['complete']}'.")
        details["complete"] = answer[0] in "ty1"
    if "fps" in cells:
        if not re.fullmatch(r"\d+([.,]\d+)?([eE][+-]?\d+)?", str(cells["fps"])):
            raise EchoKeyframeError(f"{where}: fps must be a number, not '{cells['fps']}'.")
        details["fps"] = float(str(cells["fps"]).replace(",", ".")) or None
    return details
