"""Find ED and ES in clips, or in every clip under a folder."""

import argparse
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from echokeyframe.cli.common import add_model_arguments, positive_int, printable, quiet_libraries
from echokeyframe.errors import EchoKeyframeError

if TYPE_CHECKING:
    from echokeyframe.result import Result

_ROW = "{:<12}  {:>6}  {:>4}  {:<9}  {:<22}  {:<22}  {}"
_SHOWN_EVENTS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="clips, or folders to walk")
    parser.add_argument("--example", action="store_true", help="use the real A4C cine that pydicom ships")
    add_model_arguments(parser)
    parser.add_argument("--output", type=Path, help="a .jsonl or .csv file; a stopped run goes on where it left off")
    parser.add_argument("--plot", type=Path, metavar="DIR", help="save a figure for each clip")
    parser.add_argument("--save-frames", type=Path, metavar="DIR", help="save full-resolution ED and ES pictures")
    parser.add_argument("--save-video", type=Path, metavar="DIR", help="save an annotated video of each clip")
    parser.add_argument("--fps", type=float, help="the frame rate, in place of each file's own")
    parser.add_argument(
        "--crop", type=int, nargs=4, metavar=("LEFT", "TOP", "RIGHT", "BOTTOM"), help="the box to analyse"
    )
    parser.add_argument("--workers", type=positive_int, help="decoding processes; by default one for each core")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    import torch
    from tqdm import tqdm

    from echokeyframe.batch.pictures import Pictures
    from echokeyframe.batch.results_file import ResultsFile, clip_key
    from echokeyframe.batch.runner import Settings, Share, detect_files, run_fingerprint
    from echokeyframe.io import check_fps, example_path, find_clips
    from echokeyframe.pipeline import load

    check_fps(arguments.fps)
    quiet_libraries()
    share, output, settings = Share.from_environment(), arguments.output, Settings(arguments.fps, arguments.crop)
    pictures = Pictures(arguments.plot, arguments.save_frames, arguments.save_video)
    named = arguments.paths + [example_path()] * arguments.example
    found = find_clips(named, ignored=[*pictures.folders, *filter(None, [output])])
    if not found:
        raise EchoKeyframeError("there are no files under the paths given.")
    paths = found[share.rank :: share.world_size]
    device = arguments.device or (share.local_rank % torch.cuda.device_count() if torch.cuda.is_available() else None)
    detect = load(arguments.model, device, revision=arguments.revision)
    for folder in [*pictures.folders, *([output.parent] if output else [])]:
        folder.mkdir(parents=True, exist_ok=True)

    with ExitStack() as stack:
        results_file, finished = None, {}
        if output:
            stack.enter_context(share.claim(output))
            results_file = ResultsFile(output, Path(arguments.model).name, run_fingerprint(detect, settings))
            finished = results_file.resume(retry=set(map(clip_key, paths)))
        earlier = {path: finished[key] for path in paths if (key := clip_key(path)) in finished}
        earlier = {
            path: status
            for path, status in earlier.items()
            if all(map(Path.exists, pictures.targets(path, status).values()))
        }
        todo, counts = [path for path in paths if path not in earlier], Counter(earlier.values())
        results = detect_files(
            detect, todo, named if len(found) == 1 else (), settings, pictures, arguments.workers or share.cores
        )
        if todo and share.rank == 0:
            print(_ROW.format("status", "frames", "bpm", "view", "ED frames", "ES frames", "source"))
        for result in tqdm(
            results, total=len(paths), initial=len(earlier), unit="file", disable=len(paths) < 2 or None
        ):
            if results_file and clip_key(result["source"] or "") not in finished:
                results_file.append(result)
            counts[result["status"]] += 1
            tqdm.write(_describe(result))
    print(_closing_count(counts, len(earlier)), file=sys.stderr)
    return int(counts["error"] > 0)


def _check(arguments: argparse.Namespace) -> None:
    if not arguments.paths and not arguments.example:
        raise EchoKeyframeError("give a file or a folder, or --example.")
    if arguments.output and arguments.output.suffix.lower() not in (".jsonl", ".csv"):
        raise EchoKeyframeError("--output must end in .jsonl or .csv.")


def _describe(result: "Result") -> str:
    def listed(frames: list[int]) -> str:
        return " ".join(map(str, frames[:_SHOWN_EVENTS])) + " ..." * (len(frames) > _SHOWN_EVENTS) or "-"

    rate = result["heart_rate_bpm"]
    cells = (result["status"], result["n_frames"] or "-", round(rate) if rate else "-", result["view"] or "-")
    row = _ROW.format(
        *cells, listed(result["ed_frames"]), listed(result["es_frames"]), result["error"] or result["source"]
    )
    return "\n".join(map(printable, [row, *(f"{'':14}{warning}" for warning in result["warnings"])]))


def _closing_count(counts: Counter[str], earlier: int) -> str:
    done = f"{counts['ok'] + counts['no_heartbeat']} done ({counts['no_heartbeat']} with no heartbeat)"
    return (
        f"{done}, {counts['skipped']} skipped, {counts['error']} failed."
        + f" {earlier} of these were already in the output." * bool(earlier)
    )
