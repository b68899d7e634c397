"""The clips that a visitor can try without uploading one."""

import itertools
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echokeyframe.io import example_path, write_video
from echokeyframe.simulation import Cine, simulate

_simulate = partial(simulate, size=320, plain=True)
_PLAINLY_IRREGULAR = 0.3
"""A cycle this share over the median stays irregular even if its EDs are found a frame or two out."""


class Example(NamedTuple):
    label: str
    read: Callable[[], bytes]


def _as_video(make_cine: Callable[[], Cine]) -> Callable[[], bytes]:
    @cache
    def read() -> bytes:
        cine = make_cine()
        with tempfile.TemporaryDirectory() as folder:
            write_video(path := Path(folder, "example.mp4"), cine.frames, cine.fps)
            return path.read_bytes()

    return read


def _fibrillation() -> Cine:
    """Five beats of fibrillation can be even by chance, so this takes the first seed whose beats are not."""
    draw = partial(_simulate, view="A4C", n_frames=130, frames_per_cycle=22, bpm=95, rhythm="fibrillation")

    def is_uneven(seed: int) -> bool:
        cycles = np.diff(draw(seed, size=32).ed_frames)
        return bool(cycles.max() / np.median(cycles) > 1 + _PLAINLY_IRREGULAR)

    return draw(next(filter(is_uneven, itertools.count())))


EXAMPLES = {
    "simulated_plax.mp4": Example(
        "Simulated PLAX", _as_video(partial(_simulate, 3, view="PLAX", n_frames=90, frames_per_cycle=28, bpm=70))
    ),
    "simulated_af.mp4": Example("Simulated AF", _as_video(_fibrillation)),
    "simulated_fetal.mp4": Example(
        "Simulated fetal", _as_video(partial(_simulate, 2, view="fetal", n_frames=70, frames_per_cycle=18, bpm=145))
    ),
    "pydicom_a4c.dcm": Example("Real A4C, part of a beat", lambda: Path(example_path()).read_bytes()),
}
"""By file name."""
