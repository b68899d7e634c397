"""The `echokeyframe` command. Each subcommand imports what it needs only when it runs, so that help is instant."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from echokeyframe import __version__
from echokeyframe.cli import (
    benchmark,
    compare,
    demo,
    detect,
    evaluate,
    export,
    push,
    reproduce,
    review,
    simulate,
    train,
)
from echokeyframe.cli.common import printable_lines
from echokeyframe.errors import EchoKeyframeError

_COMMANDS = (detect, review, export, compare, train, evaluate, reproduce, simulate, demo, push, benchmark)
_WRONG_CALL, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="echokeyframe",
        description="Find the end-diastole (ED) and end-systole (ES) frames of every beat in echo clips.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        command = commands.add_parser(
            module.__name__.rpartition(".")[2], help=module.__doc__, description=module.__doc__
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows is in a code page that lacks most of the letters that a file's name can have.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python's own last flush must not complain either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (EchoKeyframeError, OSError) as error:
        print(f"echokeyframe: {printable_lines(str(error))}", file=sys.stderr)
        return _WRONG_CALL
    except KeyboardInterrupt:
        print("echokeyframe: stopped. Run the same command to go on.", file=sys.stderr)
        return _INTERRUPTED
