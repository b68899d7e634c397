"""FrameONE's figures 3 and 4, and a picture of its ablation."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from echokeyframe.metrics import Comparison, summarize
from echokeyframe.reproduce import published
from echokeyframe.reproduce.report import PUBLISHED, THIS_RUN

_ERROR_LABEL = "MAE (frames)"
_MODULES = ("IML", "global", "local")


def draw_errors(views: Mapping[str, Sequence[Comparison]]) -> Figure:
    """Figure 3: the ED and ES error in each view."""
    figures = [summarize(clips) for clips in views.values()]
    errors = {kind.upper(): _plotted(view[f"{kind}_gt_mae_frames"] for view in figures) for kind in ("ed", "es")}
    return _bars("ED and ES error by view", list(views), errors)


def draw_ablation(errors: Mapping[tuple[bool, bool, bool], float | None]) -> Figure:
    names = [" + ".join(np.compress(switches, _MODULES)) or "Baseline" for switches in errors]
    theirs = [published.FRAMEONE_TABLE_2[switches] for switches in errors]
    return _bars("Ablation", names, {PUBLISHED: theirs, THIS_RUN: _plotted(errors.values())})


def draw_sweep(errors: Mapping[str, Mapping[int, float | None]]) -> Figure:
    """Figure 4: the error at each number of global bases, and of local ones."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (key, points) in zip(figure.subplots(1, len(errors), sharey=True), errors.items(), strict=True):
        axes.axhspan(*published.FRAMEONE_SWEEP_RANGE, color="lightgrey", label=f"{PUBLISHED} range")
        axes.plot(list(map(str, points)), _plotted(points.values()), "o-", label=THIS_RUN)
        axes.set(xlabel=key.replace("_", " ").capitalize(), ylabel=_ERROR_LABEL)
        axes.legend()
    figure.suptitle("Effect of the number of bases")
    return figure


def _bars(title: str, groups: list[str], series: Mapping[str, Sequence[float]]) -> Figure:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes, places, width = figure.subplots(), np.arange(len(groups)), 0.8 / len(series)
    for index, (name, values) in enumerate(series.items()):
        bars = axes.bar(places + (index - (len(series) - 1) / 2) * width, values, width, label=name)
        axes.bar_label(bars, fmt="%.2f")
    axes.set_xticks(places, groups)
    axes.set(title=title, ylabel=_ERROR_LABEL)
    axes.margins(y=0.25)
    axes.legend(ncols=len(series))
    return figure


def _plotted(values: Iterable[float | None]) -> list[float]:
    return [np.nan if value is None else value for value in values]
