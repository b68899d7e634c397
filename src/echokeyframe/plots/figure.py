"""The summary figure: the phase curve, above the keyframes."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from echokeyframe.clip import Frames
from echokeyframe.io import OUR_MARK, Source
from echokeyframe.plots.frames import COLOURS, sector_pictures
from echokeyframe.plots.mask import NoSectorError, SectorMask, find_mask
from echokeyframe.result import Result
from echokeyframe.saving import written_whole

# matplotlib is slow to import, and saving frames does not need it.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_MOST_KEYFRAMES = 6
_MARKERS = {"ED": "^", "ES": "v"}
_CROP_COLOUR = _R_WAVE_COLOUR = "#009e73"
_REVIEW_COLOUR = "#b00020"


def plot_result(source: Source, result: Result, mask: SectorMask | None = None) -> "Figure":
    """The phase curve with ED, ES and any R waves, above the first keyframes.

    Where the sector cannot be told from the text around it, a line that says so stands in place of the frames.

    Args:
        source: the clip.
        result: its result. The curves need one made with `return_curves=True`.
        mask: what `find_mask` gave for this clip, which saves finding it again.

    Returns:
        A matplotlib figure.

    Raises:
        EchoKeyframeError: the clip cannot be read.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.6), layout="constrained")
    top, bottom = np.ravel(figure.subfigures(2, 1, height_ratios=(3, 2)))  # type: ignore[arg-type]
    if "trajectory" in result.get("curves", {}):
        curve_axes, trajectory_axes = top.subplots(1, 2, width_ratios=(3, 1))
        _draw_trajectory(trajectory_axes, result)
    else:
        curve_axes = top.subplots()
    _draw_curve(curve_axes, result)
    curve_axes.set_title(_headline(result), loc="left")
    if result.get("needs_review"):
        reasons = ", ".join(dict.fromkeys(result["flags"])) or "low confidence"
        top.suptitle(f"Needs review: {reasons}", x=0.01, ha="left", color=_REVIEW_COLOUR, weight="bold", wrap=True)
    try:
        _draw_keyframes(bottom, source, result, mask or find_mask(source, result))
    except NoSectorError as error:
        bottom.text(0.5, 0.5, f"No frame is shown. {error}", ha="center", wrap=True)
    return figure


def save_plot(source: Source, result: Result, path: Path, mask: SectorMask | None = None) -> None:
    """Write `plot_result` as a PNG that `detect` knows as our own output."""
    with written_whole(path) as partial:
        plot_result(source, result, mask).savefig(partial, format="png", dpi=100, metadata={"Software": OUR_MARK})


def plot_curve(result: Result) -> "Figure":
    """The phase curve alone."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.6))
    figure.subplots_adjust(left=0.09, right=0.98, top=0.88, bottom=0.19)
    _draw_curve(figure.subplots(), result)
    return figure


def _headline(result: Result) -> str:
    rate, confidence = result["heart_rate_bpm"], result.get("confidence")
    counts = f"{len(result['ed_frames'])} ED, {len(result['es_frames'])} ES"
    parts = [
        counts if result["events"] else "No heartbeat found",
        f"{rate:.0f} bpm" if rate else None,
        result["view"],
        None if confidence is None else f"confidence {confidence:.2f}",
    ]
    return ", ".join(filter(None, parts))


def _draw_curve(axes: "Axes", result: Result) -> None:
    count = result["n_frames"] or 1
    phase = np.array(result.get("curves", {}).get("phase", []))
    if result["events"]:
        axes.plot(phase, color="0.25", linewidth=1.4)
    for kind, frames in (("ED", result["ed_frames"]), ("ES", result["es_frames"])):
        heights = phase[frames] if len(phase) else [float(kind == "ED")] * len(frames)
        axes.vlines(frames, -0.1, 1.1, COLOURS[kind], linewidth=0.8, alpha=0.5)
        axes.plot(frames, heights, _MARKERS[kind], color=COLOURS[kind], label=kind, markersize=8, clip_on=False)
    if r_waves := result.get("r_wave_frames"):
        axes.vlines(r_waves, -0.1, 1.1, _R_WAVE_COLOUR, linestyles="dotted", linewidth=1.6, label="R wave")
    axes.set(
        xlim=(-0.5, count - 0.5),
        ylim=(-0.1, 1.1),
        xlabel="Frame (from 0)",
        ylabel="Phase",
        yticks=[0, 1],
        yticklabels=["ES", "ED"],
    )
    axes.locator_params(axis="x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, frameon=False, handletextpad=0.2)


def _draw_trajectory(axes: "Axes", result: Result) -> None:
    points, direction = np.array(result["curves"]["trajectory"])[:, :2], np.array(result["curves"]["axis"])[:2]
    axes.plot(*points.T, color="0.6", linewidth=0.8)
    axes.axline(points.mean(0), points.mean(0) + direction, color="0.2", linestyle="--", linewidth=1)
    for kind, frames in (("ED", result["ed_frames"]), ("ES", result["es_frames"])):
        axes.plot(*points[frames].T, _MARKERS[kind], color=COLOURS[kind])
    axes.set(title="Motion trajectory and its axis", xlabel="$a_1$", ylabel="$a_2$")
    axes.set_aspect("equal", "datalim")


def _draw_keyframes(figure: "SubFigure", source: Source, result: Result, mask: SectorMask) -> None:
    events = [event for event in result["events"] if mask.shows(event["frame"])][:_MOST_KEYFRAMES]
    pictures = dict(sector_pictures(source, result, {event["frame"] for event in events}, mask))
    crop_axes, *frame_axes = figure.subplots(1, max(len(events), 3) + 1)
    for axes in (crop_axes, *frame_axes):
        axes.set_axis_off()
    _draw_crop(crop_axes, mask, next(iter(pictures.values()), None))
    for axes, event in zip(frame_axes, events, strict=False):
        axes.imshow(pictures[event["frame"]])
        axes.set_title(f"{event['type']}, frame {event['frame']}", color=COLOURS[event["type"]], fontsize=10)


def _draw_crop(axes: "Axes", mask: SectorMask, picture: Frames | None) -> None:
    """Where the analysed box lies on the screen, of which the rest is left blank."""
    from matplotlib.patches import Rectangle

    (width, height), box = mask.clip.source_size, mask.box
    axes.add_patch(Rectangle((0, 0), width, height, color="0.85", zorder=0))
    if picture is not None:
        axes.imshow(picture, extent=(box.left, box.right, box.bottom, box.top), zorder=1)
    axes.add_patch(Rectangle(box[:2], box.width, box.height, fill=False, color=_CROP_COLOUR, linewidth=2, zorder=2))
    axes.set(xlim=(0, width), ylim=(height, 0), aspect=1 / mask.pixel_aspect)
    axes.set_title("Analysed crop", fontsize=10)
