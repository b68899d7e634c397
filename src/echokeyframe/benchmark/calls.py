"""Cases that time a whole call in this process, from the input to the result, with default settings."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import av
import imagecodecs
import pydicom
import torch
from pydicom.encaps import generate_frames

from echokeyframe.benchmark.bench import Bench, Measurement
from echokeyframe.benchmark.samples import FORMATS, FPS, live_clips, sample_frames, write_sample
from echokeyframe.benchmark.timing import time_call
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import BUNDLED
from echokeyframe.io import write_dicom
from echokeyframe.metrics import Comparison, summarize
from echokeyframe.models import FrameOneConfig
from echokeyframe.models.frameone.backbone import build_resnet
from echokeyframe.pipeline import load
from echokeyframe.simulation.ecg_trace import GREEN, draw_trace

_LIVE_FPS = 50
_USUAL_TRACE: dict[str, Any] = {
    "display": "growing",
    "colour": GREEN,
    "baseline": 0.92,
    "amplitude": 0.05,
    "breathing": False,
}


def models(bench: Bench) -> Iterator[Measurement]:
    paper = FrameOneConfig()
    resnet = build_resnet(paper.encoder_widths, paper.encoder_depths).eval()
    pipelines = {name: load(name, "cpu") for name in BUNDLED}

    @torch.inference_mode()
    def encode(pixels: torch.Tensor) -> None:
        for batch in pixels.split(paper.window):
            resnet(batch)

    for count in (12,) if bench.quick else (30, 200, 1000):
        frames = sample_frames(count, 640, 480)
        pixels = torch.from_numpy(sample_frames(count, 128, 128))[:, None].repeat(1, 3, 1, 1) / 255
        baseline = time_call(partial(encode, pixels), 0.2 if bench.quick else 5)
        for name, detect in pipelines.items():
            seconds = time_call(partial(detect, frames, fps=FPS))
            yield Measurement(f"{name}, {count} frames of 640 x 480", seconds, "ResNet-18 at 128 px", baseline)


def formats(bench: Bench) -> Iterator[Measurement]:
    detect = load(device="cpu")
    for count, width, height in [(10, 160, 128)] if bench.quick else [(60, 480, 360), (130, 1024, 768)]:
        frames = sample_frames(count, width, height)
        for file_format in FORMATS:
            path = write_sample(bench.folder / f"{file_format} {count}", frames, file_format)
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


def ecg(bench: Bench) -> Iterator[Measurement]:
    count, width, height = (100, 320, 240) if bench.quick else (120, 800, 600)
    path, detect = bench.folder / "ecg.dcm", load(device="cpu")
    write_dicom(path, draw_trace(sample_frames(count, width, height), range(8, count, FPS), **_USUAL_TRACE), FPS)
    if not detect(path, ecg=True)["r_wave_frames"]:
        raise EchoKeyframeError("The benchmark's ECG was not read, so its time would mean nothing.")
    with_ecg, without = time_call(partial(detect, path, ecg=True)), time_call(partial(detect, path))
    yield Measurement(f"JPEG DICOM with ecg=True, {count} frames of {width} x {height}", with_ecg, "without", without)


def live(bench: Bench) -> Iterator[Measurement]:
    detect = load(device="cpu")
    seconds, count, delays, comparisons = 0.0, 0, [], []
    for frames in live_clips(bench):
        feed, started = detect.live(_LIVE_FPS), time.perf_counter()
        given = [(now, event) for now, frame in enumerate(frames) for event in feed.push(frame)]
        given += [(len(frames), event) for event in feed.close()]
        seconds, count = seconds + time.perf_counter() - started, count + len(frames)
        delays += [now - event["frame"] for now, event in given]
        whole = detect(frames, fps=_LIVE_FPS)
        comparisons.append(
            Comparison(
                true_ed=whole["ed_frames"],
                true_es=whole["es_frames"],
                predicted_ed=[event["frame"] for _, event in given if event["type"] == "ED"],
                predicted_es=[event["frame"] for _, event in given if event["type"] == "ES"],
                n_frames=len(frames),
                fps=_LIVE_FPS,
                complete=True,
            )
        )
    case = f"live at {_LIVE_FPS} fps, {len(comparisons)} {bench.kind_of_clips} clips"
    yield Measurement(case, seconds, "real time", count / _LIVE_FPS)
    yield Measurement(f"{case}, median delay", median(delays), "a second", _LIVE_FPS, "frames")
    yield Measurement(f"{case}, events", summarize(comparisons)["f1"] or 0, "those of the whole clip", 1, "F1")
