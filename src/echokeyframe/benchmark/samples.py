"""Simulated inputs of realistic size and compressibility."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from echokeyframe.clip import Frames
from echokeyframe.io import write_dicom, write_video
from echokeyframe.simulation import simulate

FPS = 40
FORMATS = ("DICOM jpeg", "DICOM raw", "DICOM jpeg-ls", "DICOM jpeg2000", "H.264 MP4", "GIF", "JPEG folder")


def sample_frames(count: int, width: int, height: int, seed: int = 1) -> Frames:
    """A beating A4C with fine speckle added, since smooth pictures decode unrealistically fast."""
    cine = simulate(seed, view="A4C", n_frames=min(count, 200), frames_per_cycle=min(count, 40), size=192, plain=True)
    grain = np.random.default_rng(seed).normal(1, 0.12, (8, height // 2, width // 3)).astype(np.float32)
    grains = [cv2.resize(layer, (width, height)) for layer in grain]
    frames = np.empty((count, height, width), np.uint8)
    for index, frame in enumerate(frames):
        picture = cv2.resize(cine.frames[index % len(cine.frames)], (width, height))
        frame[:] = cv2.multiply(picture, grains[index % len(grains)], dtype=cv2.CV_8U)
    return frames


def write_sample(path: Path, frames: Frames, file_format: str) -> Path:
    if file_format.startswith("DICOM"):
        write_dicom(path, frames, FPS, file_format.split()[1])
    elif file_format == "H.264 MP4":
        write_video(path, frames, FPS)
    elif file_format == "GIF":
        first, *rest = map(Image.fromarray, frames)
        first.save(path, "GIF", save_all=True, append_images=rest, duration=30, optimize=False)
    else:
        path.mkdir()
        for index, frame in enumerate(frames):
            Image.fromarray(frame).save(path / f"frame{index}.jpg", quality=90)
    return path
