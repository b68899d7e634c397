"""Publish a model with its card, or the demo as a Space, on the Hugging Face Hub."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", help="where to publish, as owner/name")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--model", default="compact", help="compact (the default), frameone, lmp or a trained folder")
    what.add_argument(
        "--space",
        nargs="?",
        const=Path("space"),
        type=Path,
        metavar="DIR",
        help="publish the demo from DIR (space); hosting it needs a paid account",
    )
    parser.add_argument("--public", action="store_true", help="make a new repo public; by default it is private")
    parser.add_argument("--source-url", help="echokeyframe's git address, for the card's install command")
    parser.add_argument("--dry-run", action="store_true", help="list the files and show the card, and send nothing")


def run(arguments: argparse.Namespace) -> None:
    from echokeyframe.publishing import publish

    sent = publish(
        arguments.repo, arguments.model, arguments.space, arguments.public, arguments.source_url, arguments.dry_run
    )
    if sent.commit_url:
        print(f"Published: {sent.commit_url}")
        return
    print(f"Would publish to the {'public' if arguments.public else 'private'} {sent.repo_type} repo {arguments.repo}:")
    for name, size in sent.sizes.items():
        print(f"{size:>10,}  {name}")
    print(f"\n{sent.card}")
