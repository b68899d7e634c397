"""Cuts a training window from a clip, with its targets."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt

from echokeyframe.clip import VIEWS
from echokeyframe.data.labelling import Example
from echokeyframe.data.targets import frame_targets


class Sampling(BaseModel, extra="forbid"):
    window: PositiveInt = 64
    """Frames given to the model. A batch of shorter clips is cut to its shortest."""
    strides: list[PositiveInt] = [1]
    """One of these is the step between a window's frames, where the clip is long enough."""
    mirror_time: bool = False
    """Play one labelled half-beat back and forth to fill the window, as FrameONE's recipe does."""


def sample_window(
    rng: Generator, example: Example, sampling: Sampling, length: int
) -> tuple[NDArray, dict[str, NDArray]]:
    """`length` frames, and their targets: those of `frame_targets`, `heart` with `heart_mask`, and `view`."""
    frames, positions, labelling = example.prepared.frames, example.prepared.positions, example.labelling
    ed, es = (_picture_index(events, positions) for events in (labelling.ed, labelling.es))
    pair = _labelled_pair(rng, ed, es, len(frames)) if sampling.mirror_time else None
    if pair:
        picks, ed, es = mirrored_window(*pair, length, start=int(rng.integers(2 * abs(pair[0] - pair[1]))))
        targets = frame_targets(ed, es, np.arange(length), complete=True)
    else:
        stride = rng.choice([step for step in sampling.strides if step * (length - 1) < len(frames)] or [1])
        reach = stride * (length - 1)
        earliest, latest = 0, len(frames) - 1 - reach
        if not labelling.complete and len(events := np.concatenate([ed, es])):
            # Keep a labelled event in the window, or most windows of a long clip would teach nothing.
            anchor = rng.choice(events)
            earliest, latest = np.clip([anchor - reach + 1, anchor], earliest, latest).astype(int)
        picks = rng.integers(min(earliest, latest), latest + 1) + stride * np.arange(length)
        targets = frame_targets(ed / stride, es / stride, picks / stride, labelling.complete)
    heart = labelling.in_view[positions[picks].astype(int)].astype(np.float32)
    targets["heart"] = heart
    targets["heart_mask"] = np.ones_like(heart) if labelling.complete else targets["mask"]
    targets["mask"] = targets["mask"] * heart
    targets["view"] = np.array(VIEWS.index(labelling.view) if labelling.view in VIEWS else -1)
    return frames[picks], targets


def mirrored_window(ed: int, es: int, length: int, start: int) -> tuple[NDArray, NDArray, NDArray]:
    """The frames that run from ED to ES and back, again and again, and where the turns fall among them."""
    half = abs(es - ed)
    steps = start + np.arange(length)
    turns = np.arange(-2 * half, start + length + 2 * half, 2 * half) - start
    return es - np.sign(es - ed) * np.abs(steps % (2 * half) - half), turns, turns + half


def _picture_index(events: NDArray, positions: NDArray) -> NDArray:
    """From the source's frames to the clip's distinct pictures."""
    beyond = events - events.clip(0, positions[-1])
    return np.interp(events, positions, np.arange(len(positions))) + beyond * len(positions) / (positions[-1] + 1)


def _labelled_pair(rng: Generator, ed: NDArray, es: NDArray, count: int) -> tuple[int, int] | None:
    eds, ess = ([frame for frame in map(round, events.tolist()) if 0 <= frame < count] for events in (ed, es))
    if not eds or not ess:
        return None
    first = eds[rng.integers(len(eds))]
    second = min(ess, key=lambda frame: abs(frame - first))
    return (first, second) if first != second else None
