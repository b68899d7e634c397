import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import echokeyframe
from echokeyframe.metrics import Comparison, bootstrap_intervals, every_eighth_frame, match_events, summarize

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
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_unlabelled_beats_are_not_judged_and_refusals_are_counted():
    one_beat = Comparison([50], [66], [10, 50, 90], [26, 66], n_frames=120)
    assert summarize([one_beat])["f1"] == 1
    figures = summarize([one_beat, Comparison([5], [20], [], [], 60), Comparison([], [], [], [], 60, view="none")])
    assert (figures["recall"], figures["hearts_refused"], figures["no_heart_refused"]) == (0.5, 0.5, 1)
    assert figures["ed_gt_mae_ms"] is None


def test_the_baseline_looks_good_only_on_the_papers_metric():
    clips = [Comparison([start, start + 40], [start + 16], [], [], 100, complete=True) for start in range(8, 40)]
    baseline = [every_eighth_frame(clip) for clip in clips]
    figures, intervals = summarize(baseline), bootstrap_intervals(baseline)
    assert figures["ed_gt_mae_frames"] == 2
    assert figures["f1"] < 0.3
    assert intervals["ed_gt_mae_frames"][0] < 2 < intervals["ed_gt_mae_frames"][1]


def test_the_evaluate_metric_takes_pipeline_results(detect, cine, tmp_path):
    metric = echokeyframe.KeyframeMetric(cache_dir=tmp_path)
    result = detect(cine.frames, fps=29.97)
    reference = {"ed_frames": [frame + 1 for frame in result["ed_frames"]], "es_frames": result["es_frames"]}
    figures = metric.compute(predictions=[result], references=[reference])
    assert (figures["f1"], figures["ed_bias_frames"]) == (1, -1)
    assert figures["ed_matched_mae_ms"] == pytest.approx(1000 / 29.97, abs=1e-3)


def test_the_command_scores_simulated_files(command, tmp_path):
    command("simulate", tmp_path / "clips", "--count", 4, "--view", "PLAX", "--size", 128, "--plain", "--format", "dcm")
    status, printed = command("evaluate", tmp_path / "clips", "--output", tmp_path / "report.json")
    views = json.loads((tmp_path / "report.json").read_text())["views"]
    assert (status, list(views)) == (0, ["all", "PLAX"])
    assert views["all"]["figures"]["f1"] > 0.85 > views["all"]["every_8th_frame"]["f1"]
    assert all(word in printed for word in ("every 8th frame", "ed_gt_mae_ms", "PLAX (4)"))
