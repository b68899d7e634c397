"""Score a model on labelled clips."""

import argparse

from echokeyframe.cli.common import DATA_HELP, add_model_arguments, positive_int
from echokeyframe.cli.reports import ERRORS, add_report_arguments, check_outputs, deliver
from echokeyframe.errors import require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", help=DATA_HELP)
    parser.add_argument("--labels", help="the label file for a folder")
    parser.add_argument(
        "--split", choices=("train", "validation", "test", "all"), help="by default test if there is one, or else all"
    )
    parser.add_argument("--simulated", type=positive_int, metavar="N", help="also score N simulated test clips")
    parser.add_argument("--stills", help="CAMUS stills for the simulator to animate")
    add_model_arguments(parser)
    add_report_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    require_extra("train")
    from echokeyframe.evaluation.scoring import evaluate_model

    check_outputs(arguments)
    report = evaluate_model(
        arguments.data,
        arguments.model,
        labels=arguments.labels,
        split=arguments.split,
        simulated=arguments.simulated or 0,
        stills=arguments.stills,
        revision=arguments.revision,
        device=arguments.device,
    )
    heading = f"{report['a']} against the labels. Split: {report['split']}. A late bias is positive."
    deliver(report, arguments, heading, ERRORS)
