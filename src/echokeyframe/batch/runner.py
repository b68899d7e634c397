"""`echokeyframe detect`, as a function."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

from echokeyframe.batch.pictures import Pictures
from echokeyframe.batch.share import Share
from echokeyframe.batch.workers import Job, analyse_files
from echokeyframe.checkpoint import find_checkpoint
from echokeyframe.devices import choose_device
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.evaluation.audit import EcgAudit
from echokeyframe.hub import DEFAULT_MODEL
from echokeyframe.io import find_clips
from echokeyframe.loading import ReadOptions
from echokeyframe.result import Result
from echokeyframe.tables import Analysis, ResultsFile, decisions_path

PathLike = str | os.PathLike[str]
_TABLE_SUFFIXES = (".csv", ".jsonl")


@dataclass
class Summary:
    """The counts of a run, which include the clips that an earlier run finished."""

    total: int
    statuses: Counter[str] = field(default_factory=Counter)
    needs_review: int = 0
    already_done: int = 0
    ecg: EcgAudit | None = None
    """With `ecg=True`, how far the EDs agree with the R waves."""

    def add(self, result: Result) -> None:
        self.statuses[result["status"]] += 1
        self.needs_review += result["needs_review"]
        if self.ecg:
            self.ecg.add(result)

    def add_earlier(self, analysis: Analysis) -> None:
        self.already_done += 1
        if self.ecg:
            self.add(analysis.read().result)
        else:  # Reading every result in full would double the time of a run that has nothing to do.
            self.statuses[analysis.cells["status"]] += 1
            self.needs_review += analysis.needs_review


def detect_archive(
    paths: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    model: PathLike = DEFAULT_MODEL,
    revision: str | None = None,
    device: str | None = None,
    fps: float | None = None,
    crop: Sequence[int] | None = None,
    ecg: bool = False,
    tags: Sequence[str] = (),
    plots: PathLike | None = None,
    frames: PathLike | None = None,
    videos: PathLike | None = None,
    workers: int | None = None,
    on_result: Callable[[Result, Mapping[str, str | None], Summary], None] | None = None,
) -> Summary:
    """Find ED and ES in every clip under `paths`, going on from where an earlier call stopped.

    It starts worker processes, so a script must call it under `if __name__ == "__main__":`.

    Args:
        paths: Clips, or folders to walk.
        output: A `.csv` or `.jsonl` table, which is only ever appended to. `tables.open_table` reads it.
        model, revision, device: As for `echokeyframe.load`.
        fps, crop, ecg: As for one clip.
        tags: DICOM keywords, each of which becomes a column.
        plots, frames, videos: Folders for each clip's figure, ED and ES pictures, and annotated video.
        workers: How many processes to use. By default, one for each core.
        on_result: Called with each new result once it is saved, its tags, and the counts so far.

    Returns:
        The counts. A file that cannot be read is counted as `error`, and stops nothing.

    Raises:
        EchoKeyframeError: An option cannot be used, there are no files, or `output` holds something else.
    """
    named = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    table = None if output is None else Path(output)
    if table and table.suffix.lower() not in _TABLE_SUFFIXES:
        raise EchoKeyframeError("--output must end in .jsonl or .csv.")
    options = ReadOptions(fps, crop, ecg, tags)
    pictures = Pictures(*(None if folder is None else Path(folder) for folder in (plots, frames, videos)))
    found = find_clips(named, ignored=[*pictures.folders, *([table, decisions_path(table)] if table else [])])
    if not found:
        raise EchoKeyframeError("there are no files under the paths given.")

    share = Share.from_environment()
    is_named_alone = len(found) == 1 and found[0] in named
    checkpoint = find_checkpoint(model, revision=revision)
    job = Job(checkpoint, choose_device(device, share.local_rank), options, pictures, may_skip=not is_named_alone)
    clips = share.of(found)
    summary = Summary(len(clips), ecg=EcgAudit() if ecg else None)
    with ExitStack() as stack:
        results_file, finished = None, {}
        if table:
            table.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(share.claim(table))
            results_file = ResultsFile(table, Path(model).name, _fingerprint(job), options.tags)
            finished = results_file.resume(clips)
        for folder in pictures.folders:
            folder.mkdir(parents=True, exist_ok=True)

        to_do = []
        for clip in clips:
            if clip in finished and _has_pictures(clip, finished[clip].cells["status"], pictures):
                summary.add_earlier(finished[clip])
            else:
                to_do.append(clip)
        analysed = stack.enter_context(closing(analyse_files(job, to_do, workers or share.cores)))
        for clip, (result, identity, clip_tags) in zip(to_do, analysed, strict=True):
            if results_file and clip not in finished:
                results_file.append(result, identity, clip_tags)
            summary.add(result)
            if on_result:
                on_result(result, clip_tags, summary)
    return summary


def _fingerprint(job: Job) -> str:
    """Changes with the weights, the config, the options or the release, and not with where the model is kept."""
    from echokeyframe import __version__

    options = job.options
    crop = None if options.crop is None else list(map(int, options.crop))
    facts = [__version__, job.checkpoint.fingerprint, options.fps and float(options.fps), crop, options.ecg]
    digest = hashlib.sha256(json.dumps([*facts, sorted(options.tags)]).encode())
    # The letter keeps a spreadsheet from reading it as a number.
    return f"r{digest.hexdigest()[:12]}"


def _has_pictures(clip: str, status: str, pictures: Pictures) -> bool:
    """Pictures that are older than their file may be of the clip that it replaced."""
    if not pictures.folders:
        return True
    try:
        written = os.stat(clip).st_ctime
        return all(target.stat().st_mtime >= written for target in pictures.targets(clip, status).values())
    except OSError:
        return False
