"""FrameONE's tables 1 and 2, and its figures 3 and 4."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from accelerate import PartialState

from echokeyframe.data.sources import DataSource, SimulatedSource
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.metrics import Comparison, summarize
from echokeyframe.reproduce import frameone_figures, published
from echokeyframe.reproduce.report import PUBLISHED, SIMULATED_NOTE, THIS_RUN, Report, Table, checks_table, number
from echokeyframe.reproduce.study import Study, predict

PARTS = ("single-view", "ablation", "sweep")
"""The runs beside the full model's."""

_RECIPE = "frameone-paper/recipe.yaml"
_VIEWS = ("A4C", "A2C", "PSAX", "PLAX")
_FULL = "full"
_ABLATIONS = {
    (False, False, False): "baseline",
    (True, False, False): "iml",
    (True, True, False): "iml-global",
    (True, False, True): "iml-local",
    (True, True, True): _FULL,
}
_SWITCHES = ("config.use_iml", "config.use_global_basis", "config.use_local_basis")
_BASIS_COUNTS = (4, 8, 16, 32)
_SMALL = {
    "config.image_size": 32,
    "config.encoder_widths": [8, 16, 24, 32],
    "config.encoder_depths": [1, 1, 1, 1],
    "config.hidden_size": 32,
    "config.attention_heads": 2,
    "config.feedforward_size": 64,
    "config.transformer_layers": 2,
    "steps": 100,
    "batch_size": 4,
    "validations": 1,
}

Results = Mapping[str, Sequence[Comparison]]
"""Each run's comparisons, by the run's name."""


def reproduce_frameone(
    output: str | os.PathLike,
    data: Sequence[DataSource] = (),
    multi_cycle: Sequence[DataSource] = (),
    parts: Collection[str] = PARTS,
    simulated_clips: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """Train and test as the FrameONE paper does. Calling it again goes on from where it stopped.

    Args:
        output: the folder for the runs, the tables and the figures.
        data: labelled clips with views and a test split. The paper's are three EchoNet sets and a private A2C one.
        multi_cycle: other patients' clips with views and every beat labelled, for the FP and FN columns.
        parts: which of `PARTS` to train beside the full model. They take 4, 4 and 6 more runs.
        simulated_clips: in place of `data`, train small models on this many simulated clips.
        settings: changes to every recipe, as `load_recipe` takes them.

    Returns:
        The report. Of several processes, only the main one's has content.

    Raises:
        EchoKeyframeError: data is missing or cannot be used, or `output` holds other runs.
    """
    if simulated_clips:
        data = [_simulated(view, simulated_clips // len(_VIEWS) or 1, seed) for seed, view in enumerate(_VIEWS)]
    elif not data:
        raise EchoKeyframeError("Give the data, or --simulated.")
    study = Study(Path(output), {**(_SMALL if simulated_clips else {}), **(settings or {})})
    report = Report(study.folder, SIMULATED_NOTE if simulated_clips else "")

    full = study.recipe(_RECIPE, data)
    test_clips = study.test_clips(full).of_views(_VIEWS)
    views = [view for view in _VIEWS if test_clips.of_views([view])]
    if not views:
        raise EchoKeyframeError(f"No test clip has one of the paper's views: {', '.join(_VIEWS)}.")
    # A simulated clip has every beat labelled, so it serves both kinds of test.
    long_clips = test_clips if simulated_clips else None
    if multi_cycle:
        long_clips = study.test_clips(study.recipe(_RECIPE, multi_cycle), whole=True)

    changes: dict[str, Mapping[str, Any]] = {_FULL: {}}
    if "single-view" in parts:
        changes |= {_single(view): {"config.views": [view], "only_views": [view]} for view in views}
    if "ablation" in parts:
        changes |= {name: dict(zip(_SWITCHES, row, strict=True)) for row, name in _ABLATIONS.items() if name != _FULL}
    sweep = _sweep_runs(full.config) if "sweep" in parts else {}
    for key, runs in sweep.items():
        changes |= {name: {f"config.{key}": count} for count, name in runs.items() if name != _FULL}
    folders = {name: study.train(name, study.recipe(_RECIPE, data, change)) for name, change in changes.items()}
    if not PartialState().is_main_process:
        return report

    own_view = {_single(view): (view,) for view in views}
    results, long_results = {}, {}
    for name, folder in folders.items():
        results[name] = predict(folder, test_clips.of_views(own_view.get(name, _VIEWS)))
        if long_clips and (name == _FULL or name in own_view):
            long_results[name] = predict(folder, long_clips.of_views(own_view.get(name, _VIEWS)))
    report.tables.append(_table_1(results, long_results))
    report.add_picture("figure_3", frameone_figures.draw_errors({view: _of(view, results[_FULL]) for view in views}))
    if "ablation" in parts:
        errors = {row: _mae(results[name]) for row, name in _ABLATIONS.items()}
        report.tables.append(_table_2(errors))
        report.add_picture("ablation", frameone_figures.draw_ablation(errors))
    if sweep:
        swept = {key: {count: _mae(results[name]) for count, name in runs.items()} for key, runs in sweep.items()}
        report.add_picture("figure_4", frameone_figures.draw_sweep(swept))
    report.tables.append(checks_table(results))
    report.save()
    return report


def _simulated(view: str, clips: int, seed: int) -> SimulatedSource:
    held_out = max(clips // 5, 1)
    return SimulatedSource(
        seed=seed,
        clips=clips,
        validation_clips=held_out,
        test_clips=held_out,
        views={view: 1},
        size=64,
        frames=(30, 60),
        frames_per_cycle=(14, 30),
        plain=True,
    )


def _single(view: str) -> str:
    return f"single-{view}"


def _sweep_runs(config: Mapping[str, Any]) -> dict[str, dict[int, str]]:
    """For each kind of basis, the name of the run at each count. The full model is one point of both."""
    return {
        key: {count: _FULL if count == config[key] else f"{key}-{count}" for count in _BASIS_COUNTS}
        for key in ("global_bases", "local_bases")
    }


def _of(view: str, clips: Sequence[Comparison]) -> list[Comparison]:
    return [clip for clip in clips if view in (clip.view, "Avg")]


def _mae(clips: Sequence[Comparison]) -> float | None:
    return summarize(clips)["pooled_gt_mae_frames"]


def _table_1(results: Results, long_results: Results) -> Table:
    rows = [["View", "Method", "Source", "MAE", "RMSE", "R2", "FP", "FN"]]
    for view, methods in published.FRAMEONE_TABLE_1.items():
        rows += [[view, method, PUBLISHED, *map(number, figures)] for method, figures in methods.items()]
        for method, run in (("FrameONE (Single)", _single(view)), ("FrameONE", _FULL)):
            if clips := _of(view, results.get(run, ())):
                single, multi = summarize(clips), summarize(_of(view, long_results.get(run, ())))
                errors = [single[f"pooled_gt_{name}"] for name in ("mae_frames", "rmse_frames", "r2")]
                rates = [None if (rate := multi[name]) is None else 100 * rate for name in ("fp_rate", "fn_rate")]
                rows.append([view, method, THIS_RUN, *map(number, errors + rates)])
    note = (
        "MAE, RMSE and R2 pool ED and ES, in frames, and Avg pools all clips. This run's FP and FN are percentages of "
        "events, on the multi-cycle clips, matched within a tenth of the cycle. The paper gives neither unit nor limit."
    )
    return Table("Table 1: keyframe detection in four views", rows, note)


def _table_2(errors: Mapping[tuple[bool, bool, bool], float | None]) -> Table:
    rows = [["IML", "Global basis", "Local basis", f"MAE, {PUBLISHED}", f"MAE, {THIS_RUN}"]]
    for switches, figure in published.FRAMEONE_TABLE_2.items():
        rows.append([*("yes" if is_on else "no" for is_on in switches), number(figure), number(errors[switches])])
    return Table("Table 2: ablation", rows)
