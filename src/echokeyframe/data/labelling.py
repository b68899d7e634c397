"""A clip with its labels, as training and evaluation see it."""

import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Clip
from echokeyframe.data.schema import Row, row_path
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import read_clip
from echokeyframe.preprocessing import Prepared
from echokeyframe.simulation import simulate


@dataclass(frozen=True)
class Labelling:
    """A clip's labels, in the source's frames. A simulated clip's run on past both ends."""

    ed: NDArray[np.float64]
    es: NDArray[np.float64]
    in_view: NDArray[np.bool_]
    """For each frame, whether it shows a beating heart."""
    complete: bool
    view: str | None
    overran: bool = False
    """A label stood one past the last frame, and was moved onto it."""

    @classmethod
    def blank(cls, n_frames: int) -> "Labelling":
        return cls(np.empty(0), np.empty(0), np.ones(n_frames, bool), complete=False, view=None)

    @property
    def is_blank(self) -> bool:
        return not (self.complete or len(self.ed) or len(self.es))


@dataclass(frozen=True)
class Example:
    prepared: Prepared
    labelling: Labelling


def read_row(row: Row) -> tuple[Clip, Labelling]:
    """Decode or simulate one row of the schema.

    Raises:
        EchoKeyframeError: the clip cannot be read, or a label lies beyond its end.
    """
    if row["simulation"]:
        cine = simulate(**json.loads(row["simulation"]))
        labelling = Labelling(cine.ed_positions, cine.es_positions, cine.in_view, complete=True, view=cine.view)
        return read_clip(cine.frames, fps=cine.fps), labelling
    clip = read_clip(row_path(row), fps=row["fps"])
    count = len(clip.frames)
    latest = max([*row["ed_frames"], *row["es_frames"]], default=0)
    if latest > count:
        raise EchoKeyframeError(f"{clip.source}: a labelled frame is past the end of the clip.")
    # EchoNet-Pediatric has labels one past the end.
    ed, es = (np.minimum(np.array(row[key], float), count - 1) for key in ("ed_frames", "es_frames"))
    has_heart = row["view"] != "none"
    complete = row["complete"] or not has_heart
    return clip, Labelling(ed, es, np.full(count, has_heart), complete, row["view"], overran=latest == count)


def reason_for(error: EchoKeyframeError) -> str:
    """The cause without the file's name, so that like failures are counted together."""
    return str(error).split(": ", 1)[-1].rstrip(".")


def describe_overruns(count: int) -> str:
    """A hint for labels of which `count` clips have one just past the last frame."""
    if not count:
        return ""
    return f"In {count} clip(s) a label is one past the last frame. Frames count from 0: the labels may count from 1."
