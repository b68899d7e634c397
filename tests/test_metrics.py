import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tables import frames, put

import echokeyframe
from echokeyframe.metrics import (
    Comparison,
    bootstrap_intervals,
    every_eighth_frame,
    match_events,
    summarize,
    with_mean_cycle,
)

events = st.lists(st.integers(0, 100), unique=True, max_size=12)


@given(events, events, st.integers(0, 10))
def test_matching_is_one_to_one_and_leaves_no_close_pair(truth, predicted, tolerance):
    pairs = match_events(truth, predicted, tolerance)
    labels, predictions = {i for i, _ in pairs}, {j for _, j in pairs}
    assert len(labels) == len(predictions) == len(pairs)
    assert all(abs(truth[i] - predicted[j]) <= tolerance for i, j in pairs)
    assert all(
        abs(t - p) > tolerance
        for i, t in enumerate(truth)
        for j, p in enumerate(predicted)
        if i not in labels and j not in predictions
    )


def test_a_worked_case():
    # The cycle is 40 frames, so the tolerance is 4. ED 90 is missed, and ED 30 and 80 are extra.
    clip = Comparison([10, 50, 90], [25, 65], [11, 30, 48, 80], [25, 68], n_frames=100, fps=50, complete=True)
    figures = summarize([clip])
    expected = {
        "precision": 4 / 6,
        "recall": 4 / 5,
        "f1": 8 / 11,
        "fp_rate": 2 / 6,
        "fn_rate": 1 / 5,
        "ed_gt_mae_frames": 13 / 3,
        "ed_gt_rmse_frames": (105 / 3) ** 0.5,
        "ed_gt_r2": 1 - 105 / 3200,
        "ed_prediction_mae_frames": 33 / 4,
        "ed_matched_mae_frames": 13 / 3,
        "ed_bias_frames": -11 / 3,
        "es_matched_mae_ms": 30,
        "es_p95_frames": 2.85,
        "hearts_refused": 0,
        "ed_gt_count": 3,
        "ed_prediction_count": 4,
        "ed_gt_sd_frames": np.std([1, 2, 10], ddof=1),
        "ed_sd_ms": 20 * np.std([1, -2, -10], ddof=1),
        "es_loa_high_frames": 1.5 + 1.96 * np.std([0, 3], ddof=1),
        "pooled_gt_mae_frames": 16 / 5,
        "pooled_gt_rmse_frames": (114 / 5) ** 0.5,
        "pooled_gt_r2": 1 - 114 / (5 * np.var([10, 50, 90, 25, 65])),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_unlabelled_beats_are_not_judged_and_refusals_are_counted():
    one_beat = Comparison([50], [66], [10, 50, 90], [26, 66], n_frames=120)
    assert summarize([one_beat])["f1"] == 1
    figures = summarize([one_beat, Comparison([5], [20], [], [], 60), Comparison([], [], [], [], 60, view="none")])
    assert (figures["recall"], figures["hearts_refused"], figures["no_heart_refused"]) == (0.5, 0.5, 1)
    assert figures["ed_gt_mae_ms"] is None


def test_labels_of_ed_alone_do_not_judge_es():
    figures = summarize([Comparison([10, 50], [], [10, 50], [25, 65], n_frames=100)])
    assert (figures["f1"], figures["es_gt_count"], figures["es_bias_frames"]) == (1, 0, None)


def test_pairs_can_be_matched_by_the_sets_mean_cycle():
    clips = [Comparison([10, 30], [], [10, 42], [], 100), Comparison([10, 70], [], [35, 70], [], 100)]
    assert summarize(clips)["ed_bias_frames"] == pytest.approx(25 / 3, abs=1e-3)
    assert summarize(with_mean_cycle(clips))["ed_bias_frames"] == 4


def test_an_interval_is_that_of_the_figures_of_resampled_clips():
    rng = np.random.default_rng(1)
    clips = [Comparison([20, 60], [35], rng.integers([14, 54], [27, 67]).tolist(), [36], 99, 50) for _ in range(7)]
    draws = np.random.default_rng(0).multinomial(7, [1 / 7] * 7, 20)
    samples = [summarize([clip for clip, n in zip(clips, draw, strict=True) for _ in range(n)]) for draw in draws]
    intervals = bootstrap_intervals(clips, 20)
    for name in ("f1", "ed_p95_ms", "ed_loa_low_frames", "pooled_gt_r2"):
        assert intervals[name] == pytest.approx(np.percentile([each[name] for each in samples], [2.5, 97.5]), abs=1e-3)


def test_the_baseline_looks_good_only_on_the_papers_metric():
    clips = [Comparison([start, start + 40], [start + 16], [], [], 100, complete=True) for start in range(8, 40)]
    baseline = [every_eighth_frame(clip) for clip in clips]
    figures, intervals = summarize(baseline), bootstrap_intervals(baseline)
    assert figures["ed_gt_mae_frames"] == 2
    assert figures["f1"] < 0.3
    assert intervals["ed_gt_mae_frames"][0] < 2 < intervals["ed_gt_mae_frames"][1]


def test_the_evaluate_metric_takes_pipeline_results(detect, tmp_path):
    metric = echokeyframe.KeyframeMetric(cache_dir=tmp_path)
    result = detect(echokeyframe.example_path(), fps=29.97)
    reference = {"ed_frames": [frame + 1 for frame in result["ed_frames"]], "es_frames": result["es_frames"]}
    figures = metric.compute(predictions=[result], references=[reference])
    assert (figures["f1"], figures["ed_bias_frames"]) == (1, -1)
    assert figures["ed_matched_mae_ms"] == pytest.approx(1000 / 29.97, abs=1e-3)


def test_the_command_scores_simulated_files(command, tmp_path):
    command("simulate", tmp_path / "clips", "--count", 4, "--view", "PLAX", "--size", 128, "--plain", "--format", "dcm")
    status, printed = command("evaluate", tmp_path / "clips", "--output", tmp_path / "report.json")
    views = json.loads((tmp_path / "report.json").read_text())["views"]
    assert (status, list(views)) == (0, ["all", "PLAX"])
    assert views["all"]["figures"]["f1"] > 0.6 > views["all"]["every_8th_frame"]["f1"]
    assert all(words in printed for words in ("every 8th frame", "limits of agreement", "PLAX (4)"))
    assert (max(map(len, printed.splitlines())) <= 80, printed.count("\n") < 24) == (True, True)


def test_evaluate_takes_a_table_from_another_folder_and_its_decisions(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(echokeyframe.example_path(), put("clips/IM0001"))
    command("detect", "clips", "--output", "out/r.csv")
    assert echokeyframe.evaluate_model("out/r.csv")["views"]["all"]["figures"]["f1"] == 1

    table = echokeyframe.open_table("out/r.csv")
    (entry,) = table.entries
    ed, es = frames(entry.result)
    table.decide(entry, "Ann", "corrected", [frame + 2 for frame in ed], es)
    monkeypatch.chdir("clips")
    evaluated, compared = (
        echokeyframe.evaluate_model("../out/r.csv"),
        echokeyframe.compare_tables("../out/r.csv", "Ann"),
    )
    assert evaluated["views"]["all"]["figures"]["ed_bias_frames"] == -2
    assert evaluated.keys() == compared.keys()
    assert evaluated["views"]["all"]["figures"] == pytest.approx(compared["views"]["all"]["figures"], abs=0.01)


def test_a_label_one_past_the_end_gives_a_hint(command, tmp_path):
    labels = put(tmp_path / "labels.csv", f"path,ed,es\n{echokeyframe.example_path()},30,5\n")
    status, printed = command("evaluate", labels, "--all-figures")
    assert (status, "count from 1" in " ".join(printed.split()), "ed_gt_mae_ms" in printed) == (0, True, True)
