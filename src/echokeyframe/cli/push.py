"""Publish a model with its card, or the demo as a Space, on the Hugging Face Hub."""

import argparse
import tempfile
from pathlib import Path

from echokeyframe.cli.common import quiet_libraries


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", help="where to publish, as owner/name")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--model", default="compact", help="compact (the default), frameone, lmp or a trained folder")
    what.add_argument(
        "--space", nargs="?", const=Path("space"), type=Path, metavar="DIR", help="publish the demo from DIR (space)"
    )
    parser.add_argument("--public", action="store_true", help="make a new repo public; by default it is private")
    parser.add_argument("--source-url", help="echokeyframe's git address, for the card's install command")
    parser.add_argument("--dry-run", action="store_true", help="list the files and show the card, and send nothing")


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.hub.space import stage_space
    from echokeyframe.hub.upload import upload

    with tempfile.TemporaryDirectory() as name:
        staging, kind = Path(name), "space" if arguments.space else "model"
        if arguments.space:
            stage_space(arguments.space, staging)
        else:
            from echokeyframe.models import load_model

            quiet_libraries()
            load_model(arguments.model).stage_for_hub(staging, arguments.repo, arguments.source_url)
        if not arguments.dry_run:
            commit = upload(staging, arguments.repo, private=not arguments.public, repo_type=kind)
            print(f"Published: {commit.commit_url}")
            return
        print(f"Would publish to the {'public' if arguments.public else 'private'} {kind} repo {arguments.repo}:")
        for file in sorted(filter(Path.is_file, staging.rglob("*"))):
            print(f"{file.stat().st_size:>10,}  {file.relative_to(staging)}")
        print(f"\n{(staging / 'README.md').read_text(encoding='utf-8')}")
