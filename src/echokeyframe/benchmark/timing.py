"""Times calls and whole processes."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

# A child's peak memory starts from that of its parent, so a small process stands between.
_LAUNCHER = """
import os, resource, subprocess, sys, time
if int(sys.argv[1]):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Usage(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the largest single process."""


def time_call(work: Callable[[], object], budget_s: float = 1.5) -> float:
    """Median seconds over as many calls as fit the budget. The first counts only if it is the only one."""
    times: list[float] = []
    while sum(times) < budget_s and len(times) < 16:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:] or times)


def time_python(arguments: Sequence[object], cores: int = 0) -> Usage:
    """Run Python with `arguments`, on only `cores` cores if that is given. Needs Linux."""
    command = [sys.executable, "-c", _LAUNCHER, str(cores), sys.executable, *map(str, arguments)]
    seconds, peak_kb = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    return Usage(float(seconds), float(peak_kb) / 1000)
