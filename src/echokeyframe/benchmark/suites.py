"""The cases that are measured. Each times a whole call, from the input to the result, with default settings."""

import os
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import imagecodecs
import pydicom
import torch
from pydicom.encaps import generate_frames

from echokeyframe.benchmark.samples import FORMATS, FPS, sample_frames, write_sample
from echokeyframe.benchmark.timing import time_call, time_python
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import BUNDLED
from echokeyframe.io import write_dicom
from echokeyframe.models import FrameOneConfig
from echokeyframe.models.frameone.backbone import build_resnet
from echokeyframe.pipeline import load

_DETECT = ("-m", "echokeyframe", "detect")


class Measurement(NamedTuple):
    case: str
    value: float
    baseline: str
    baseline_value: float
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.baseline_value / self.value


def run_suite(name: str, quick: bool = False) -> list[Measurement]:
    if name not in ("models", "formats") and sys.platform != "linux":
        raise EchoKeyframeError(f"The {name} suite needs Linux. Use --only models formats.")
    suites = {"models": _models, "formats": _formats, "long": _long, "batch": _batch, "startup": _startup}
    with tempfile.TemporaryDirectory() as folder:
        return list(suites[name](Path(folder), quick))


def _models(_folder: Path, quick: bool) -> Iterator[Measurement]:
    paper = FrameOneConfig()
    resnet = build_resnet(paper.encoder_widths, paper.encoder_depths).eval()
    pipelines = {name: load(name, "cpu") for name in BUNDLED}

    @torch.inference_mode()
    def encode(pixels: torch.Tensor) -> None:
        for batch in pixels.split(paper.window):
            resnet(batch)

    for count in (12,) if quick else (30, 200, 1000):
        frames = sample_frames(count, 640, 480)
        pixels = torch.from_numpy(sample_frames(count, 128, 128))[:, None].repeat(1, 3, 1, 1) / 255
        baseline = time_call(partial(encode, pixels), 0.2 if quick else 5)
        for name, detect in pipelines.items():
            seconds = time_call(partial(detect, frames, fps=FPS))
            yield Measurement(f"{name}, {count} frames of 640 x 480", seconds, "ResNet-18 at 128 px", baseline)


def _formats(folder: Path, quick: bool) -> Iterator[Measurement]:
    detect = load(device="cpu")
    for count, width, height in [(10, 160, 128)] if quick else [(60, 480, 360), (130, 1024, 768)]:
        frames = sample_frames(count, width, height)
        for file_format in FORMATS:
            path = write_sample(folder / f"{file_format} {count}", frames, file_format)
            baseline, decode = _bare_decoder(file_format)
            case = f"{file_format}, {count} frames of {width} x {height}"
            yield Measurement(case, time_call(partial(detect, path)), baseline, time_call(partial(decode, path)))


def _bare_decoder(file_format: str) -> tuple[str, Callable[[Path], object]]:
    def decode_video(path: Path) -> None:
        with av.open(path) as container:
            deque(container.decode(video=0), 0)

    def decode_jpeg_ls(path: Path) -> None:
        deque(map(imagecodecs.jpegls_decode, generate_frames(pydicom.dcmread(path).PixelData)), 0)

    if file_format == "DICOM jpeg-ls":
        return "bare CharLS decode", decode_jpeg_ls
    if file_format.startswith("DICOM"):
        return "pydicom pixel_array", lambda path: pydicom.dcmread(path).pixel_array
    if file_format == "JPEG folder":
        return "bare JPEG decode", lambda path: [imagecodecs.jpeg8_decode(file.read_bytes()) for file in path.iterdir()]
    return "bare PyAV decode", decode_video


def _long(folder: Path, quick: bool) -> Iterator[Measurement]:
    frames = sample_frames(10, 160, 128) if quick else sample_frames(130, 1024, 768)
    short, long, detect = folder / "short.dcm", folder / "long.dcm", load(device="cpu")
    write_dicom(short, frames, FPS)
    write_dicom(long, frames, FPS, repeats=10)
    case, baseline = f"JPEG DICOM, {10 * len(frames)} frames", f"{len(frames)} frames"
    yield Measurement(case, time_call(partial(detect, long), 6), baseline, time_call(partial(detect, short), 3))
    yield Measurement(
        f"{case}, by the command",
        time_python([*_DETECT, long]).peak_mb,
        baseline,
        time_python([*_DETECT, short]).peak_mb,
        "MB",
    )


def _batch(folder: Path, quick: bool) -> Iterator[Measurement]:
    count = 10 if quick else 1000
    shapes = [(10, 160, 128)] if quick else [(40, 640, 480), (60, 800, 600), (80, 1024, 768)]
    kinds = ("DICOM jpeg", "H.264 MP4", "DICOM raw")
    originals = [
        write_sample(folder / f"{kind} {shape}", sample_frames(*shape), kind) for shape in shapes for kind in kinds
    ]
    for index in range(count):
        study = folder / "archive" / str(index % 5)
        study.mkdir(parents=True, exist_ok=True)
        os.link(originals[index % len(originals)], study / f"clip{index}")
    one, two = (
        time_python([*_DETECT, folder / "archive", "--output", folder / f"{cores}.csv"], cores) for cores in (1, 2)
    )
    fifth = time_python([*_DETECT, folder / "archive" / "0", "--output", folder / "fifth.csv"], 2)
    yield Measurement(f"{count} mixed files, two cores", two.seconds, "one core", one.seconds)
    yield Measurement(f"{count} mixed files, peak memory", two.peak_mb, f"{count // 5} files", fifth.peak_mb, "MB")


def _startup(_folder: Path, _quick: bool) -> Iterator[Measurement]:
    baseline = "from transformers import pipeline"
    seconds = time_python(["-c", baseline]).seconds
    yield Measurement("echokeyframe --help", time_python(["-m", "echokeyframe", "--help"]).seconds, baseline, seconds)
    for name in BUNDLED:
        usage = time_python([*_DETECT, "--example", "--model", name])
        yield Measurement(f"echokeyframe detect --example --model {name}", usage.seconds, baseline, seconds)
