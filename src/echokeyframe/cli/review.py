"""Check and correct a results table in a browser, least confident clip first."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", help="a results file from `echokeyframe detect`; decisions are saved beside it")
    parser.add_argument("--reader", metavar="NAME", help="saved with each decision; by default your login name")
    parser.add_argument("--port", type=int, help="by default the first free one from 7860")


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.review import launch

    launch(arguments.table, arguments.reader, arguments.port)
