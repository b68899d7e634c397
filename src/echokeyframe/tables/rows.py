"""A result as it is stored: one line of JSON, or a CSV row for each beat."""

import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from echokeyframe.result import Event, Result
from echokeyframe.tables.spreadsheet import csv_text

FORMAT_VERSION = 2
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
    "needs_review",
    "confidence",
    "flags",
    "best_beat",
    "pixel_spacing_mm",
    "colour_doppler",
    "r_wave_frames",
    "crop",
    "ed_after_gap",
    "other_events",
    "frames_check",
)
"""The columns that hold the result itself. Those of format 1 come first, in their old order."""
ORIGIN_COLUMNS = ("model", "run", "path", "content_id", "file_stamp", "revision", "format_version")
"""What `detect` adds. `format_version` is written last, so a row that has it was written whole."""
WARNING_SEPARATOR = " | "

_LISTS_ON_EVERY_ROW = ("flags", "pixel_spacing_mm", "r_wave_frames", "crop")


def frames_check(ed_frames: Iterable[int], es_frames: Iterable[int]) -> str:
    """A checksum of the events as they were written. Each is stored twice, and this tells which copy was edited."""
    return f"f{zlib.crc32(repr((sorted(ed_frames), sorted(es_frames))).encode()):08x}"


def result_rows(result: Result) -> list[dict[str, Any]]:
    """A row for each beat, or one for a clip with none. The first also holds the events that are in no beat."""
    values: Mapping[str, Any] = result
    clip = {key: value for key, value in values.items() if key in COLUMNS and not isinstance(value, list)}
    clip |= {key: _spaced(values[key] or ()) for key in _LISTS_ON_EVERY_ROW}
    clip["n_beats"] = len(result["beats"])
    clip["warnings"] = WARNING_SEPARATOR.join(result["warnings"])
    # Beats are numbered from 1 here, so the best one is the row whose `beat` equals `best_beat`.
    clip["best_beat"] = None if result["best_beat"] is None else result["best_beat"] + 1

    unused = {event["frame"]: event for event in result["events"]}
    rows: list[dict[str, Any]] = []
    for number, beat in enumerate(result["beats"], 1):
        ed, es = unused.pop(beat["ed_frame"]), unused.pop(beat["es_frame"])
        events = _event_cells("ed", ed) | _event_cells("es", es) | {"ed_after_gap": ed["after_gap"]}
        rows.append({**clip, "beat": number, **beat, **events})
    rows = rows or [clip]
    rows[0] |= {
        "ed_frames": _spaced(result["ed_frames"]),
        "es_frames": _spaced(result["es_frames"]),
        "other_events": _spaced(map(_event_text, unused.values())),
        "frames_check": frames_check(result["ed_frames"], result["es_frames"]),
    }
    return rows


def json_line(result: Result, added: Mapping[str, Any]) -> str:
    stored = {key: value for key, value in result.items() if key != "curves"}
    stored["frames_check"] = frames_check(result["ed_frames"], result["es_frames"])
    return json.dumps({**stored, **added}) + "\n"


def download_text(
    result: Result, kind: Literal["csv", "jsonl"], corrected: bool, complete: bool, content_id: str | None = None
) -> str:
    """One clip's result as a label file, to be saved as UTF-8 with its line ends unchanged.

    Args:
        result: The result, with any corrections.
        kind: The file's format.
        corrected: Whether a person changed the events.
        complete: Whether a person checked every beat.
        content_id: From `content_id_of`. With it, the labels are never applied to another file of the same name.
    """
    added = {
        "corrected": corrected,
        "complete": complete,
        "content_id": content_id,
        "format_version": FORMAT_VERSION,
    }
    if kind == "jsonl":
        return json_line(result, added)
    return csv_text((row | added for row in result_rows(result)), [*COLUMNS, *added], with_header=True)


def _spaced(values: Iterable[object]) -> str:
    return " ".join(map(str, values))


def _event_cells(prefix: str, event: Event) -> dict[str, Any]:
    return {
        f"{prefix}_time_s": event["time_s"],
        f"{prefix}_score": event["score"],
        f"{prefix}_at_edge": event["at_edge"],
    }


def _event_text(event: Event) -> str:
    """Such as `ES:4:0.1333:0.98:edge`."""
    time = "" if event["time_s"] is None else event["time_s"]
    marks = [mark for mark, is_set in (("edge", event["at_edge"]), ("gap", event["after_gap"])) if is_set]
    return ":".join(map(str, [event["type"], event["frame"], time, event["score"], *marks]))
