"""Arguments and printing that subcommands share."""

import argparse
from collections.abc import Sequence

DATA_HELP = (
    "a folder of clips, a label file, or KIND=PATH where KIND is echonet-dynamic, echonet-lvh, echonet-pediatric, "
    "camus, ted or dataset; repeat it to mix sets"
)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default="compact", help="compact (the default), frameone, lmp, a folder or a Hub repo"
    )
    parser.add_argument("--revision", help="the Hub repo's branch, tag or commit")
    parser.add_argument("--device", help="such as cpu or cuda:0; by default a GPU if there is one")


def positive_int(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not '{text}'")
    return int(text)


def quiet_libraries() -> None:
    """Loading a few megabytes needs no progress bar."""
    from transformers.utils import logging

    logging.disable_progress_bar()


def printable(text: str) -> str:
    """A file name may hold control characters, which must not reach the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def format_table(rows: Sequence[Sequence[object]]) -> str:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
