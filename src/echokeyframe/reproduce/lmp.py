"""LMP's tables 1 and 2, and its figures 2 and 3."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from accelerate import PartialState

from echokeyframe.data.sources import DataSource, SimulatedSource
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.metrics import Comparison, Figures, summarize, with_mean_cycle
from echokeyframe.reproduce import published
from echokeyframe.reproduce.lmp_figures import draw_detection, draw_motion_axes, trace_example
from echokeyframe.reproduce.report import PUBLISHED, SIMULATED_NOTE, THIS_RUN, Report, Table, checks_table, number
from echokeyframe.reproduce.study import Study, predict

_METRICS = {"GT-centric": "gt", "Prediction-centric": "prediction", "Matched-pair": "matched"}
_ERROR_COLUMNS = ["ED (frames)", "ES (frames)", "ED (ms)", "ES (ms)"]
_SMALL = {
    "config.image_size": 32,
    "config.latent_size": 32,
    "config.encoder_widths": [8, 16, 32, 48],
    "config.decoder_widths": [32, 16, 8, 8],
    "steps": 200,
    "batch_size": 4,
    "validations": 2,
}


def reproduce_lmp(
    output: str | os.PathLike,
    adult: Sequence[DataSource] = (),
    fetal: Sequence[DataSource] = (),
    fetal_test: Sequence[DataSource] = (),
    simulated_clips: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Report:
    """Train and test as the LMP paper does. Calling it again goes on from where it stopped.

    Args:
        output: the folder for the runs, the tables and the figures.
        adult: A4C clips with a labelled test split. The paper's are EchoNet-Dynamic.
        fetal: clips for table 2, cropped to the heart and turned apex up. They need no labels.
        fetal_test: other patients' fetal clips, with every beat labelled.
        simulated_clips: in place of all three, train small models on this many simulated clips each.
        settings: changes to every recipe, as `load_recipe` takes them.

    Returns:
        The report. Of several processes, only the main one's has content.

    Raises:
        EchoKeyframeError: data is missing or cannot be used, or `output` holds other runs.
    """
    if simulated_clips:
        adult, fetal = [_simulated("A4C", simulated_clips)], [_simulated("fetal", simulated_clips)]
    elif not adult or bool(fetal) != bool(fetal_test):
        raise EchoKeyframeError("Give the adult data, or --simulated. Table 2 needs both --fetal and --fetal-test.")
    study = Study(Path(output), {**(_SMALL if simulated_clips else {}), **(settings or {})})
    report = Report(study.folder, SIMULATED_NOTE if simulated_clips else "")

    adult_recipe = study.recipe("lmp-paper/recipe.yaml", adult)
    adult_clips = study.test_clips(adult_recipe)
    if fetal:
        fetal_clips = study.test_clips(study.recipe("lmp-paper/fetal.yaml", fetal_test or fetal), bool(fetal_test))
    runs = {"Adult": (study.train("adult", adult_recipe), adult_clips)}
    if fetal:
        transfer = study.recipe("lmp-paper/transfer.yaml", fetal, {"start_from": str(study.folder / "adult")})
        runs["Standard"] = study.train("fetal", study.recipe("lmp-paper/fetal.yaml", fetal)), fetal_clips
        runs["Transfer"] = study.train("transfer", transfer), fetal_clips
    if not PartialState().is_main_process:
        return report

    results = {name: predict(run, clips) for name, (run, clips) in runs.items()}
    report.tables = [_table_1(results["Adult"]), *([_table_2(results)] if fetal else []), checks_table(results)]
    traces = {"Adult": trace_example(*runs["Adult"], results["Adult"])}
    if fetal:
        traces = {"Fetal": trace_example(*runs["Transfer"], results["Transfer"])} | traces
    report.add_picture("figure_2", draw_motion_axes(traces["Adult"]))
    report.add_picture("figure_3", draw_detection(traces))
    report.save()
    return report


def _simulated(view: str, clips: int) -> SimulatedSource:
    held_out = max(clips // 5, 2)
    return SimulatedSource(
        clips=clips,
        validation_clips=held_out,
        test_clips=held_out,
        views={view: 1},
        size=64,
        frames=(50, 70),
        frames_per_cycle=(16, 30),
        plain=True,
    )


def _table_1(clips: Sequence[Comparison]) -> Table:
    rows = [["Method", "Source", "Supervision", "Annotation", *_ERROR_COLUMNS]]
    rows += [[method, PUBLISHED, *cells] for method, *cells in published.LMP_TABLE_1]
    rows.append(["LMP", THIS_RUN, "No", "None", *_errors(summarize(clips), "gt")])
    note = f"Mean (SD) distance from a label to the nearest prediction, on {len(clips)} clips. The paper has 1276."
    return Table("Table 1: cardiac phase detection in adults", rows, note)


def _table_2(results: Mapping[str, Sequence[Comparison]]) -> Table:
    rows = [["Training", "Metric", "Source", "ED count", "ES count", *_ERROR_COLUMNS]]
    for (training, metric), cells in published.LMP_TABLE_2.items():
        figures, key = summarize(with_mean_cycle(results[training])), _METRICS[metric]
        counts = [number(figures[f"{kind}_{key}_count"], 0) for kind in ("ed", "es")]
        rows.append([training, metric, PUBLISHED, *cells])
        rows.append([training, metric, THIS_RUN, *counts, *_errors(figures, key)])
    note = "Pairs match within half of the test set's mean cycle. The paper's 44 test clips are private."
    return Table("Table 2: cardiac phase detection in fetuses", rows, note)


def _errors(figures: Figures, metric: str) -> list[str]:
    cells = []
    for unit, decimals in (("frames", 2), ("ms", 1)):
        for kind in ("ed", "es"):
            mean, spread = (number(figures[f"{kind}_{metric}_{name}_{unit}"], decimals) for name in ("mae", "sd"))
            cells.append(f"{mean} ({spread})")
    return cells
