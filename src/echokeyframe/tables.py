"""Results as CSV: one row for each beat, and one for each clip with no beat."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import Any

from echokeyframe.result import Result
from echokeyframe.spreadsheet import escape_cell

COLUMNS = (
    "source",
    "status",
    "beat",
    "n_beats",
    "ed_frame",
    "es_frame",
    "next_ed_frame",
    "ed_time_s",
    "es_time_s",
    "ed_score",
    "es_score",
    "ed_at_edge",
    "es_at_edge",
    "systole_ms",
    "cycle_ms",
    "regular",
    "heart_rate_bpm",
    "view",
    "n_frames",
    "fps",
    "timing",
    "ed_frames",
    "es_frames",
    "sop_instance_uid",
    "warnings",
    "error",
)
_USERS_TEXT = ("source", "error", "model")


def result_rows(result: Result) -> list[dict[str, Any]]:
    """The clip's first row also lists all of its events, since a lone ED or ES belongs to no beat."""
    clip = {key: value for key, value in result.items() if key in COLUMNS and key not in ("ed_frames", "es_frames")}
    clip |= {"n_beats": len(result["beats"]), "warnings": " ".join(result["warnings"])}
    events: dict[int, Any] = {event["frame"]: event for event in result["events"]}
    rows: list[dict[str, Any]] = []
    for number, beat in enumerate(result["beats"], 1):
        pair = {"ed": events[beat["ed_frame"]], "es": events[beat["es_frame"]]}
        details = {
            f"{kind}_{key}": event[key] for kind, event in pair.items() for key in ("time_s", "score", "at_edge")
        }
        rows.append({**clip, "beat": number, **beat, **details})
    rows = rows or [clip]
    rows[0] |= {
        "ed_frames": " ".join(map(str, result["ed_frames"])),
        "es_frames": " ".join(map(str, result["es_frames"])),
    }
    return rows


def csv_text(rows: Iterable[Mapping[str, Any]], columns: Iterable[str], with_header: bool = False) -> str:
    """The header starts with a byte-order mark, without which Excel does not read UTF-8."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns))
    if with_header:
        text.write("\ufeff")
        writer.writeheader()
    writer.writerows(
        {key: escape_cell(value) if key in _USERS_TEXT and value else value for key, value in row.items()}
        for row in rows
    )
    return text.getvalue()
