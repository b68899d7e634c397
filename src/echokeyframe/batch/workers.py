"""Analyses many files at once.

With ONNX Runtime each worker does all of a clip's work; with torch it only decodes and draws.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from echokeyframe.batch.pictures import Pictures
from echokeyframe.checkpoint import Checkpoint, find_checkpoint
from echokeyframe.detector import needs_torch, open_detector
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.flow import Detector, unreadable_result
from echokeyframe.loading import Loaded, ReadOptions, load_source
from echokeyframe.parallel import WorkerPool, ordered_map
from echokeyframe.preprocessing import Preprocessing
from echokeyframe.result import Result, failed_result
from echokeyframe.tables import Identity, identify

_RESULTS_AHEAD = 32
"""For each worker. Results are small, and a long queue keeps the others busy while one is on a long clip."""
_CLIPS_AHEAD = 4
"""For each worker, where decoded clips wait for the network."""
_WORKERS_PER_NETWORK_THREAD = 3


class Analysed(NamedTuple):
    """One file's result, and what a table stores beside it."""

    result: Result
    identity: Identity = Identity()
    tags: Mapping[str, str | None] = {}


class _Read(NamedTuple):
    path: str
    identity: Identity
    loaded: Loaded | Result
    """A result, if the file could not be read."""


@dataclass(frozen=True)
class Job:
    """What is done to each file. It is sent to the workers."""

    checkpoint: Checkpoint
    device: str
    options: ReadOptions
    pictures: Pictures = field(default_factory=Pictures)
    may_skip: bool = True
    """A file that holds no cine is `skipped`, and not an error."""


def analyse_files(job: Job, paths: Sequence[str], workers: int) -> Generator[Analysed, None, None]:
    """Each file's result, in the order of `paths`. A decoder that crashes costs only its own file."""
    if len(paths) == 1:
        # Starting a process would take longer than the clip does.
        yield _analyse(job, open_detector(job.checkpoint, job.device, workers), paths[0], threads=workers)
    elif paths:
        with WorkerPool(min(workers, len(paths))) as pool:
            if needs_torch(job.checkpoint, job.device):
                yield from _with_one_network(job, paths, pool)
            else:
                yield from ordered_map(pool, partial(_in_worker, job), paths, _RESULTS_AHEAD * pool.size, _crashed)


def _with_one_network(job: Job, paths: Sequence[str], pool: WorkerPool) -> Iterator[Analysed]:
    """torch takes half a gigabyte and a share of the GPU in each process that loads it, so only this one does."""
    detector = open_detector(job.checkpoint, job.device, threads=max(pool.size // _WORKERS_PER_NETWORK_THREAD, 1))
    ahead = _CLIPS_AHEAD * pool.size
    read = partial(_read, job, *_preprocessing(detector))
    clips = ordered_map(pool, read, paths, ahead, lambda path: _Read(path, identify(path), _crashed(path).result))
    results: Iterator[Analysed] = (_detect(job, detector, clip) for clip in clips)
    if job.pictures.folders:
        results = ordered_map(pool, partial(_draw, job), results, ahead, _without_curves)
    yield from results


def _in_worker(job: Job, path: str) -> Analysed:
    return _analyse(job, _worker_detector(str(job.checkpoint.folder)), path)


@cache
def _worker_detector(folder: str) -> Detector:
    return open_detector(find_checkpoint(folder), "cpu", threads=1)


def _analyse(job: Job, detector: Detector, path: str, threads: int = 1) -> Analysed:
    return _draw(job, _detect(job, detector, _read(job, *_preprocessing(detector), path, threads)))


def _preprocessing(detector: Detector) -> tuple[Preprocessing, Preprocessing | None]:
    return detector.settings.preprocessing, detector.gate.settings.preprocessing if detector.gate else None


def _read(job: Job, own: Preprocessing, gate: Preprocessing | None, path: str, threads: int = 1) -> _Read:
    # Taken first, so that a file that changes while it is read is seen to have changed on the next run.
    identity = identify(path)
    try:
        return _Read(path, identity, load_source(path, job.options, own, gate, threads))
    except EchoKeyframeError as error:
        return _Read(path, identity, unreadable_result(path, error, job.may_skip))
    except Exception as error:
        return _Read(path, identity, _unforeseen(path, error))


def _detect(job: Job, detector: Detector, read: _Read) -> Analysed:
    no_tags = dict.fromkeys(job.options.tags)
    if not isinstance(read.loaded, Loaded):
        return Analysed(read.loaded, read.identity, no_tags)
    try:
        (detection,) = detector.find([read.loaded])
        result = detector.report(read.loaded, detection, return_curves=job.pictures.plots is not None)
    except Exception as error:
        result = _unforeseen(read.path, error)
    return Analysed(result, read.identity, no_tags | dict(read.loaded.clip.tags))


def _draw(job: Job, analysed: Analysed) -> Analysed:
    return analysed._replace(result=job.pictures.write(analysed.result)) if job.pictures.folders else analysed


def _without_curves(analysed: Analysed) -> Analysed:
    analysed.result.pop("curves", None)
    return analysed


def _unforeseen(path: str, error: Exception) -> Result:
    """A fault of ours on one odd file must not end the run, and then every later run, at that file."""
    cause = str(error).strip().partition("\n")[0]
    return failed_result(path, f"{path}: echokeyframe failed on it ({type(error).__name__}: {cause}).")


def _crashed(path: str) -> Analysed:
    return Analysed(failed_result(path, f"{path}: its decoder crashed or ran out of memory."), identify(path))
