"""The options and the printing that `evaluate` and `compare` share."""

import argparse
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from echokeyframe.cli.common import format_table, printable
from echokeyframe.errors import EchoKeyframeError

_WIDTH = 80
_LONGEST_VIEW = 12


class ByView(NamedTuple):
    """What the short table gives for each view, besides F1."""

    columns: dict[str, tuple[str, str]]
    """Each heading's figure, and its format."""
    legend: str
    has_refusals: bool = False


ERRORS = ByView(
    {
        "precision": ("precision", "{:.3f}"),
        "recall": ("recall", "{:.3f}"),
        "ED MAE": ("ed_gt_mae_frames", "{:.2f}"),
        "ES MAE": ("es_gt_mae_frames", "{:.2f}"),
    },
    "MAE is the papers' error: the frames from a label to the nearest prediction.",
    has_refusals=True,
)
BIASES = ByView(
    {
        "ED bias": ("ed_bias_frames", "{:+.2f}"),
        "ED SD": ("ed_sd_frames", "{:.2f}"),
        "ES bias": ("es_bias_frames", "{:+.2f}"),
        "ES SD": ("es_sd_frames", "{:.2f}"),
    },
    "Bias and SD are those of the matched pairs, in frames.",
)


def add_report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", type=Path, help="write every figure, clip and matched pair to this JSON file")
    parser.add_argument("--plot", type=Path, metavar="DIR", help="save a Bland-Altman plot in this folder")
    parser.add_argument("--clips", type=Path, metavar="CSV", help="write a row for each clip")
    parser.add_argument("--pairs", type=Path, metavar="CSV", help="write a row for each matched pair")
    parser.add_argument("--all-figures", action="store_true", help="print every figure, and not only the main ones")


def check_outputs(arguments: argparse.Namespace) -> None:
    """Refuse at once to write over a table of results, labels or decisions, which `--output` means for `detect`."""
    from echokeyframe.evaluation.report import may_replace

    for path in filter(None, (arguments.output, arguments.clips, arguments.pairs)):
        if not may_replace(path):
            raise EchoKeyframeError(f"{path} exists, and is not an earlier report. Choose another name.")


def deliver(report: dict[str, Any], arguments: argparse.Namespace, heading: str, by_view: ByView) -> None:
    """Write the files that were asked for, and print the report."""
    from echokeyframe.evaluation.report import save_report, save_rows

    if arguments.output:
        save_report(report, arguments.output)
    for key in ("clips", "pairs"):
        if path := getattr(arguments, key):
            save_rows(report, key, path)
    if arguments.plot:
        from echokeyframe.evaluation.bland_altman import save_plot  # matplotlib is slow to import.

        save_plot(report, arguments.plot)

    views = report["views"]
    print(wrapped(heading), end="\n\n")
    print(format_table(_every_figure(views)) if arguments.all_figures else _main_figures(views, by_view))
    skipped = "; ".join(f"{count} because {reason}" for reason, count in report["skipped"].items())
    for note in [*([f"Skipped {skipped}."] if skipped else []), *report.get("notes", [])]:
        print(wrapped(note))


def wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _main_figures(views: dict[str, Any], shown: ByView) -> str:
    baseline = {"figures": views["all"]["every_8th_frame"], "intervals": {"f1": None}, "clips": 0}
    groups = {f"{printable(name)[:_LONGEST_VIEW]} ({group['clips']})": group for name, group in views.items()}
    by_view = [["view (clips)", "F1 [95 %]", *shown.columns]]
    for name, group in {**groups, "every 8th frame": baseline}.items():
        cells = [_number(group["figures"][figure], style) for figure, style in shown.columns.values()]
        by_view.append([name, _with_interval(group, "f1", "{:.3f}"), *cells])
    parts = [format_table(by_view) + "\n" + shown.legend, _agreement(views["all"]["figures"])]
    if shown.has_refusals:
        parts.append(_refusals(views["all"]["figures"]))
    return "\n\n".join(filter(None, parts))


def _agreement(figures: dict[str, float | None]) -> str:
    rows = [["event", "pairs", "unit", "bias", "SD", "limits of agreement"]]
    for kind in ("ed", "es"):
        for unit, decimals in (("frames", 2), ("ms", 1)):
            if figures[f"{kind}_bias_{unit}"] is not None:
                signed, plain = f"{{:+.{decimals}f}}", f"{{:.{decimals}f}}"
                low, high = (_number(figures[f"{kind}_loa_{end}_{unit}"], signed) for end in ("low", "high"))
                bias, sd = _number(figures[f"{kind}_bias_{unit}"], signed), _number(figures[f"{kind}_sd_{unit}"], plain)
                # Clips with no frame rate have pairs in frames only, so the count is not repeated for ms.
                name = [kind.upper(), f"{figures[f'{kind}_matched_count']:.0f}"] if unit == "frames" else ["", ""]
                rows.append([*name, unit, bias, sd, "-" if sd == "-" else f"{low} to {high}"])
    return format_table(rows) if len(rows) > 1 else ""


def _refusals(figures: dict[str, float | None]) -> str:
    kinds = {"hearts_refused": "hearts", "no_heart_refused": "clips with no heart"}
    shares = [f"{figures[name]:.1%} of {kind}" for name, kind in kinds.items() if figures[name] is not None]
    return f"Refused: {', and '.join(shares)}."


def _every_figure(views: dict[str, Any]) -> list[list[str]]:
    rows = [["", "every 8th frame", *(f"{printable(name)} ({group['clips']})" for name, group in views.items())]]
    for name, baseline in views["all"]["every_8th_frame"].items():
        if any(group["figures"][name] is not None for group in views.values()):
            style = "{:.0f}" if name.endswith("_count") else "{:.3g}"
            cells = [_with_interval(group, name, style) for group in views.values()]
            rows.append([name, _number(baseline, style), *cells])
    return rows


def _with_interval(group: dict[str, Any], name: str, style: str) -> str:
    value, interval = _number(group["figures"][name], style), group["intervals"][name]
    has_spread = group["clips"] > 1  # One clip, resampled, would seem certain.
    return f"{value} [{style.format(interval[0])}, {style.format(interval[1])}]" if interval and has_spread else value


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else style.format(value)
