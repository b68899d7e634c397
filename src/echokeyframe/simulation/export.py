"""Writes simulated cines to a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import trange

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import write_dicom, write_video
from echokeyframe.simulation.cine import simulate

_WRITERS: dict[str, Any] = {
    "mp4": write_video,
    "dcm": write_dicom,
    "npy": lambda path, frames, _: np.save(path, frames),
}


def write_cines(folder: Path, count: int, seed: int, file_format: str, **options: Any) -> Path:
    """Clip `i` is `simulate(seed + i, **options)`. Returns the label file."""
    if folder.exists() and any(folder.iterdir()):
        raise EchoKeyframeError(f"{folder} is not empty. Choose a new folder.")
    labels = folder / "labels.jsonl"
    for index in trange(count, desc="Simulating", unit="clip", disable=None):
        cine, name = simulate(seed + index, **options), f"simulated_{seed + index:05d}.{file_format}"
        folder.mkdir(parents=True, exist_ok=True)
        _WRITERS[file_format](folder / name, cine.frames, cine.fps)
        label = {
            "path": name,
            "ed_frames": cine.ed_frames,
            "es_frames": cine.es_frames,
            "view": cine.view,
            "complete": True,
        }
        with labels.open("a") as file:
            print(json.dumps(label | {"fps": round(cine.fps, 3), "phase": cine.phase.round(3).tolist()}), file=file)
    return labels
