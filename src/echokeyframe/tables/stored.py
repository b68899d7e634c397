"""Reads one clip's stored result back, in any format, and works out what a person has edited in it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, cast

from echokeyframe.result import Beat, Event, EventType, Result, failed_result
from echokeyframe.tables.corrections import problem_with_frames, rebuilt_result
from echokeyframe.tables.records import STATUSES, Record
from echokeyframe.tables.rows import WARNING_SEPARATOR, frames_check
from echokeyframe.tables.values import as_answer, as_frames, as_number, as_text, as_whole_number, is_blank

UNCODED = "uncoded"
"""The flag of a warning from format 1, which had no codes."""

Frames = tuple[list[int], list[int]]
"""The ED frames and the ES frames."""


class Stored(NamedTuple):
    result: Result
    edited: bool = False
    conflict: str | None = None
    """How its rows contradict each other, starting with their line."""


class _Conflict(Exception):
    def __init__(self, line: int, cause: object) -> None:
        super().__init__(f"line {line}: {cause}")


def read_stored(records: Sequence[Record]) -> Stored:
    """One line of JSON, or all the CSV rows of one result in any order.

    A cell that cannot be read is a conflict, not an exception, so that it costs only its own clip.
    """
    first = records[0]
    listed: Record | None
    result = failed_result(as_text(first.cells["source"]), "Its row in the table cannot be read.")
    try:
        for record in records:
            _check_status(record, first)
        if "events" in first.cells:
            result, listed = _from_json(first), first
        else:
            result, listed = _from_csv(records)
        return _reconciled(result, listed or first, has_lists=listed is not None)
    except _Conflict as conflict:
        return Stored(result, conflict=str(conflict))
    except ValueError as error:
        return Stored(result, conflict=f"line {first.line}: {error}")
    except (LookupError, TypeError):
        return Stored(
            result, conflict=f"line {first.line}: part of its result is missing, or is text in place of a number"
        )


def _check_status(record: Record, first: Record) -> None:
    status = record.cells["status"]
    if status not in STATUSES:
        raise _Conflict(record.line, f"the status must be one of {', '.join(STATUSES)}, not '{status}'")
    if status != first.cells["status"]:
        raise _Conflict(record.line, f"this clip has another status on line {first.line}")


def _from_json(record: Record) -> Result:
    cells, defaults = record.cells, {**failed_result(None, ""), "error": None}
    result = cast(Result, {key: cells.get(key, default) for key, default in defaults.items()})
    if any(event["type"] not in ("ED", "ES") for event in result["events"]):
        raise ValueError("an event's type must be ED or ES")
    result["ed_frames"], result["es_frames"] = _json_frames(cells["ed_frames"]), _json_frames(cells["es_frames"])
    return result if "flags" in cells else _from_format_1(result)


def _json_frames(value: Any) -> list[int]:
    is_plain = isinstance(value, list) and all(type(frame) is int for frame in value)
    return sorted(set(value)) if is_plain else as_frames(value)


def _from_csv(records: Sequence[Record]) -> tuple[Result, Record | None]:
    """The result as its cells give it, and the row that lists its frames, unless that row was deleted."""
    listing = [record for record in records if _lists_frames(record.cells)]
    for other in listing[1:]:
        if _listed_frames(other.cells) != _listed_frames(listing[0].cells):
            raise _Conflict(other.line, f"it lists other frames for this clip than line {listing[0].line} does")
    cells = (listing or records)[0].cells
    result = _clip_cells(cells)
    events = {(event["type"], event["frame"]): event for event in _other_events(cells.get("other_events"))}
    beats = {}
    for record in records:
        try:
            ed, es = _beat_event(record.cells, "ED"), _beat_event(record.cells, "ES")
            if ed and es:
                beats[ed["frame"], es["frame"]] = _beat(record.cells, ed, es)
        except ValueError as error:
            raise _Conflict(record.line, error) from None
        events |= {(event["type"], event["frame"]): event for event in (ed, es) if event}
    result["events"] = sorted(events.values(), key=lambda event: event["frame"])
    result["beats"] = [beats[key] for key in sorted(beats)]
    if "flags" not in cells:
        _add_listed_events(result, records)
        result = _from_format_1(result)
    return result, listing[0] if listing else None


def _lists_frames(cells: dict[str, Any]) -> bool:
    return bool(cells.get("frames_check") or cells["ed_frames"] or cells["es_frames"] or not cells["beat"])


def _listed_frames(cells: dict[str, Any]) -> Frames:
    return as_frames(cells["ed_frames"]), as_frames(cells["es_frames"])


def _clip_cells(cells: dict[str, Any]) -> Result:
    def numbers(column: str) -> list[float] | None:
        return [float(number) for number in (as_text(cells.get(column)) or "").split()] or None

    ed_frames, es_frames = _listed_frames(cells)
    best_beat = as_whole_number(cells.get("best_beat"), "best_beat")
    warnings, crop = as_text(cells.get("warnings")), numbers("crop")
    return Result(
        source=as_text(cells["source"]),
        status=cells["status"],
        error=as_text(cells.get("error")),
        sop_instance_uid=as_text(cells.get("sop_instance_uid")),
        n_frames=as_whole_number(cells.get("n_frames"), "n_frames"),
        fps=as_number(cells.get("fps"), "fps"),
        timing=cells.get("timing") or "unknown",
        ed_frames=ed_frames,
        es_frames=es_frames,
        events=[],
        beats=[],
        heart_rate_bpm=as_number(cells.get("heart_rate_bpm"), "heart_rate_bpm"),
        view=as_text(cells.get("view")),
        crop=None if crop is None else [int(side) for side in crop],
        warnings=warnings.split(WARNING_SEPARATOR) if warnings else [],
        flags=cells.get("flags", "").split(),
        confidence=as_number(cells.get("confidence"), "confidence"),
        needs_review=bool(as_answer(cells.get("needs_review"), "needs_review")),
        best_beat=None if best_beat is None else best_beat - 1,
        pixel_spacing_mm=numbers("pixel_spacing_mm"),
        colour_doppler=as_answer(cells.get("colour_doppler"), "colour_doppler"),
        r_wave_frames=as_frames(cells.get("r_wave_frames")) or None,
    )


def _beat_event(cells: dict[str, Any], kind: EventType) -> Event | None:
    prefix = "ed_" if kind == "ED" else "es_"
    frame = as_whole_number(cells[prefix + "frame"], prefix + "frame")
    if frame is None:
        return None
    return Event(
        type=kind,
        frame=frame,
        time_s=as_number(cells.get(prefix + "time_s"), prefix + "time_s"),
        score=as_number(cells.get(prefix + "score"), prefix + "score") or 0.0,
        at_edge=bool(as_answer(cells.get(prefix + "at_edge"), prefix + "at_edge")),
        after_gap=bool(as_answer(cells.get(prefix + "after_gap"), prefix + "after_gap")),
    )


def _beat(cells: dict[str, Any], ed: Event, es: Event) -> Beat:
    return Beat(
        ed_frame=ed["frame"],
        es_frame=es["frame"],
        next_ed_frame=as_whole_number(cells.get("next_ed_frame"), "next_ed_frame"),
        systole_ms=as_number(cells.get("systole_ms"), "systole_ms"),
        cycle_ms=as_number(cells.get("cycle_ms"), "cycle_ms"),
        regular=as_answer(cells.get("regular"), "regular"),
    )


def _other_events(cell: str | None) -> Iterable[Event]:
    for text in [] if is_blank(cell) else str(cell).split():
        try:
            kind, frame, time, score, *marks = text.split(":")
            yield Event(
                type="ED" if kind == "ED" else "ES",
                frame=int(frame),
                time_s=float(time) if time else None,
                score=float(score),
                at_edge="edge" in marks,
                after_gap="gap" in marks,
            )
        except ValueError:
            raise ValueError(
                f"'{text}' in other_events is not an event. Edit ed_frames and es_frames instead"
            ) from None


def _add_listed_events(result: Result, records: Sequence[Record]) -> None:
    """A CSV of format 1 holds only the frame of an event that is in no beat, and cannot show which cell was edited."""
    listed = {("ED", frame) for frame in result["ed_frames"]} | {("ES", frame) for frame in result["es_frames"]}
    for record in records:
        for kind in ("ED", "ES"):
            column = f"{kind.lower()}_frame"
            frame = as_whole_number(record.cells[column], column)
            if frame is not None and (kind, frame) not in listed:
                raise _Conflict(record.line, f"{column} is {frame}, which {column}s does not list. Make them agree")
    if len(result["beats"]) < (as_whole_number(records[0].cells["n_beats"], "n_beats") or 0):
        raise _Conflict(
            records[0].line, "a beat of this clip has no row. Lower n_beats if its frames are listed rightly"
        )
    in_beats = {(event["type"], event["frame"]) for event in result["events"]}
    for kind, frame in listed - in_beats:
        time = round(frame / result["fps"], 4) if result["fps"] else None
        lone = Event(type=cast(EventType, kind), frame=frame, time_s=time, score=0.0, at_edge=False, after_gap=False)
        result["events"].append(lone)
    result["events"].sort(key=lambda event: event["frame"])
    _mark_edges(result)


def _mark_edges(result: Result) -> None:
    if not problem_with_frames(result["ed_frames"], result["es_frames"], result["n_frames"]):
        rebuilt = rebuilt_result(result, result["ed_frames"], result["es_frames"])
        for event, again in zip(result["events"], rebuilt["events"], strict=True):
            event["at_edge"] = again["at_edge"]


def _from_format_1(result: Result) -> Result:
    """Fill in what format 1 did not store."""
    result["flags"] = [UNCODED] * len(result["warnings"])
    result["needs_review"] = result["status"] == "error" or bool(result["warnings"])
    # Neighbours that no beat joins had a gap between them. An ES that is in no beat joins nothing anyway.
    joined = {(beat["ed_frame"], beat["es_frame"]) for beat in result["beats"]}
    joined |= {(beat["es_frame"], beat["next_ed_frame"] or -1) for beat in result["beats"]}
    closes_beat = {beat["es_frame"] for beat in result["beats"]}
    for event in result["events"]:
        event["after_gap"] = False
    for before, after in pairwise(result["events"]):
        could_join = before["type"] != after["type"] and (before["type"] == "ED" or before["frame"] in closes_beat)
        after["after_gap"] = could_join and (before["frame"], after["frame"]) not in joined
    if result["beats"] and not problem_with_frames(result["ed_frames"], result["es_frames"], result["n_frames"]):
        result["best_beat"] = rebuilt_result(result, result["ed_frames"], result["es_frames"])["best_beat"]
    return result


def _reconciled(result: Result, record: Record, has_lists: bool) -> Stored:
    """The lists of frames and the events say the same twice. Where they differ, the copy that was edited is meant."""
    listed = result["ed_frames"], result["es_frames"]
    in_events = _frames_of(result["events"])
    written = record.cells.get("frames_check")
    if not has_lists or (listed != in_events and frames_check(*listed) == written):
        meant = in_events
        _check_alternate(result["events"], record.line)
    elif listed == in_events or frames_check(*in_events) == written:
        meant = listed
    else:
        raise _Conflict(record.line, "ed_frames and es_frames disagree with this clip's other frames. Make them agree")
    if problem := problem_with_frames(*meant, result["n_frames"]):
        raise _Conflict(record.line, problem)
    if has_lists and listed == in_events and (not written or frames_check(*meant) == written):
        _check_unedited(result, record.line)
        return Stored(result)
    return Stored(rebuilt_result(_without_stale_times(result), *meant), edited=True)


def _frames_of(events: Sequence[Event]) -> Frames:
    return (
        sorted(event["frame"] for event in events if event["type"] == "ED"),
        sorted(event["frame"] for event in events if event["type"] == "ES"),
    )


def _check_alternate(events: Sequence[Event], line: int) -> None:
    """Two readers' edits of one beat, once joined, would otherwise pass as two events."""
    for before, after in pairwise(events):
        if before["type"] == after["type"]:
            raise _Conflict(
                line, f"this clip has {after['type']} at both {before['frame']} and {after['frame']} in a row"
            )


def _check_unedited(result: Result, line: int) -> None:
    """An edit to a cell that only repeats the frames must not be passed over."""
    ed_frames, es_frames = {None, *result["ed_frames"]}, set(result["es_frames"])
    for beat in result["beats"]:
        if not {beat["ed_frame"], beat["next_ed_frame"]} <= ed_frames or beat["es_frame"] not in es_frames:
            raise _Conflict(line, f"the beat at frame {beat['ed_frame']} has a frame that this clip does not list")
    if (result["status"] == "ok") != bool(result["events"]):
        raise _Conflict(line, f"its status, {result['status']}, does not fit its frames")


def _without_stale_times(result: Result) -> Result:
    """An edited frame still has the old frame's time beside it, so drop each time that does not fit its frame."""
    fps = result["fps"]
    for event in result["events"]:
        if fps and event["time_s"] is not None and abs(event["time_s"] * fps - event["frame"]) >= 0.5:
            event["time_s"] = None
    return result
