"""The options and the printing that `evaluate` and `compare` share."""

import argparse
import textwrap
from pathlib import Path
from typing import Any

from echokeyframe.cli.common import format_table, printable
from echokeyframe.errors import EchoKeyframeError

_WIDTH = 80
_LONGEST_VIEW = 15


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


def deliver(report: dict[str, Any], arguments: argparse.Namespace, heading: str) -> None:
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
    print(format_table(_every_figure(views)) if arguments.all_figures else _main_figures(views))
    skipped = "; ".join(f"{count} because {reason}" for reason, count in report["skipped"].items())
    for note in [*([f"Skipped {skipped}."] if skipped else []), *report.get("notes", [])]:
        print(wrapped(note))


def wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _main_figures(views: dict[str, Any]) -> str:
    baseline = {"figures": views["all"]["every_8th_frame"], "intervals": {"f1": None}}
    groups = {f"{printable(name)[:_LONGEST_VIEW]} ({group['clips']})": group for name, group in views.items()}
    by_view = [["view (clips)", "F1 [95 %]", "precision", "recall", "ED error", "ES error"]]
    for name, group in {**groups, "every 8th frame": baseline}.items():
        figures = group["figures"]
        shares = [_number(figures[share], "{:.3f}") for share in ("precision", "recall")]
        errors = [_number(figures[f"{kind}_gt_mae_frames"], "{:.2f}") for kind in ("ed", "es")]
        by_view.append([name, _with_interval(group, "f1", "{:.3f}"), *shares, *errors])
    legend = "An error is the mean number of frames from a label to the nearest event."
    parts = [format_table(by_view) + "\n" + legend, _agreement(views["all"]["figures"])]
    return "\n\n".join(filter(None, parts)) + "\n" + _refusals(views["all"]["figures"])


def _agreement(figures: dict[str, float | None]) -> str:
    rows = [["event", "pairs", "unit", "bias", "SD", "limits of agreement"]]
    for kind in ("ed", "es"):
        for unit, decimals in (("frames", 2), ("ms", 1)):
            if figures[f"{kind}_bias_{unit}"] is not None:
                signed, plain = f"{{:+.{decimals}f}}", f"{{:.{decimals}f}}"
                low, high = (_number(figures[f"{kind}_loa_{end}_{unit}"], signed) for end in ("low", "high"))
                bias, sd = _number(figures[f"{kind}_bias_{unit}"], signed), _number(figures[f"{kind}_sd_{unit}"], plain)
                pairs = _number(figures[f"{kind}_matched_count"], "{:.0f}")
                rows.append([kind.upper(), pairs, unit, bias, sd, "-" if sd == "-" else f"{low} to {high}"])
    return format_table(rows) if len(rows) > 1 else ""


def _refusals(figures: dict[str, float | None]) -> str:
    kinds = {"hearts_refused": "hearts", "no_heart_refused": "clips with no heart"}
    shares = [f"{figures[name]:.1%} of {kind}" for name, kind in kinds.items() if figures[name] is not None]
    return f"No events were given for {', and '.join(shares)}."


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
    return f"{value} [{style.format(interval[0])}, {style.format(interval[1])}]" if interval else value


def _number(value: float | None, style: str) -> str:
    return "-" if value is None else style.format(value)
