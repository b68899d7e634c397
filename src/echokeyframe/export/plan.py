"""Which files a clip's result calls for, and what its manifests say of them. No clip is read here."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from echokeyframe import __version__
from echokeyframe.result import Beat, Event, Result
from echokeyframe.tables import Checked, Entry

Kind = Literal["frames", "beats", "dicom"]
Row = dict[str, Any]

FILE_NAMES: dict[Kind, str] = {
    "frames": r".*-[0-9a-f]{10}_\d{5,}_E[DS]\.png",
    "beats": r".*-[0-9a-f]{10}_\d{5,}-\d{5,}\.mkv",
    "dicom": r".*-[0-9a-f]{10}_(ED|ES|image)\.dcm",
}
"""What `plan_clip` calls each kind of file."""

_PLACE = ("left", "top", "pixel_spacing_x_mm", "pixel_spacing_y_mm")
_ORIGIN = ("view", "review", "readers", "needs_review", "sop_instance_uid", "path")
_BEAT = ("first_frame", "es_frame", "last_frame", "whole_cycle", "regular", "fps")
COLUMNS: dict[Kind, tuple[str, ...]] = {
    "frames": ("source", "file", "type", "frame", *_PLACE, "time_s", "beat", "is_best_beat", *_ORIGIN),
    "beats": ("source", "file", *_BEAT, *_PLACE, "beat", "is_best_beat", *_ORIGIN),
}
"""Those of each manifest. A folder of DICOM has none, so that all of it can be sent to an archive."""

_MOST_NAME_CHARACTERS = 50
"""At four bytes each, these and the rest of a name still fit a file system's 255."""
_MOST_DERIVED_FRAMES = 12


class Output(NamedTuple):
    """One file to write."""

    kind: Kind
    name: str
    frames: Sequence[int]
    """The source's frames that it shows or points to."""
    digest: str
    """A hash of all that its content depends on. The file carries it, which tells whether it is up to date."""
    cells: Row


@dataclass(frozen=True)
class ClipPlan:
    """All that a worker needs to export one clip."""

    path: Path
    checked: Checked
    outputs: list[Output]

    @property
    def result(self) -> Result:
        return self.checked.result


def plan_clip(entry: Entry, checked: Checked, kinds: Sequence[Kind], best: bool) -> ClipPlan:
    """The outputs of one clip: for every event and beat or, with `best`, for its best beat alone."""
    result = checked.result
    stem = f"{entry.path.stem[:_MOST_NAME_CHARACTERS].lstrip('.')}-{short_hash(entry.name)[:10]}"
    beats = {index: beat for index, beat in enumerate(result["beats"]) if not best or index == result["best_beat"]}
    beat_at = {frame: index for index, beat in beats.items() for frame in (beat["ed_frame"], beat["es_frame"])}
    events = [event for event in result["events"] if not best or event["frame"] in beat_at]

    def output(kind: Kind, ending: str, frames: Sequence[int], cells: Row, *depends_on: object) -> Output:
        facts = (__version__, entry.content_id, result["crop"], ending, list(frames), *depends_on)
        return Output(kind, f"{stem}_{ending}", frames, short_hash(*facts), cells)

    def beat_cells(index: int | None) -> Row:
        return (
            {"is_best_beat": False}
            if index is None
            else {"beat": index + 1, "is_best_beat": index == result["best_beat"]}
        )

    outputs = []
    for event in events if "frames" in kinds else ():
        cells = {**event, **beat_cells(beat_at.get(event["frame"]))}
        outputs.append(output("frames", f"{event['frame']:05d}_{event['type']}.png", [event["frame"]], cells))
    for index, beat in beats.items() if "beats" in kinds else ():
        cells = {**_span_cells(beat), **beat_cells(index), "fps": result["fps"]}
        first, last = cells["first_frame"], cells["last_frame"]
        outputs.append(output("beats", f"{first:05d}-{last:05d}.mkv", range(first, last + 1), cells, result["fps"]))
    for part, chosen in _dicom_parts(events, result) if "dicom" in kinds else ():
        types = [event["type"] for event in chosen]
        described = (result["sop_instance_uid"], types, checked.state, checked.readers)
        outputs.append(output("dicom", f"{part}.dcm", [event["frame"] for event in chosen], {"part": part}, described))
    return ClipPlan(entry.path, checked, outputs)


def manifest_row(plan: ClipPlan, output: Output, folder: Path) -> Row:
    """`folder` is the manifest's own, with its links resolved."""
    result = plan.result
    left, top, *_ = result["crop"] or (0, 0)
    place = (left, top, *(result["pixel_spacing_mm"] or (None, None)))
    return {
        **output.cells,
        **dict(zip(_PLACE, place, strict=True)),
        "source": result["source"],
        "file": output.name,
        "view": result["view"],
        "review": plan.checked.state,
        "readers": "; ".join(plan.checked.readers),
        "needs_review": result["needs_review"],
        "sop_instance_uid": result["sop_instance_uid"],
        "path": path_from(folder, plan.path),
    }


def path_from(folder: Path, path: Path) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/")
    except ValueError:  # Windows has no path from one drive to another.
        return path.as_posix()


def short_hash(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]


def _span_cells(beat: Beat) -> Row:
    """A beat runs to the next ED. One that the clip cuts short runs to its ES."""
    is_whole = beat["next_ed_frame"] is not None
    return {
        "first_frame": beat["ed_frame"],
        "es_frame": beat["es_frame"],
        "last_frame": beat["next_ed_frame"] if is_whole else beat["es_frame"],
        "whole_cycle": is_whole,
        "regular": beat["regular"],
    }


def _dicom_parts(events: list[Event], result: Result) -> Iterator[tuple[str, list[Event]]]:
    """A Key Object Selection cannot code its images one by one, so ED and ES have one each."""
    for kind in ("ED", "ES"):
        if chosen := [event for event in events if event["type"] == kind]:
            yield kind, chosen
    middle = 0 if result["best_beat"] is None else result["beats"][result["best_beat"]]["es_frame"]
    if nearest := sorted(events, key=lambda event: abs(event["frame"] - middle))[:_MOST_DERIVED_FRAMES]:
        yield "image", sorted(nearest, key=lambda event: event["frame"])
