"""`echokeyframe evaluate`, as a function: runs a model over labelled clips, and reports its figures."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from datasets import Dataset
from tqdm.auto import tqdm

from echokeyframe.data.labelling import Example, Labelling, describe_overruns, read_row, reason_for
from echokeyframe.data.schema import Row, has_labels
from echokeyframe.data.sources import DataSource, SimulatedSource, describe_skipped, load_sources, parse_source
from echokeyframe.detector import open_detector
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.evaluation.report import Report, Scored, build_report
from echokeyframe.flow import Detector, Loaded
from echokeyframe.hub import DEFAULT_MODEL
from echokeyframe.inference import find_keyframes
from echokeyframe.io import usable_cores
from echokeyframe.metrics import Comparison
from echokeyframe.parallel import ordered_map
from echokeyframe.simulation import visible_frames

if TYPE_CHECKING:
    from echokeyframe.models import KeyframeModel

PathLike = str | os.PathLike[str]


class Scores(NamedTuple):
    clips: list[Scored]
    skipped: Counter[str]
    """The rows that could not be read, by reason."""
    notes: list[str]


def evaluate_model(
    data: PathLike | Iterable[PathLike] = (),
    model: PathLike = DEFAULT_MODEL,
    *,
    labels: PathLike | None = None,
    split: str | None = None,
    simulated: int = 0,
    stills: str | None = None,
    revision: str | None = None,
    device: str | None = None,
) -> Report:
    """Score a model on labelled clips, exactly as `detect` would analyse them. It needs the `train` extra.

    Args:
        data: Folders, label files, results tables or `KIND=PATH`, as `docs/data.md` lists them.
        model, revision, device: As for `echokeyframe.load`.
        labels: The label file for a folder.
        split: `train`, `validation`, `test` or `all`. By default `test` if there is one, or else `all`.
        simulated: How many simulated test clips to add.
        stills: CAMUS stills for the simulator to animate.

    Returns:
        A report that `json.dumps` accepts. `docs/evaluation.md` gives its layout.

    Raises:
        EchoKeyframeError: The model or the data cannot be read, or the split has no labelled clip.
    """
    named = [data] if isinstance(data, str | os.PathLike) else data
    label_file = None if labels is None else os.fspath(labels)
    sources: list[DataSource] = [parse_source(os.fspath(each), label_file) for each in named]
    if simulated:
        sources.append(SimulatedSource(clips=0, validation_clips=0, test_clips=simulated, stills=stills))
    if not sources:
        raise EchoKeyframeError("give labelled data, or --simulated N.")
    detector = open_detector(model, device, threads=None, revision=revision)
    with tempfile.TemporaryDirectory() as cache:
        rows, skipped = load_sources(sources, Path(cache))
        split = split or ("test" if "test" in rows["split"] else "all")
        in_split = [row for row in rows if split in (row["split"], "all")]
        labelled = [row for row in in_split if has_labels(row)]
        scores = score_rows(detector, labelled)
    skipped += scores.skipped + Counter({"it has no labels": len(in_split) - len(labelled)})
    if not scores.clips:
        raise EchoKeyframeError(f"no labelled clip is in the '{split}' split. {describe_skipped(skipped)}".strip())
    return build_report(scores.clips, skipped, split, a=Path(model).name, b="labels", notes=scores.notes)


def score_rows(detector: Detector, rows: Sequence[Row] | Dataset) -> Scores:
    """Each readable row's events against its labels. Clips are decoded on every core while the network runs."""

    def load(row: Row) -> tuple[Loaded, Labelling] | str:
        try:
            clip, labelling = read_row(row)
            return detector.load(clip), labelling
        except EchoKeyframeError as error:
            return reason_for(error)

    scored, skipped, overruns = [], Counter[str](), 0
    with ThreadPoolExecutor(usable_cores()) as pool:
        loaded = tqdm(ordered_map(pool, load, rows, 2 * usable_cores()), "Evaluating", len(rows), disable=None)
        for number, outcome in enumerate(loaded):
            if isinstance(outcome, str):
                skipped[outcome] += 1
                continue
            clip, labelling = outcome
            overruns += labelling.overran
            result = detector.report(clip, detector.find([clip])[0])
            comparison = _against(labelling, result["ed_frames"], result["es_frames"], result["fps"])
            scored.append(Scored(result["source"] or f"simulated clip {number}", comparison))
    return Scores(scored, skipped, [describe_overruns(overruns)] if overruns else [])


def compare(model: "KeyframeModel", example: Example) -> Comparison:
    """A model's own events on a prepared clip, with no gate, against its labels. Training validates with this."""
    prepared = example.prepared
    keyframes = find_keyframes(model.config, model.predict, prepared).keyframes
    source_fps = prepared.fps and prepared.fps * len(example.labelling.in_view) / len(prepared.frames)
    ed, es = ([keyframe.frame for keyframe in keyframes if keyframe.type == kind] for kind in ("ED", "ES"))
    return _against(example.labelling, ed, es, source_fps)


def _against(labelling: Labelling, ed_frames: list[int], es_frames: list[int], fps: float | None) -> Comparison:
    return Comparison(
        true_ed=visible_frames(labelling.ed, labelling.in_view),
        true_es=visible_frames(labelling.es, labelling.in_view),
        predicted_ed=ed_frames,
        predicted_es=es_frames,
        n_frames=len(labelling.in_view),
        fps=fps,
        complete=labelling.complete,
        view=labelling.view,
    )
