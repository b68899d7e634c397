"""Time each format and each model against a baseline in the same run."""

import argparse
import json
from pathlib import Path

from echokeyframe.cli.common import format_table, quiet_libraries

SUITES = ("models", "formats", "long", "batch", "startup")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES, help="run just these suites")
    parser.add_argument(
        "--quick", action="store_true", help="tiny inputs, to check that it runs; the ratios mean little"
    )
    parser.add_argument("--output", type=Path, help="also write the measurements to this JSON file")


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.benchmark import run_suite

    quiet_libraries()
    measured = []
    for suite in arguments.only:
        rows = run_suite(suite, arguments.quick)
        table = [
            (
                row.case,
                f"{row.value:.3g} {row.unit}",
                row.baseline,
                f"{row.baseline_value:.3g} {row.unit}",
                f"{row.ratio:.2f}",
            )
            for row in rows
        ]
        print(
            format_table([(suite, "measured", "baseline", "", "baseline / measured"), *table]), end="\n\n", flush=True
        )
        measured += [{"suite": suite, "ratio": row.ratio} | row._asdict() for row in rows]
    if arguments.output:
        arguments.output.write_text(json.dumps(measured, indent=2) + "\n")
