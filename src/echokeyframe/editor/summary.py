"""What the editor says about a clip's marks."""

from itertools import pairwise
from typing import Any, TypedDict, cast

from pydantic import BaseModel, NonNegativeInt

from echokeyframe.result import Beat, Result
from echokeyframe.tables import corrected_result

_RHYTHMS = {True: "regular", False: "irregular", None: "-"}


class Marks(BaseModel):
    """The frames that a reader has marked."""

    ed_frames: list[NonNegativeInt]
    es_frames: list[NonNegativeInt]

    def differ_from(self, result: Result) -> bool:
        return (self.ed_frames, self.es_frames) != (result["ed_frames"], result["es_frames"])


class Draft(Marks):
    """A reader's marks, with the model's result and the frame times that the browser was given."""

    result: dict[str, Any]
    times_s: list[float] | None

    @property
    def detected(self) -> Result:
        return cast(Result, self.result)

    def corrected(self) -> Result:
        return corrected_result(self.detected, self.ed_frames, self.es_frames, self.times_s)


class Summary(TypedDict):
    headline: str
    trust: str
    is_doubtful: bool
    notes: list[str]
    beats: list[list[str]]
    """The cells of the beat table."""
    gaps: list[tuple[int, int]]
    """The frames of the two events around each stretch with no heart in view."""


def summarise(result: Result) -> Summary:
    neighbours = list(pairwise(result["events"]))
    repeats = [
        f"There are two {first['type']} marks in a row, at frames {first['frame']} and {second['frame']}."
        for first, second in neighbours
        if first["type"] == second["type"] and not second["after_gap"]
    ]
    return Summary(
        headline=_headline(result),
        trust=_trust(result),
        is_doubtful=result["needs_review"],
        notes=[*repeats, *result["warnings"]],
        beats=[_beat_cells(index, beat, result["best_beat"]) for index, beat in enumerate(result["beats"])],
        gaps=[(first["frame"], second["frame"]) for first, second in neighbours if second["after_gap"]],
    )


def _headline(result: Result) -> str:
    if not result["events"]:
        return "No heartbeat found"
    count, rate = len(result["beats"]), result["heart_rate_bpm"]
    parts = [{0: "Part of a beat", 1: "1 beat"}.get(count, f"{count} beats")]
    if rate:
        parts.append(f"{rate:.0f} bpm")
    if any(beat["regular"] is False for beat in result["beats"]):
        parts.append("irregular")
    if result["view"]:
        parts.append(result["view"])
    return " · ".join(parts)


def _trust(result: Result) -> str:
    parts = ["Needs review"] if result["needs_review"] else []
    if result["confidence"] is not None:
        # Rounding must not turn 0.996 into certainty.
        parts.append(f"Model's confidence {min(result['confidence'], 0.99):.0%}")
    return " · ".join(parts)


def _beat_cells(index: int, beat: Beat, best_beat: int | None) -> list[str]:
    name = f"best: {index + 1}" if index == best_beat else f"{index + 1}"
    values = (beat["ed_frame"], beat["es_frame"], beat["systole_ms"], beat["cycle_ms"])
    return [name, *("-" if value is None else f"{value:.0f}" for value in values), _RHYTHMS[beat["regular"]]]
