"""Compare the events of two tables, two readers, or a table and its ECGs."""

import argparse

from echokeyframe.cli.reports import BIASES, add_report_arguments, check_outputs, deliver, wrapped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="a results table or label file; FILE@NAME takes one reader's events")
    parser.add_argument(
        "b", metavar="B", help="the reference: another such file or, within A's table, a reader's name, checked or ecg"
    )
    add_report_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.evaluation.audit import EcgAudit
    from echokeyframe.evaluation.comparing import compare_tables

    check_outputs(arguments)
    report = compare_tables(arguments.a, arguments.b)
    heading = f"A is {report['a']}, and B, the reference, is {report['b']}. A bias is A minus B."
    deliver(report, arguments, heading, BIASES)
    if "ecg" in report:
        audit = EcgAudit(**report["ecg"])
        print(wrapped(f"{audit} Clips with an ES on an R wave, a sign of a swap: {audit.swapped_clips}."))
