"""Results tables made without a model, and the things that people do to them."""

import csv
import io
from pathlib import Path

import numpy as np

from echokeyframe.clip import Box, ClipInfo
from echokeyframe.result import Keyframe, build_result
from echokeyframe.tables import ResultsFile, identify

ED, ES = [21, 51, 81], [4, 33, 63, 93]


def put(path, text=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def made_result(source, ed=ED, es=ES, gaps=(), view="A4C", **facts):
    """A result for 100 frames at 30 fps. `gaps` holds the frames that follow one."""
    facts = {"n_frames": 100, "times_s": np.arange(100) / 30, "timing": "frame_time"} | facts
    events = sorted([(frame, "ED") for frame in ed] + [(frame, "ES") for frame in es])
    keyframes = [Keyframe(kind, frame, 0.9, frame in gaps) for frame, kind in events]
    return build_result(ClipInfo(source=str(source), source_size=(64, 64), **facts), keyframes, Box(1, 2, 60, 62), view)


def write_table(path, results, tags=None):
    """What `detect` does with its table. A clip that has no file gets one. Returns the results that were added."""
    for result in results:
        if not Path(result["source"]).exists():
            put(result["source"], f"the pixels of {result['source']}")
    file = ResultsFile(Path(path), "compact", "r1", list(tags or {}))
    finished = file.resume([result["source"] for result in results])
    added = [result for result in results if result["source"] not in finished]
    for result in added:
        file.append(result, identify(result["source"]), tags or {})
    return added


def read_csv(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_bytes().decode("utf-8-sig"), newline="")))


def write_csv(path, rows, encoding="utf-8-sig", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)


def edit_csv(path, row, **cells):
    rows = read_csv(path)
    write_csv(
        path,
        [
            old | (cells if index == row else dict.fromkeys(cells.keys() - old.keys(), ""))
            for index, old in enumerate(rows)
        ],
    )


def save_as_german_excel(path):
    """Semicolons, decimal commas, its own words for true and false, a column moved and one added."""

    def saved(cell):
        is_decimal = cell.count(".") == 1 and cell.replace(".", "").isdigit()
        return {"True": "WAHR", "False": "FALSCH"}.get(
            cell, cell.removesuffix(".0").replace(".", ",") if is_decimal else cell
        )

    rows = [{column: saved(cell) for column, cell in row.items()} for row in read_csv(path)]
    write_csv(path, [{"confidence": None, **row, "Notiz": "geprüft"} for row in rows], delimiter=";")


def frames(result):
    return result["ed_frames"], result["es_frames"]
