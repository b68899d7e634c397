"""What a suite is given, and what it gives."""

import math
from pathlib import Path
from typing import NamedTuple


class Bench(NamedTuple):
    folder: Path
    """Empty, and deleted afterwards."""
    quick: bool
    clips: Path | None
    """A folder of real videos, for the suites that can use one."""

    @property
    def kind_of_clips(self) -> str:
        return "simulated" if self.clips is None else "real"


class Measurement(NamedTuple):
    case: str
    value: float
    baseline: str
    baseline_value: float
    unit: str = "s"

    @property
    def ratio(self) -> float:
        """For a time, how many times as fast as the baseline."""
        return self.baseline_value / self.value if self.value else math.inf
