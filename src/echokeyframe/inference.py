"""From prepared frames to events, with any network. No torch."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.decoding import Curves, Detection
from echokeyframe.doubts import join_scenes
from echokeyframe.families import Passes, Settings
from echokeyframe.preprocessing import Prepared, has_coherent_motion, split_scenes
from echokeyframe.windows import merge_windows, plan_windows

Network = Callable[[Frames], Mapping[str, NDArray]]
"""From (windows, frames, size, size) bytes to named curves, each (windows, frames) or (windows, frames, n)."""

_Outcome = TypeVar("_Outcome")
_FRAMES_PER_PASS = 256
"""For each clip of a batch. More in one pass is no faster on a CPU, and takes more memory."""


def find_keyframes(settings: Settings, network: Network, prepared: Prepared) -> Detection:
    """One clip's events and curves, indexed by the source's own frames."""
    (detection,) = run_passes(settings, network, [clip_passes(settings, prepared)])
    return detection


def clip_passes(settings: Settings, prepared: Prepared, known: Curves | None = None) -> Passes[Detection]:
    """Judge each scene alone. `known` holds the network's curves for `prepared.frames`, if it has seen them."""
    scenes, detections = split_scenes(prepared.cuts, len(prepared.frames)), []
    for scene in scenes:
        frames = prepared.frames[scene]
        if not has_coherent_motion(frames):
            detections.append(Detection([]))
            continue
        passes = settings.find_events(frames, prepared.fps)
        if known is not None:
            passes = _answered(passes, frames, {name: curve[scene] for name, curve in known.items()})
        detections.append((yield from passes))
    return join_scenes(prepared, scenes, detections)


def run_passes(settings: Settings, network: Network, jobs: Sequence[Passes[_Outcome]]) -> list[_Outcome]:
    """Run jobs side by side. In each round, the network answers all of their requests together."""
    outcomes: dict[int, _Outcome] = {}
    answers: dict[int, Curves | None] = dict.fromkeys(range(len(jobs)))
    while answers:
        requests = {}
        for number, answer in answers.items():
            try:
                requests[number] = next(jobs[number]) if answer is None else jobs[number].send(answer)
            except StopIteration as finished:
                outcomes[number] = finished.value
        answers = dict(zip(requests, predict_curves(settings, network, list(requests.values())), strict=True))
    return [outcomes[number] for number in range(len(jobs))]


def predict_curves(settings: Settings, network: Network, clips: Sequence[Frames]) -> list[Curves]:
    """Each clip's curves, merged from those of its windows."""
    plans = [plan_windows(len(frames), settings.window, settings.window_overlap) for frames in clips]
    windows = [(number, clips[number][window]) for number, plan in enumerate(plans) for window in plan]
    per_pass = len(clips) * max(_FRAMES_PER_PASS // settings.window, 1)
    pieces: list[dict[str, list[NDArray]]] = [defaultdict(list) for _ in clips]
    for batch in _batches_of_equal_length(windows, per_pass):
        for name, curves in network(np.stack([frames for _, frames in batch])).items():
            for (number, _), curve in zip(batch, curves, strict=True):
                pieces[number][name].append(curve)
    return [
        {name: merge_windows(plan, values, settings.taper_windows) for name, values in piece.items()}
        for plan, piece in zip(plans, pieces, strict=True)
    ]


def _batches_of_equal_length(windows: list[tuple[int, Frames]], size: int) -> Iterator[list[tuple[int, Frames]]]:
    """Every network compares a frame with its whole window, so padding would change the curves."""
    by_length = defaultdict(list)
    for number, frames in windows:
        by_length[len(frames)].append((number, frames))
    for alike in by_length.values():
        for start in range(0, len(alike), size):
            yield alike[start : start + size]


def _answered(passes: Passes[_Outcome], frames: Frames, curves: Curves) -> Passes[_Outcome]:
    """The same passes, with any request for `frames` answered by `curves`."""
    try:
        request = next(passes)
        while True:
            request = passes.send(curves if request is frames else (yield request))
    except StopIteration as finished:
        return finished.value
