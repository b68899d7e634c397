"""The inputs: simulated ones of realistic size and compressibility, or the user's own videos."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from echokeyframe.benchmark.bench import Bench
from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import read_pictures, write_dicom, write_video
from echokeyframe.simulation import simulate

FPS = 40
FORMATS = ("DICOM jpeg", "DICOM raw", "DICOM jpeg-ls", "DICOM jpeg2000", "H.264 MP4", "GIF", "JPEG folder")
_VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".webm", ".mkv", ".wmv", ".ogv", ".gif")
_LARGEST_SMALL_VIDEO = 5_000_000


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


def small_videos(bench: Bench) -> list[Path]:
    """The user's videos of up to 5 MB, or simulated ones like them."""
    if bench.clips is None:
        shapes = [(40, 160, 128)] if bench.quick else [(40, 480, 360), (60, 640, 480), (110, 400, 300)]
        return [write_sample(bench.folder / f"{shape[1]}.mp4", sample_frames(*shape), "H.264 MP4") for shape in shapes]
    videos = sorted(path for path in bench.clips.rglob("*") if path.suffix.lower() in _VIDEO_SUFFIXES)
    videos = [path for path in videos if path.stat().st_size <= _LARGEST_SMALL_VIDEO]
    if not videos:
        raise EchoKeyframeError(f"{bench.clips}: it holds no video of up to 5 MB.")
    return videos[:1] if bench.quick else videos


def live_clips(bench: Bench) -> Iterator[list[Frames]]:
    """Full-size RGB frames, as a capture card gives them."""
    for video in small_videos(bench):
        yield [picture for _, picture in read_pictures(video)]
