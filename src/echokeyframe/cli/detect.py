"""Find ED and ES in clips, or in every clip under a folder."""

import argparse
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echokeyframe.cli.common import add_model_arguments, positive_int, printable
from echokeyframe.errors import EchoKeyframeError

if TYPE_CHECKING:
    from echokeyframe.batch.runner import Summary
    from echokeyframe.result import Result

_ROW = "{:<12}  {:>6}  {:>3}  {:<9}  {:<18}  {:<18}  {:>10}  {:<6}  {}"
_HEADER = _ROW.format("status", "frames", "bpm", "view", "ED frames", "ES frames", "confidence", "review", "source")
_INDENT = " " * 14
_SHOWN_EVENTS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="clips, or folders to walk")
    parser.add_argument("--example", action="store_true", help="use the real A4C cine that pydicom ships")
    add_model_arguments(parser)
    parser.add_argument("--output", type=Path, help="a .jsonl or .csv file; a stopped run goes on where it left off")
    parser.add_argument(
        "--tag",
        action="append",
        default=[],
        metavar="KEYWORD",
        help="add a DICOM field as a column, such as StudyInstanceUID; repeat it for more",
    )
    parser.add_argument("--ecg", action="store_true", help="also read the ECG in the picture, and check ED against it")
    parser.add_argument("--plot", type=Path, metavar="DIR", help="save a figure for each clip")
    parser.add_argument("--save-frames", type=Path, metavar="DIR", help="save full-resolution ED and ES pictures")
    parser.add_argument("--save-video", type=Path, metavar="DIR", help="save an annotated video of each clip")
    parser.add_argument("--fps", type=float, help="the frame rate, in place of each file's own")
    parser.add_argument(
        "--crop", type=int, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="the box to analyse"
    )
    parser.add_argument("--workers", type=positive_int, help="processes to use; by default one for each core")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.paths and not arguments.example:
        raise EchoKeyframeError("give a file or a folder, or --example.")
    from echokeyframe.batch.runner import detect_archive
    from echokeyframe.io import example_path

    # A tag may be a patient's name, so it is printed only if there is no table to hold it.
    with closing(_Printer(shows_tags=arguments.output is None)) as printer:
        summary = detect_archive(
            [*arguments.paths, example_path()] if arguments.example else arguments.paths,
            arguments.output,
            model=arguments.model,
            revision=arguments.revision,
            device=arguments.device,
            fps=arguments.fps,
            crop=arguments.crop,
            ecg=arguments.ecg,
            tags=arguments.tag,
            plots=arguments.plot,
            frames=arguments.save_frames,
            videos=arguments.save_video,
            workers=arguments.workers,
            on_result=printer.show,
        )
    print(_closing_line(summary), file=sys.stderr)
    if summary.ecg:
        print(summary.ecg, file=sys.stderr)
    return 1 if summary.statuses["error"] else 0


class _Printer:
    """Prints each result, above a progress bar if a person is watching."""

    def __init__(self, shows_tags: bool) -> None:
        self._shows_tags = shows_tags
        self._has_started = False
        self._bar: Any = None

    def show(self, result: "Result", tags: Mapping[str, str | None], summary: "Summary") -> None:
        if not self._has_started:
            self._start(summary)
        lines = [_row(result), *(_INDENT + warning for warning in result["warnings"])]
        if self._shows_tags:
            lines += [f"{_INDENT}{keyword}: {value}" for keyword, value in tags.items() if value is not None]
        text = "\n".join(map(printable, lines))
        if self._bar is None:
            print(text, flush=True)
        else:
            self._bar.write(text)
            self._bar.update()

    def _start(self, summary: "Summary") -> None:
        self._has_started = True
        print(_HEADER)
        if summary.total > 1 and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=summary.total, initial=summary.already_done, unit="file")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _row(result: "Result") -> str:
    rate, confidence = result["heart_rate_bpm"], result["confidence"]
    return _ROW.format(
        result["status"],
        result["n_frames"] or "-",
        round(rate) if rate else "-",
        result["view"] or "-",
        _listed(result["ed_frames"]),
        _listed(result["es_frames"]),
        "-" if confidence is None else f"{confidence:.2f}",
        "yes" if result["needs_review"] else "-",
        result["error"] or result["source"],
    )


def _listed(frames: list[int]) -> str:
    shown = " ".join(map(str, frames[:_SHOWN_EVENTS])) or "-"
    return f"{shown} ..." if len(frames) > _SHOWN_EVENTS else shown


def _closing_line(summary: "Summary") -> str:
    counts = summary.statuses
    sentences = [
        f"{counts['ok'] + counts['no_heartbeat']} done ({counts['no_heartbeat']} with no heartbeat), "
        f"{counts['skipped']} skipped, {counts['error']} failed."
    ]
    if summary.already_done:
        sentences.append(f"{summary.already_done} of these were already in the output.")
    sentences.append(f"{summary.needs_review} {'needs' if summary.needs_review == 1 else 'need'} review.")
    return " ".join(sentences)
