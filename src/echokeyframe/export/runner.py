"""Brings output folders up to date with a results table and its readers' decisions."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import NamedTuple

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.export.folder import Folder
from echokeyframe.export.plan import ClipPlan, Kind, Output, manifest_row, plan_clip
from echokeyframe.export.writer import CHANGED, Job, Outcome, Target, write_clip
from echokeyframe.io import usable_cores
from echokeyframe.io.containers import may_be_dicom_still, read_head
from echokeyframe.parallel import WorkerPool, ordered_map
from echokeyframe.tables import Checked, Entry, Table, open_table

PathLike = str | os.PathLike

_FEWEST_FOR_WORKERS = 8
"""Starting the workers takes as long as exporting a few clips."""


class Problem(NamedTuple):
    source: str
    reason: str


@dataclass
class ExportSummary:
    """What an export did."""

    files: Counter[Kind] = field(default_factory=Counter)
    """How many of each kind the folders now hold."""
    written: int = 0
    removed: int = 0
    clips: int = 0
    """Those with at least one file."""
    needs_review: int = 0
    """Of those, the doubtful ones that nobody has reviewed."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """Clips that have nothing to export, by the reason."""
    problems: list[Problem] = field(default_factory=list)
    """Clips of which something is missing that should be there."""


@dataclass(eq=False)
class _Clip:
    entry: Entry
    plan: ClipPlan
    is_missing: bool
    present: list[Output] = field(default_factory=list)


def export_results(
    table: PathLike,
    *,
    frames: PathLike | None = None,
    beats: PathLike | None = None,
    dicom: PathLike | None = None,
    best: bool = False,
    reader: str | None = None,
    reviewed: bool = False,
    workers: int | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> ExportSummary:
    """Export a table's clips as their readers left them. A second call writes only what has changed.

    Args:
        table: a results file. The decisions beside it are applied.
        frames: a folder for a PNG of each ED and ES, and a manifest.
        beats: a folder for a lossless video of each beat, and a manifest.
        dicom: a folder for Key Object Selections and a derived image of each DICOM clip.
        best: take only each clip's best beat.
        reader: the reader whose decisions win over any other's. By default, a clip on which readers differ is left out.
        reviewed: leave out the clips that nobody has checked or, with `reader`, that this reader has not.
        workers: how many processes to use. By default, one for each core. With more than one, a script must make
            this call under `if __name__ == "__main__":`.
        on_progress: called with the number of clips written so far, and the number to write.

    Returns:
        Counts, and each clip that was left out in whole or in part, with the reason.

    Raises:
        EchoKeyframeError: the table cannot be read, or a folder holds work that this export would destroy.
        OSError: a folder cannot be written to.
    """
    results = open_table(os.fspath(table))
    folders = _folders(results, {"frames": frames, "beats": beats, "dicom": dicom})
    _check_reader(results, reader)
    summary = ExportSummary()
    clips = list(_plan(results, list(folders), best, reader, reviewed, summary))
    with ExitStack() as stack:
        for folder in folders.values():
            stack.enter_context(folder.claim())
            folder.check_is_ours(output for clip in clips for output in _of(folder, clip.plan.outputs))
        for folder in folders.values():
            summary.removed += folder.remove_all_but(_still_right(clips, folder))
            # Even a run that is stopped leaves a manifest of just what is there.
            stack.callback(_finish, folder, clips, summary)

        jobs = {clip: job for clip in clips if (job := _work_left(clip, folders, summary)).targets}
        outcomes = stack.enter_context(closing(_run(list(jobs.values()), workers or usable_cores())))
        for done, (clip, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
            clip.plan = outcome.plan
            clip.present += outcome.written
            summary.written += len(outcome.written)
            summary.problems += [Problem(clip.entry.name, reason) for reason in outcome.problems]
            if on_progress:
                on_progress(done, len(jobs))
    summary.clips = sum(bool(clip.present) for clip in clips)
    summary.needs_review = sum(bool(clip.present) and clip.plan.result["needs_review"] for clip in clips)
    return summary


def _folders(table: Table, paths: Mapping[Kind, PathLike | None]) -> dict[Kind, Folder]:
    folders = {kind: Folder(kind, path, table.path) for kind, path in paths.items() if path is not None}
    if not folders:
        raise EchoKeyframeError("say what to export, with --frames, --beats or --dicom.")
    if "frames" in folders and "beats" in folders and folders["frames"].path == folders["beats"].path:
        raise EchoKeyframeError("--frames and --beats each write a manifest.csv, so they need a folder each.")
    return folders


def _check_reader(table: Table, reader: str | None) -> None:
    """A misspelt name would export the model's frames in place of that reader's."""
    if reader is not None and not any(table.checked(entry, reader).readers for entry in table.entries):
        known = f"Its readers are: {', '.join(table.readers)}." if table.readers else "Nobody has reviewed it."
        raise EchoKeyframeError(f"{table.path}: '{reader}' has decided none of its clips. {known}")


def _plan(
    table: Table, kinds: Sequence[Kind], best: bool, reader: str | None, reviewed: bool, summary: ExportSummary
) -> Iterator[_Clip]:
    """The clips that have something to export. Why each other one has not goes into `summary`."""
    for entry in table.entries:
        checked = _checked(table, entry, reader)
        if reviewed and reader is not None and not table.checked(entry, reader).readers:
            summary.passed_over[f"not reviewed by {reader}"] += 1
        elif checked.state == "disputed":
            summary.problems.append(Problem(entry.name, _dispute(entry, checked)))
        elif reason := _nothing_to_export(checked, reviewed):
            summary.passed_over[reason] += 1
        elif (state := entry.file_state()) == "changed":
            summary.problems.append(Problem(entry.name, CHANGED))
        else:
            if state == "missing":
                summary.problems.append(Problem(entry.name, "its file is missing."))
            if (best or "beats" in kinds) and not checked.result["beats"]:
                summary.passed_over["no ED followed by an ES, so no beat"] += 1
            possible = [kind for kind in kinds if kind != "dicom" or _is_dicom(entry)]
            if len(possible) < len(kinds):
                summary.passed_over["not DICOM, so no DICOM objects"] += 1
            yield _Clip(entry, plan_clip(entry, checked, possible, best), state == "missing")


def _checked(table: Table, entry: Entry, reader: str | None) -> Checked:
    """A clip that `reader` has not decided still gets what others have made of it."""
    checked = table.checked(entry, reader)
    if not checked.readers and reader is not None:
        checked = table.checked(entry)
    return checked._replace(state="corrected") if checked.state == "unchecked" and entry.edited else checked


def _is_dicom(entry: Entry) -> bool:
    """A series with a file for each frame has no one UID."""
    if entry.result["sop_instance_uid"]:
        return True
    files = entry.path.iterdir() if entry.path.is_dir() else [entry.path]
    return any(may_be_dicom_still(read_head(file)) for file in files)


def _dispute(entry: Entry, checked: Checked) -> str:
    if checked.readers:
        return f"{' and '.join(checked.readers)} differ on it. Settle it in `review`, or choose one with --reader."
    return entry.conflict or "its rows contradict each other."


def _nothing_to_export(checked: Checked, reviewed: bool) -> str | None:
    if checked.result["status"] == "skipped":
        return "not a cine"
    if checked.result["status"] == "error":
        return "not analysed, as the table's `error` says"
    if not checked.result["events"]:
        return "no heartbeat"
    return "not reviewed" if reviewed and checked.state == "unchecked" else None


def _of(folder: Folder, outputs: Sequence[Output]) -> list[Output]:
    return [output for output in outputs if output.kind == folder.kind]


def _still_right(clips: Sequence[_Clip], folder: Folder) -> set[str]:
    """Note, and name, the files that need not be written again."""
    names: set[str] = set()
    for clip in clips:
        # Format 1 does not identify a clip's content, so its files are made anew whenever they can be.
        if clip.entry.content_id or clip.is_missing:
            current = list(filter(folder.is_current, _of(folder, clip.plan.outputs)))
            clip.present += current
            names.update(output.name for output in current)
    return names


def _work_left(clip: _Clip, folders: Mapping[Kind, Folder], summary: ExportSummary) -> Job:
    targets = []
    present = {output.name for output in clip.present}
    for output in () if clip.is_missing else clip.plan.outputs:
        folder = folders[output.kind]
        if folder.is_taken(output):
            reason = f"another program has saved {folder.path / output.name}, so it was left as it is."
            summary.problems.append(Problem(clip.entry.name, reason))
        elif output.name not in present:
            targets.append(Target(output, folder.path / output.name, folder.stamp(output)))
    return Job(clip.plan, targets)


def _run(jobs: Sequence[Job], workers: int) -> Generator[Outcome, None, None]:
    if workers == 1 or len(jobs) < _FEWEST_FOR_WORKERS:
        yield from map(write_clip, jobs)
        return
    with WorkerPool(min(workers, len(jobs))) as pool:
        yield from ordered_map(pool, write_clip, jobs, 4 * workers, _crashed)


def _crashed(job: Job) -> Outcome:
    return Outcome(job.plan, problems=["its decoder crashed or ran out of memory."])


def _finish(folder: Folder, clips: Sequence[_Clip], summary: ExportSummary) -> None:
    folder.remove_unfinished()
    present = [(clip, output) for clip in clips for output in sorted(_of(folder, clip.present), key=_first_frame)]
    summary.files[folder.kind] = len(present)
    folder.write_manifest(manifest_row(clip.plan, output, folder.path) for clip, output in present)


def _first_frame(output: Output) -> int:
    return output.frames[0]
