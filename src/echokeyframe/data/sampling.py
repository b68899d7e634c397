"""Cuts a training window from a clip, with its targets."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt

from echokeyframe.clip import VIEWS, Frames
from echokeyframe.data.labelling import Example
from echokeyframe.data.targets import Targets, frame_targets
from echokeyframe.simulation.plans import OTHER_VIEW

_VIEW_TARGETS = {view: index for index, view in enumerate((*VIEWS, OTHER_VIEW))}
_UNKNOWN_VIEW = -1


class Sampling(BaseModel, extra="forbid"):
    window: int = Field(default=64, ge=2)
    """Frames given to the model. A batch of shorter clips is cut to its shortest, unless windows are filled."""
    strides: list[PositiveInt] = Field(default=[1], min_length=1)
    """One of these is the step between a window's frames, where the clip is long enough."""
    fill: bool = False
    """Play a clip that is too short back and forth, so that every window is whole. The added frames have no labels."""
    mirror_time: bool = False
    """Play one labelled half-beat back and forth to fill the window, as FrameONE's recipe does. It implies `fill`."""

    @property
    def fills_windows(self) -> bool:
        return self.fill or self.mirror_time

    def length_for(self, clip_length: int) -> int:
        """The longest window that a clip gives."""
        return self.window if self.fills_windows else min(self.window, clip_length)


def sample_window(rng: Generator, example: Example, sampling: Sampling, length: int) -> tuple[Frames, Targets]:
    """`length` frames, and their targets: those of `frame_targets`, `heart` with `heart_mask`, and `view`."""
    frames, positions, labelling = example.prepared.frames, example.prepared.positions, example.labelling
    ed, es = (_picture_index(events, positions) for events in (labelling.ed, labelling.es))
    half_beat = _labelled_half_beat(rng, ed, es, len(frames)) if sampling.mirror_time else None
    if half_beat:
        picks, targets = _repeated_half_beat(rng, *half_beat, length)
    else:
        stride = _choose_stride(rng, sampling, length, len(frames))
        anchors = np.empty(0) if labelling.complete else np.concatenate([ed, es])
        times = _choose_start(rng, stride * (length - 1), len(frames), anchors) + stride * np.arange(length)
        picks = back_and_forth(0, len(frames) - 1, times)
        targets = frame_targets(ed / stride, es / stride, picks / stride, labelling.complete)
        targets["mask"] = targets["mask"] * (times < len(frames))

    heart = labelling.in_view[positions[picks].astype(int)].astype(np.float32)
    targets["heart"] = heart
    targets["heart_mask"] = np.ones_like(heart) if labelling.complete else targets["mask"]
    targets["mask"] = targets["mask"] * heart
    targets["view"] = np.array(_VIEW_TARGETS.get(labelling.view or "", _UNKNOWN_VIEW))
    return frames[picks], targets


def back_and_forth(first: int, last: int, times: NDArray) -> NDArray:
    """The frame that shows at each time, when play starts at `first` and turns round at each end."""
    span = abs(last - first)
    distance_from_last = np.abs(times % (2 * span) - span)
    return last - np.sign(last - first) * distance_from_last


def _repeated_half_beat(rng: Generator, ed: int, es: int, length: int) -> tuple[NDArray, Targets]:
    half_beat = abs(es - ed)
    cycle = 2 * half_beat
    times = rng.integers(cycle) + np.arange(length)
    ed_times = np.arange(-cycle, times[-1] + 2 * cycle, cycle)
    return back_and_forth(ed, es, times), frame_targets(ed_times, ed_times + half_beat, times, complete=True)


def _choose_stride(rng: Generator, sampling: Sampling, length: int, count: int) -> int:
    fitting = [stride for stride in sampling.strides if sampling.fills_windows or stride * (length - 1) < count]
    return int(rng.choice(fitting or [1]))


def _choose_start(rng: Generator, reach: int, count: int, anchors: NDArray) -> int:
    """The window holds one of the `anchors`, if there are any. Most windows of a partly labelled clip teach nothing."""
    earliest, latest = 0, max(count - 1 - reach, 0)
    if len(anchors):
        anchor = rng.choice(anchors)
        earliest, latest = np.clip([anchor - reach + 1, anchor], earliest, latest).astype(int)
    return int(rng.integers(earliest, latest + 1))


def _picture_index(events: NDArray, positions: NDArray) -> NDArray:
    """From the source's frames to the clip's distinct pictures. Beyond its ends, pictures come at its mean rate."""
    beyond = events - events.clip(0, positions[-1])
    pictures_per_frame = len(positions) / (positions[-1] + 1)
    return np.interp(events, positions, np.arange(len(positions))) + beyond * pictures_per_frame


def _labelled_half_beat(rng: Generator, ed: NDArray, es: NDArray, count: int) -> tuple[int, int] | None:
    """One of the clip's EDs, and the ES nearest to it."""
    eds, ess = ([frame for frame in map(round, events.tolist()) if 0 <= frame < count] for events in (ed, es))
    if not eds or not ess:
        return None
    chosen = eds[rng.integers(len(eds))]
    nearest = min(ess, key=lambda frame: abs(frame - chosen))
    return (chosen, nearest) if chosen != nearest else None
