"""Train or fine-tune a model. The same command goes on with a stopped run."""

import argparse
from pathlib import Path

from echokeyframe.cli.common import DATA_HELP, quiet_libraries
from echokeyframe.errors import EchoKeyframeError, require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipe", nargs="?", type=Path, help="a YAML recipe, such as those in hub_configs; optional with --from"
    )
    parser.add_argument("--output", type=Path, help="the run's folder; by default runs/ and the recipe's name")
    parser.add_argument(
        "--from", dest="start_from", metavar="MODEL", help="fine-tune compact, frameone, lmp, a folder or a repo"
    )
    parser.add_argument("--data", action="append", help=f"in place of the recipe's data: {DATA_HELP}")
    parser.add_argument("--labels", help="the label file for a --data folder")
    parser.add_argument("--stills", help="CAMUS stills for the simulator to animate: a zip or the official download")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting, such as steps=200"
    )


def run(arguments: argparse.Namespace) -> None:
    require_extra("train")
    from accelerate import PartialState

    from echokeyframe.data.sources import SimulatedSource, parse_source
    from echokeyframe.training import load_recipe, train
    from echokeyframe.training.recipe import parse_settings

    quiet_libraries()
    overrides: dict[str, object] = {}
    if arguments.start_from:
        overrides["start_from"] = arguments.start_from
    if arguments.data:
        overrides["data"] = [parse_source(text, arguments.labels).model_dump() for text in arguments.data]
    elif arguments.labels:
        raise EchoKeyframeError("--labels needs --data, the folder that its paths start from.")
    recipe = load_recipe(arguments.recipe, overrides | parse_settings(arguments.set))
    for source in recipe.data:
        if arguments.stills and isinstance(source, SimulatedSource):
            source.stills = arguments.stills
    output = arguments.output or Path("runs", _run_name(arguments.recipe))
    train(recipe, output)
    processes = PartialState()
    processes.print(f"The model is in {output}. Try: echokeyframe detect --example --model {output}")
    processes.destroy_process_group()


def _run_name(recipe: Path | None) -> str:
    return f"{recipe.resolve().parent.name}-{recipe.stem}".removesuffix("-recipe") if recipe else "fine-tuned"
