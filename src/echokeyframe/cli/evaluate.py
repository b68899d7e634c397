"""Score a model on labelled clips."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from echokeyframe.cli.common import (
    DATA_HELP,
    add_model_arguments,
    format_table,
    positive_int,
    printable,
    quiet_libraries,
)
from echokeyframe.errors import EchoKeyframeError, require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", help=DATA_HELP)
    parser.add_argument("--labels", help="the label file for a folder")
    parser.add_argument(
        "--split", choices=("train", "validation", "test", "all"), help="by default test if there is one, or else all"
    )
    parser.add_argument("--simulated", type=positive_int, metavar="N", help="also score N simulated test clips")
    parser.add_argument("--stills", help="CAMUS stills for the simulator to animate")
    add_model_arguments(parser)
    parser.add_argument("--output", type=Path, help="write every figure to this JSON file")


def run(arguments: argparse.Namespace) -> None:
    require_extra("train")
    from echokeyframe.data.schema import has_labels
    from echokeyframe.data.sources import DataSource, SimulatedSource, describe_skipped, load_sources, parse_source
    from echokeyframe.evaluation.scoring import build_report, compare_rows
    from echokeyframe.pipeline import load

    quiet_libraries()
    sources: list[DataSource] = [parse_source(text, arguments.labels) for text in arguments.data]
    if arguments.simulated:
        sources.append(
            SimulatedSource(clips=0, validation_clips=0, test_clips=arguments.simulated, stills=arguments.stills)
        )
    if not sources:
        raise EchoKeyframeError("give labelled data, or --simulated N.")
    model = load(arguments.model, arguments.device, revision=arguments.revision).model
    with tempfile.TemporaryDirectory() as cache:
        rows, skipped = load_sources(sources, Path(cache))
        split = arguments.split or ("test" if "test" in rows["split"] else "all")
        rows = rows.select([index for index, name in enumerate(rows["split"]) if split in (name, "all")])
        labelled = rows.select([index for index, row in enumerate(rows) if has_labels(row)])
        comparisons, unread = compare_rows(model, labelled)
    skipped["it has no labels"] = len(rows) - len(labelled)
    skipped += unread
    if not comparisons:
        raise EchoKeyframeError(f"no labelled clip is in the '{split}' split. {describe_skipped(skipped)}")
    report = build_report(comparisons)
    if arguments.output:
        whole = {"format_version": 1, "split": split, "skipped": skipped, "views": report}
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        arguments.output.write_text(json.dumps(whole, indent=2) + "\n")
    print(f"Split: {split}. Brackets hold 95 % bootstrap intervals. {describe_skipped(skipped)}\n")
    print(format_table(_table(report)))


def _table(report: dict[str, Any]) -> list[list[str | None]]:
    def cell(group: dict[str, Any], name: str) -> str | None:
        value, interval = group["figures"][name], group["intervals"][name]
        return (
            None
            if value is None
            else f"{value:.3g} [{interval[0]:.3g}, {interval[1]:.3g}]"
            if interval
            else f"{value:.3g}"
        )

    baseline = report["all"]["every_8th_frame"]
    rows: list[list[str | None]] = [
        ["", "every 8th frame", *(f"{printable(name)} ({group['clips']})" for name, group in report.items())]
    ]
    for name, value in baseline.items():
        cells = [cell(group, name) for group in report.values()]
        if any(cells):
            rows.append([name, None if value is None else f"{value:.3g}", *cells])
    return rows
