"""Runs the pipeline over many files: workers decode and draw while this process runs the model."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from filelock import FileLock, Timeout

from echokeyframe.batch.pictures import Pictures
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.flow import unreadable_result
from echokeyframe.io import usable_cores
from echokeyframe.loading import Loaded, ReadOptions, load_source
from echokeyframe.parallel import WorkerPool, ordered_map
from echokeyframe.preprocessing import Preprocessing
from echokeyframe.result import Result, failed_result

if TYPE_CHECKING:
    from echokeyframe.pipeline import EchoKeyframePipeline

_WORKERS_PER_MODEL_THREAD = 3


class Share(NamedTuple):
    """This process's place among those that `torchrun` or `accelerate launch` started."""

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

    @contextmanager
    def claim(self, output: Path) -> Iterator[None]:
        """Refuse a second copy of the same command, which would write every row twice."""
        try:
            lock = FileLock(output.with_name(f".{output.name}.{self.rank}.lock")).acquire(blocking=False)
        except Timeout:
            raise EchoKeyframeError(f"{output}: another run is writing to it.") from None
        with lock:
            yield


@dataclass(frozen=True)
class Settings:
    fps: float | None = None
    crop: Sequence[int] | None = None


def run_fingerprint(detect: "EchoKeyframePipeline", settings: Settings) -> str:
    """Changes with the weights, the config, the settings or the release, and not with where the model is kept."""
    from echokeyframe import __version__

    config = {
        key: value
        for key, value in detect.model.config.to_diff_dict().items()
        if key not in ("card", "transformers_version")
    }
    digest = hashlib.sha256(json.dumps([__version__, config, vars(settings)], sort_keys=True).encode())
    for weight in detect.model.state_dict().values():
        digest.update(weight.cpu().numpy().tobytes())
    # The letter keeps a spreadsheet from reading it as a number.
    return f"r{digest.hexdigest()[:12]}"


def detect_files(
    detect: "EchoKeyframePipeline",
    paths: Sequence[str],
    named: Collection[str],
    settings: Settings,
    pictures: Pictures,
    workers: int,
) -> Iterator[Result]:
    """Results in the order of `paths`. A file that holds no cine is skipped, unless the user `named` it alone."""
    import torch

    load = partial(_load, detect.model.config.preprocessing, settings)
    jobs = [(path, path not in named) for path in paths]

    def finish(loaded: Loaded | Result) -> Result:
        if not isinstance(loaded, Loaded):
            return loaded
        return detect.postprocess(detect.forward(loaded), pictures.plots is not None)

    if len(paths) < 2:
        yield from (
            pictures.write(finish(load(job, workers))) if pictures.folders else finish(load(job, workers))
            for job in jobs
        )
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(max(workers // _WORKERS_PER_MODEL_THREAD, 1))
    try:
        with WorkerPool(min(workers, len(paths))) as pool:
            results = map(finish, ordered_map(pool, load, jobs, 4 * workers, lambda job: _crashed(job[0])))
            if pictures.folders:
                yield from ordered_map(
                    pool, pictures.write, results, 2 * workers, lambda result: _crashed(result["source"])
                )
            else:
                yield from results
    finally:
        torch.set_num_threads(threads)


def _load(preprocessing: Preprocessing, settings: Settings, job: tuple[str, bool], threads: int = 1) -> Loaded | Result:
    try:
        return load_source(job[0], ReadOptions(settings.fps, settings.crop), preprocessing, None, threads)
    except EchoKeyframeError as error:
        return unreadable_result(job[0], error, may_skip=job[1])


def _crashed(path: str | None) -> Result:
    return failed_result(path, f"{path}: its decoder crashed or ran out of memory.")
