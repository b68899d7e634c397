"""The clips that a visitor can try without uploading one."""

import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from echokeyframe.io import example_path, write_video
from echokeyframe.simulation import simulate


@cache
def _simulated(name: str, seed: int, **options: Any) -> tuple[str, bytes]:
    cine = simulate(seed, size=320, plain=True, **options)
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, name), cine.frames, cine.fps)
        return name, path.read_bytes()


EXAMPLES: dict[str, Callable[[], tuple[str, bytes]]] = {
    "Real A4C (pydicom)": lambda: (Path(example_path()).name, Path(example_path()).read_bytes()),
    "Simulated PLAX": partial(
        _simulated, "simulated_plax.mp4", 3, view="PLAX", n_frames=90, frames_per_cycle=28, bpm=70
    ),
    "Simulated AF": partial(
        _simulated, "simulated_af.mp4", 1, view="A4C", n_frames=130, frames_per_cycle=22, bpm=95, rhythm="fibrillation"
    ),
    "Simulated fetal": partial(
        _simulated, "simulated_fetal.mp4", 2, view="fetal", n_frames=70, frames_per_cycle=18, bpm=145
    ),
}
"""Each gives a file's name and its bytes."""
