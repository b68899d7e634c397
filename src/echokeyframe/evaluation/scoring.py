"""Runs a model over a data set, and reports its figures for each view."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from datasets import Dataset
from tqdm.auto import tqdm

from echokeyframe.data.labelling import Example, read_row, reason_for
from echokeyframe.data.schema import Row
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.inference import find_keyframes
from echokeyframe.io import usable_cores
from echokeyframe.metrics import Comparison, bootstrap_intervals, every_eighth_frame, summarize
from echokeyframe.models import KeyframeModel
from echokeyframe.parallel import ordered_map
from echokeyframe.preprocessing import prepare
from echokeyframe.simulation import visible_frames


def compare(model: KeyframeModel, example: Example) -> Comparison:
    keyframes, labelling = find_keyframes(model.config, model.predict, example.prepared).keyframes, example.labelling
    count, fps = len(labelling.in_view), example.prepared.fps
    return Comparison(
        true_ed=visible_frames(labelling.ed, labelling.in_view),
        true_es=visible_frames(labelling.es, labelling.in_view),
        predicted_ed=[keyframe.frame for keyframe in keyframes if keyframe.type == "ED"],
        predicted_es=[keyframe.frame for keyframe in keyframes if keyframe.type == "ES"],
        n_frames=count,
        fps=fps and fps * count / len(example.prepared.frames),
        complete=labelling.complete,
        view=labelling.view,
    )


def compare_rows(model: KeyframeModel, rows: Dataset) -> tuple[list[Comparison], Counter[str]]:
    """One comparison for each readable row, and a count of the rest by reason."""

    def load(row: Row) -> Example | str:
        try:
            clip, labelling = read_row(row)
        except EchoKeyframeError as error:
            return reason_for(error)
        return Example(prepare(clip, model.config.preprocessing), labelling)

    comparisons, skipped = [], Counter[str]()
    with ThreadPoolExecutor(usable_cores()) as pool:
        for example in tqdm(
            ordered_map(pool, load, rows, 2 * usable_cores()), "Evaluating", len(rows), unit="clip", disable=None
        ):
            if isinstance(example, str):
                skipped[example] += 1
            else:
                comparisons.append(compare(model, example))
    return comparisons, skipped


def build_report(comparisons: Sequence[Comparison], resamples: int = 500) -> dict[str, Any]:
    """For all clips and for each view: the figures, their 95 % intervals, and the every-8th-frame baseline."""
    groups = {"all": list(comparisons)}
    for comparison in sorted(comparisons, key=lambda comparison: comparison.view or ""):
        groups.setdefault(comparison.view or "unknown view", []).append(comparison)
    return {
        name: {
            "clips": len(clips),
            "figures": summarize(clips),
            "intervals": bootstrap_intervals(clips, resamples),
            "every_8th_frame": summarize([every_eighth_frame(clip) for clip in clips]),
        }
        for name, clips in groups.items()
    }
