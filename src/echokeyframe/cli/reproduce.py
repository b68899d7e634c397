"""Run a paper's experiments, and print its tables beside the published figures. The same command goes on."""

import argparse
from pathlib import Path

from echokeyframe.cli.common import DATA_HELP, format_table, positive_int, quiet_libraries
from echokeyframe.errors import EchoKeyframeError, require_extra

_SIMULATED_CLIPS = 120
_FRAMEONE_PARTS = ("single-view", "ablation", "sweep")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    papers = parser.add_subparsers(dest="paper", required=True)
    lmp = papers.add_parser("lmp", help="tables 1 and 2, and figures 2 and 3")
    frameone = papers.add_parser("frameone", help="tables 1 and 2, and figures 3 and 4")
    for paper in (lmp, frameone):
        data = paper.add_mutually_exclusive_group(required=True)
        data.add_argument("--data", action="append", default=[], help=f"clips with a test split: {DATA_HELP}")
        data.add_argument(
            "--simulated",
            nargs="?",
            const=_SIMULATED_CLIPS,
            type=positive_int,
            metavar="N",
            help=f"train small models on N simulated clips ({_SIMULATED_CLIPS} by default), to see the experiment run",
        )
        paper.add_argument("--output", type=Path, help="the folder for runs and figures; by default under runs/")
        paper.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="change every run, such as epochs=10"
        )
    lmp.add_argument("--fetal", action="append", default=[], help="fetal clips to train on, for table 2")
    lmp.add_argument("--fetal-test", action="append", default=[], help="other, labelled fetal clips, for table 2")
    frameone.add_argument(
        "--multi-cycle", action="append", default=[], help="other clips with every beat labelled, for FP and FN"
    )
    frameone.add_argument(
        "--parts",
        nargs="*",
        choices=_FRAMEONE_PARTS,
        default=_FRAMEONE_PARTS,
        help="the runs to make beside the full model's; by default all",
    )


def run(arguments: argparse.Namespace) -> None:
    require_extra("train")
    from accelerate import PartialState

    from echokeyframe.data.sources import FileSource, parse_source
    from echokeyframe.reproduce import reproduce_frameone, reproduce_lmp
    from echokeyframe.training.recipe import parse_settings

    def sources(option: str) -> list[FileSource]:
        if arguments.simulated and getattr(arguments, option):
            raise EchoKeyframeError(
                f"--simulated makes all of its own data, so leave out --{option.replace('_', '-')}."
            )
        return [parse_source(text) for text in getattr(arguments, option)]

    quiet_libraries()
    output = arguments.output or Path("runs", f"{arguments.paper}-{'simulated' if arguments.simulated else 'tables'}")
    size = arguments.simulated, parse_settings(arguments.set)
    if arguments.paper == "lmp":
        report = reproduce_lmp(output, sources("data"), sources("fetal"), sources("fetal_test"), *size)
    else:
        report = reproduce_frameone(output, sources("data"), sources("multi_cycle"), arguments.parts, *size)
    for table in report.tables:
        print(f"\n{table.title}\n\n{format_table(table.rows)}\n\n{table.note}".rstrip())
    if report.tables:
        pictures = ", ".join(picture.name for picture in report.pictures)
        print(f"\n{output} holds tables.json, {pictures}. {report.note}".rstrip())
    PartialState().destroy_process_group()
