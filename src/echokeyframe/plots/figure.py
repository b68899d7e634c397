"""The summary figure: the phase curve, above the keyframes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from echokeyframe.clip import Box, Clip
from echokeyframe.io import Source, read_clip
from echokeyframe.plots.frames import COLOURS, sector_pictures
from echokeyframe.preprocessing import sector_outlines
from echokeyframe.result import Result

_MOST_KEYFRAMES = 6
_MARKERS = {"ED": "^", "ES": "v"}


def plot_result(source: Source, result: Result) -> Figure:
    """A matplotlib figure. The curves need a result made with `return_curves=True`."""
    clip = read_clip(source)
    events = result["events"][:_MOST_KEYFRAMES]
    pictures = dict(sector_pictures(source, result, {event["frame"] for event in events}, clip))
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    top, bottom = np.ravel(figure.subfigures(2, 1, height_ratios=(3, 2)))  # type: ignore[arg-type]
    if "trajectory" in result.get("curves", {}):
        curve_axes, trajectory_axes = top.subplots(1, 2, width_ratios=(3, 1))
        _draw_trajectory(trajectory_axes, result)
    else:
        curve_axes = top.subplots()
    _draw_curve(curve_axes, result)
    curve_axes.set_title(_headline(result), loc="left")
    crop_axes, *frame_axes = bottom.subplots(1, max(len(events), 3) + 1)
    for axes in (crop_axes, *frame_axes):
        axes.set_axis_off()
    _draw_crop(crop_axes, clip, Box(*result["crop"] or ()), events[0]["frame"] if events else None)
    for axes, event in zip(frame_axes, events, strict=False):
        axes.imshow(pictures[event["frame"]])
        axes.set_title(f"{event['type']}, frame {event['frame']}", color=COLOURS[event["type"]], fontsize=10)
    return figure


def plot_curve(result: Result) -> Figure:
    """The phase curve alone."""
    figure = Figure(figsize=(7, 2.6))
    figure.subplots_adjust(left=0.09, right=0.98, top=0.88, bottom=0.19)
    _draw_curve(figure.subplots(), result)
    return figure


def _headline(result: Result) -> str:
    if not result["events"]:
        return "No heartbeat found"
    rate = result["heart_rate_bpm"]
    return ", ".join(
        filter(
            None,
            [
                f"{len(result['ed_frames'])} ED, {len(result['es_frames'])} ES",
                f"{rate:.0f} bpm" if rate else None,
                result["view"],
            ],
        )
    )


def _draw_curve(axes: Axes, result: Result) -> None:
    count = result["n_frames"] or 1
    phase = np.array(result.get("curves", {}).get("phase", []))
    if result["events"]:
        axes.plot(phase, color="0.25", linewidth=1.4)
    for kind, frames in (("ED", result["ed_frames"]), ("ES", result["es_frames"])):
        heights = phase[frames] if len(phase) else [float(kind == "ED")] * len(frames)
        axes.vlines(frames, -0.1, 1.1, COLOURS[kind], linewidth=0.8, alpha=0.5)
        axes.plot(frames, heights, _MARKERS[kind], color=COLOURS[kind], label=kind, markersize=8, clip_on=False)
    axes.set(
        xlim=(-0.5, count - 0.5),
        ylim=(-0.1, 1.1),
        xlabel="Frame (from 0)",
        ylabel="Phase",
        yticks=[0, 1],
        yticklabels=["ES", "ED"],
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, frameon=False, handletextpad=0)


def _draw_trajectory(axes: Axes, result: Result) -> None:
    points, direction = np.array(result["curves"]["trajectory"])[:, :2], np.array(result["curves"]["axis"])[:2]
    axes.plot(*points.T, color="0.6", linewidth=0.8)
    axes.axline(points.mean(0), points.mean(0) + direction, color="0.2", linestyle="--", linewidth=1)
    for kind, frames in (("ED", result["ed_frames"]), ("ES", result["es_frames"])):
        axes.plot(*points[frames].T, _MARKERS[kind], color=COLOURS[kind])
    axes.set(title="Motion trajectory and its axis", xlabel="$a_1$", ylabel="$a_2$")
    axes.set_aspect("equal", "datalim")


def _draw_crop(axes: Axes, clip: Clip, crop: Box, frame: int | None) -> None:
    """Only a beating sector is shown. The rest, and all of a frozen clip, may carry the patient's name."""
    width, height = clip.source_size
    sector = clip.from_source(crop).cut(clip.frames)[frame or 0]
    outline = sector_outlines(clip, crop)[frame or 0] * (frame is not None)
    rows, columns = (
        np.linspace(0, full - 1, small).astype(int) for full, small in zip(outline.shape, sector.shape, strict=True)
    )
    axes.add_patch(Rectangle((0, 0), width, height, color="0.85", zorder=0))
    axes.imshow(
        sector * outline[np.ix_(rows, columns)],
        "gray",
        vmin=0,
        vmax=255,
        extent=(crop.left, crop.right, crop.bottom, crop.top),
        zorder=1,
    )
    axes.add_patch(Rectangle(crop[:2], crop.width, crop.height, fill=False, color="#009e73", linewidth=2, zorder=2))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_title("Analysed crop", fontsize=10)
