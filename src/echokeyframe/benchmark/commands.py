"""Cases that time the command from its start to its end, and take the peak memory of its largest process."""

import shutil
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from echokeyframe.benchmark.bench import Bench, Measurement
from echokeyframe.benchmark.samples import FPS, sample_frames, small_videos, write_sample
from echokeyframe.benchmark.timing import time_python
from echokeyframe.hub import BUNDLED
from echokeyframe.io import write_dicom, write_video

_DETECT = ("-m", "echokeyframe", "detect")
_BARE_DECODE = """
import multiprocessing, pathlib, sys
import av

def decode(path):
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0))

with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(decode, sorted(pathlib.Path(sys.argv[1]).iterdir()), chunksize=4)
"""


def startup(bench: Bench) -> Iterator[Measurement]:
    name = "from transformers import pipeline"
    baseline, usage = time_python(["-c", name]), time_python(["-m", "echokeyframe", "--help"])
    yield Measurement("echokeyframe --help", usage.seconds, name, baseline.seconds)
    for model in BUNDLED[:1] if bench.quick else BUNDLED:
        usage = time_python([*_DETECT, "--example", "--model", model])
        case = f"echokeyframe detect --example --model {model}"
        yield Measurement(case, usage.seconds, name, baseline.seconds)
        yield Measurement(f"{case}, peak memory", usage.peak_mb, name, baseline.peak_mb, "MB")


def long(bench: Bench) -> Iterator[Measurement]:
    frames = sample_frames(10, 160, 128) if bench.quick else sample_frames(130, 1024, 768)
    short, longer = bench.folder / "short.dcm", bench.folder / "long.dcm"
    write_dicom(short, frames, FPS)
    write_dicom(longer, frames, FPS, repeats=10)
    yield from _against_a_tenth("JPEG DICOM", 10 * len(frames), longer, short)

    count, side = (100, 64) if bench.quick else (19_000, 448)
    frames, short, longer = sample_frames(200, side, side), bench.folder / "short.mp4", bench.folder / "long.mp4"
    write_video(short, islice(cycle(frames), count // 10), FPS, "ultrafast")
    write_video(longer, islice(cycle(frames), count), FPS, "ultrafast")
    yield from _against_a_tenth(f"H.264 of {side} px", count, longer, short)


def _against_a_tenth(kind: str, count: int, path: Path, tenth: Path) -> Iterator[Measurement]:
    usage, baseline = time_python([*_DETECT, path]), time_python([*_DETECT, tenth])
    case, name = f"{kind}, {count:,} frames", f"{count // 10:,} frames"
    yield Measurement(case, usage.seconds, name, baseline.seconds)
    yield Measurement(f"{case}, peak memory", usage.peak_mb, name, baseline.peak_mb, "MB")


def small(bench: Bench) -> Iterator[Measurement]:
    count, archive = 6 if bench.quick else 400, bench.folder / "archive"
    archive.mkdir()
    for index, video in enumerate(islice(cycle(small_videos(bench)), count)):
        shutil.copyfile(video, archive / f"{index}_{video.name}")
    usage = time_python([*_DETECT, archive, "--output", bench.folder / "results.csv"], cores=2)
    baseline = time_python(["-c", _BARE_DECODE, archive], cores=2)
    case = f"{count} small {bench.kind_of_clips} videos, two cores"
    yield Measurement(case, usage.seconds, "bare PyAV decode", baseline.seconds)


def batch(bench: Bench) -> Iterator[Measurement]:
    folder, quick = bench.folder, bench.quick
    count = 10 if quick else 1000
    shapes = [(10, 160, 128)] if quick else [(40, 640, 480), (60, 800, 600), (80, 1024, 768)]
    kinds = ("DICOM jpeg", "H.264 MP4", "DICOM raw")
    originals = [
        write_sample(folder / f"{kind} {shape}", sample_frames(*shape), kind) for shape in shapes for kind in kinds
    ]
    for index in range(count):
        study = folder / "archive" / str(index % 5)
        study.mkdir(parents=True, exist_ok=True)
        (study / f"clip{index}").hardlink_to(originals[index % len(originals)])
    one, two = (
        time_python([*_DETECT, folder / "archive", "--output", folder / f"{cores}.csv"], cores) for cores in (1, 2)
    )
    fifth = time_python([*_DETECT, folder / "archive" / "0", "--output", folder / "fifth.csv"], 2)
    yield Measurement(f"{count} mixed files, two cores", two.seconds, "one core", one.seconds)
    yield Measurement(f"{count} mixed files, peak memory", two.peak_mb, f"{count // 5} files", fifth.peak_mb, "MB")
