"""Time each format and each model against a baseline in the same run."""

import argparse
import json
from pathlib import Path

from echokeyframe.benchmark import SUITES, run_suite
from echokeyframe.cli.common import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=list(SUITES), default=list(SUITES), help="run just these suites")
    parser.add_argument(
        "--quick", action="store_true", help="tiny inputs, to check that it runs; the ratios mean little"
    )
    parser.add_argument("--clips", type=Path, metavar="DIR", help="real videos for the small and live suites")
    parser.add_argument("--output", type=Path, help="also write the measurements to this JSON file")


def run(arguments: argparse.Namespace) -> None:
    measured = []
    for suite in arguments.only:
        rows = run_suite(suite, arguments.quick, arguments.clips)
        table = [
            (
                row.case,
                f"{row.value:.4g} {row.unit}",
                row.baseline,
                f"{row.baseline_value:.4g} {row.unit}",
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
