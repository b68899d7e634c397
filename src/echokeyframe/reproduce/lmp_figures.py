"""LMP's figures 2 and 3."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.data.example_set import ExampleSet
from echokeyframe.decoding import Detection
from echokeyframe.inference import predict_curves
from echokeyframe.metrics import Comparison
from echokeyframe.models import load_model
from echokeyframe.training.validation import clip_score

_STEPS = 5
_EVENT_STYLES = {"ED": ("tab:green", "v"), "ES": ("tab:purple", "^")}


class Trace(NamedTuple):
    """One test clip, as a model sees it."""

    model: Any
    frames: Frames
    detection: Detection

    @property
    def trajectory(self) -> NDArray:
        return self.detection.curves["trajectory"]

    @property
    def extremes(self) -> dict[str, int]:
        """The frames at the two ends of the principal axis."""
        phase = self.detection.curves["phase"]
        return {"ED": int(phase.argmax()), "ES": int(phase.argmin())}


def trace_example(run: Path, examples: ExampleSet, results: Sequence[Comparison]) -> Trace:
    """The test clip with the median score, so that the figure shows neither the best case nor the worst."""
    ranked = np.argsort([clip_score(result) for result in results], kind="stable")
    prepared, model = examples[int(ranked[len(ranked) // 2])].prepared, load_model(run)
    (curves,) = predict_curves(model.config, model.predict, [prepared.frames])
    return Trace(model, prepared.frames, model.config.decode(curves, prepared.fps))


def draw_motion_axes(trace: Trace) -> Figure:
    """Figure 2: a contraction decoded along both motion axes, and how it differs from one along either alone."""
    start, end = (trace.trajectory[frame] for frame in trace.extremes.values())
    both = np.linspace(start, end, _STEPS)
    paths = {"Both axes": both}
    for axis in range(2):
        paths[f"$e_{axis + 1}$ only"] = np.where(np.arange(len(start)) == axis, both, start)
    combined, *single = _decode(trace, np.stack(list(paths.values())))

    figure = Figure(figsize=(12, 5), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, 1.8))[0]
    plane = _motion_plane(left.subplots(), trace, "(a) Three paths from ED to ES")
    for (name, path), colour in zip(paths.items(), ("tab:red", "tab:blue", "tab:orange"), strict=True):
        plane.plot(*path.T[:2], "o-", color=colour, label=name)
    plane.legend()

    differences = [np.abs(combined - pictures) for pictures in single]
    largest = max(float(np.max(differences)), 1e-6)
    rows = {
        "(b) Both axes": (combined, "gray", 1.0),
        "(c) Less $e_1$ only": (differences[0], "magma", largest),
        "(d) Less $e_2$ only": (differences[1], "magma", largest),
    }
    for cells, (title, (pictures, colours, top)) in zip(right.subplots(3, _STEPS), rows.items(), strict=True):
        cells[0].set_ylabel(title)
        for cell, picture in zip(cells, pictures, strict=True):
            cell.imshow(picture, cmap=colours, vmin=0, vmax=top)
            cell.set(xticks=[], yticks=[])
    return figure


def draw_detection(traces: Mapping[str, Trace]) -> Figure:
    """Figure 3: for each clip its trajectory, that trajectory's projection with the events, and an ED and an ES."""
    figure = Figure(figsize=(13, 3.4 * len(traces)), layout="constrained")
    grid = figure.subplots(len(traces), 4, squeeze=False, width_ratios=(1.2, 2.2, 1, 1))
    for (plane, curve, *stills), (name, trace) in zip(grid, traces.items(), strict=True):
        _motion_plane(plane, trace, f"{name}: latent motion")
        middle, axis = trace.trajectory.mean(0), np.array(trace.detection.axis)
        along = (trace.trajectory - middle) @ axis
        ends = middle + np.outer([along.min(), along.max()], axis)
        plane.plot(*ends.T[:2], color="black", linestyle="--", linewidth=1)
        toward_es = 1 - trace.detection.curves["phase"]
        curve.plot(toward_es, color="grey")
        curve.set(title="Projected on the principal axis", xlabel="Frame", yticks=[])
        for still, (kind, (colour, marker)) in zip(stills, _EVENT_STYLES.items(), strict=True):
            frames = [keyframe.frame for keyframe in trace.detection.keyframes if keyframe.type == kind]
            plane.plot(*trace.trajectory[frames].T[:2], marker, color=colour)
            curve.plot(frames, toward_es[frames], marker, color=colour, label=kind)
            still.axis("off")
            if frames:
                still.imshow(trace.frames[frames[0]], cmap="gray", vmin=0, vmax=255)
                still.set_title(f"{kind}, frame {frames[0]}")
        curve.legend()
    return figure


def _motion_plane(axes: Axes, trace: Trace, title: str) -> Axes:
    axes.plot(*trace.trajectory.T[:2], ".-", color="lightgrey")
    axes.set(title=title, xlabel="$e_1$", ylabel="$e_2$")
    axes.locator_params(nbins=4)
    return axes


@torch.no_grad()
def _decode(trace: Trace, paths: NDArray) -> NDArray:
    """(paths, steps, H, W): the clip's anatomy at each point of each path."""
    pixels = torch.tensor(trace.frames)[None] / 255
    static, _ = trace.model.encode(pixels)
    pictures = [trace.model.render(static, torch.tensor(path, dtype=static.dtype)[None], pixels) for path in paths]
    return torch.cat(pictures).clamp(0, 1).numpy()
