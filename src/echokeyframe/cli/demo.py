"""Analyse and correct single clips in a browser."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; by default this machine only")
    parser.add_argument("--port", type=int, help="by default the first free one from 7860")
    parser.add_argument(
        "--model", action="append", default=[], help="offer a folder or a Hub repo beside the bundled models"
    )


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.demo import launch

    launch(arguments.host, arguments.port, arguments.model)
