"""Divides an archive among the processes that `torchrun` or `accelerate launch` started."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from echokeyframe.io import usable_cores
from echokeyframe.saving import claimed


class Share(NamedTuple):
    """This process's place among them. A process that was started alone has the whole."""

    rank: int
    world_size: int
    local_rank: int
    local_size: int

    @classmethod
    def from_environment(cls) -> "Share":
        defaults = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
        return cls(*(int(os.environ.get(name, default)) for name, default in defaults.items()))

    @property
    def cores(self) -> int:
        return max(usable_cores() // self.local_size, 1)

    def of(self, paths: list[str]) -> list[str]:
        return paths[self.rank :: self.world_size]

    def claim(self, output: Path) -> AbstractContextManager[None]:
        """Refuse a second copy of the same command, which would write every row twice."""
        return claimed(output.with_name(f".{output.name}.{self.rank}.lock"), f"{output}: another run is writing to it.")
