"""Draws a report's matched pairs as a Bland-Altman plot."""

from collections import Counter
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from echokeyframe.evaluation.report import UNKNOWN_VIEW, Report
from echokeyframe.io import OUR_MARK

FILE_NAME = "bland_altman.png"

_PANEL_INCHES = (6.0, 4.5)
_DOT_AREA, _LARGEST_DOT = 18, 25
"""Pairs at one spot make one dot, whose area grows with their number up to this many."""
_LINES = (("bias", "bias", "-"), ("loa_high", "+1.96 SD", "--"), ("loa_low", "-1.96 SD", "--"))


def plot_agreement(report: Report) -> Figure:
    """A panel for each kind of event: each pair's difference against its mean, with the bias and limits of agreement.

    It is in milliseconds if every clip has a frame rate, and otherwise in frames. Colours are views.
    """
    pairs = report["pairs"]
    kinds = sorted({pair["type"] for pair in pairs}) or ["ED"]
    unit = "ms" if pairs and all(pair["difference_ms"] is not None for pair in pairs) else "frames"
    views = sorted({pair["view"] or UNKNOWN_VIEW for pair in pairs})
    colours = {view: colormaps["tab10"](number % 10) for number, view in enumerate(views)}

    figure = Figure((_PANEL_INCHES[0] * len(kinds) + 1.5, _PANEL_INCHES[1]), layout="constrained")
    for axes, kind in zip(figure.subplots(1, len(kinds), sharey=True, squeeze=False)[0], kinds, strict=True):
        _draw_pairs(axes, report, kind, unit, colours)
        _draw_limits(axes, report["views"]["all"]["figures"], kind, unit)
        axes.set_xlabel(f"Mean of the two, from the clip's start ({'s' if unit == 'ms' else 'frames'})")
    figure.axes[0].set_ylabel(f"A minus B ({unit})")
    figure.suptitle(f"A: {_short(report['a'])}     B: {_short(report['b'])}", parse_math=False)
    if views:
        keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours.values()]
        for text in figure.legend(keys, views, loc="outside right center", frameon=False).get_texts():
            text.set_parse_math(False)
    return figure


def save_plot(report: Report, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    plot_agreement(report).savefig(folder / FILE_NAME, dpi=150, metadata={"Software": OUR_MARK})
    return folder / FILE_NAME


def _draw_pairs(axes: Axes, report: Report, kind: str, unit: str, colours: dict[str, Any]) -> None:
    rates = {clip["source"]: clip["fps"] for clip in report["clips"]}
    spots = Counter[tuple[float, float, str]]()
    for pair in report["pairs"]:
        if pair["type"] == kind:
            mean = (pair["frame"] + pair["reference_frame"]) / 2 / (rates[pair["source"]] if unit == "ms" else 1)
            spots[mean, pair[f"difference_{unit}"], pair["view"] or UNKNOWN_VIEW] += 1
    axes.scatter(
        [mean for mean, _, _ in spots],
        [difference for _, difference, _ in spots],
        s=[_DOT_AREA * min(count, _LARGEST_DOT) for count in spots.values()],
        c=[colours[view] for _, _, view in spots],
        alpha=0.55,
        linewidths=0,
    )
    axes.set_title(f"{kind}: {spots.total():,} pairs")


def _draw_limits(axes: Axes, figures: dict[str, float | None], kind: str, unit: str) -> None:
    axes.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    prefix = kind.lower()
    # With no spread the three lines would be one, under three labels.
    for name, label, style in _LINES if figures[f"{prefix}_sd_{unit}"] else _LINES[:1]:
        if (value := figures[f"{prefix}_{name}_{unit}"]) is not None:
            axes.axhline(value, color="0.2", linestyle=style, linewidth=1)
            place = axes.get_yaxis_transform()
            axes.text(0.99, value, f"{label}: {value:.1f}", transform=place, ha="right", va="bottom", fontsize=9)


def _short(name: str) -> str:
    return Path(name).name.encode(errors="replace").decode()
