"""Save the ED and ES frames, single beats or DICOM key images of a results table."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from echokeyframe.cli.common import positive_int, printable

if TYPE_CHECKING:
    from echokeyframe.export import ExportSummary

_NOUNS = {"frames": "frame", "beats": "beat", "dicom": "DICOM object"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help="what `detect --output` wrote; decisions from `review` are applied")
    parser.add_argument("--frames", type=Path, metavar="DIR", help="save each ED and ES as a full-resolution PNG")
    parser.add_argument("--beats", type=Path, metavar="DIR", help="save each beat as a lossless video")
    parser.add_argument(
        "--dicom", type=Path, metavar="DIR", help="save objects that show the frames in a viewer; they name the patient"
    )
    parser.add_argument("--best", action="store_true", help="take only the best beat of each clip")
    parser.add_argument("--reader", metavar="NAME", help="where readers differ, take this one's decision")
    parser.add_argument("--reviewed", action="store_true", help="leave out the clips that no reader has decided")
    parser.add_argument("--workers", type=positive_int, help="processes to use; by default one for each core")


def run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from echokeyframe.export import export_results

    with tqdm(unit="clip", delay=1, disable=None, leave=False) as bar:

        def show_progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        summary = export_results(
            arguments.table,
            frames=arguments.frames,
            beats=arguments.beats,
            dicom=arguments.dicom,
            best=arguments.best,
            reader=arguments.reader,
            reviewed=arguments.reviewed,
            workers=arguments.workers,
            on_progress=show_progress,
        )
    for source, reason in summary.problems:
        print(printable(f"{source}: {reason}"), file=sys.stderr)
    print("\n".join(map(printable, _closing_lines(summary))))
    return 1 if summary.problems else 0


def _closing_lines(summary: "ExportSummary") -> list[str]:
    held = ", ".join(_counted(summary.files[kind], noun) for kind, noun in _NOUNS.items() if kind in summary.files)  # type: ignore[index]
    lines = [f"{held} from {_counted(summary.clips, 'clip')}. {summary.written} written, {summary.removed} removed."]
    lines += [f"{_counted(count, 'clip')}: {reason}." for reason, count in summary.passed_over.items()]
    if summary.needs_review:
        lines.append(f"{_counted(summary.needs_review, 'clip')}: exported, but still in need of review.")
    if summary.problems:
        failed = len({problem.source for problem in summary.problems})
        lines.append(f"{_counted(failed, 'clip')}: left out in whole or in part, as listed above.")
    return lines


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
