"""Speed and memory, each as a ratio to a baseline that is measured in the same run."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from echokeyframe.benchmark.bench import Bench, Measurement
from echokeyframe.errors import EchoKeyframeError

SUITES = {
    **dict.fromkeys(("models", "formats", "ecg", "live"), "calls"),
    **dict.fromkeys(("startup", "small", "long", "batch"), "commands"),
}
"""Each suite, and the module that has a function of its name. They are imported late, so that help is instant."""


def run_suite(name: str, quick: bool = False, clips: str | os.PathLike | None = None) -> list[Measurement]:
    """Measure one suite's cases.

    Args:
        name: one of `SUITES`.
        quick: use tiny inputs, to check that it runs.
        clips: a folder of real videos, which the `small` and `live` suites use in place of simulated ones.

    Raises:
        EchoKeyframeError: the suite needs Linux, or `clips` holds no small video.
    """
    if SUITES[name] == "commands" and sys.platform != "linux":
        raise EchoKeyframeError(f"The {name} suite needs Linux. Use --only models formats ecg live.")
    suite = getattr(import_module(f"{__name__}.{SUITES[name]}"), name)
    with tempfile.TemporaryDirectory() as folder:
        return list(suite(Bench(Path(folder), quick, None if clips is None else Path(clips))))


__all__ = ["SUITES", "Measurement", "run_suite"]
