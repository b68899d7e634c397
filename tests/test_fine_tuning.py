import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.training import fresh_accelerator, saved_state, validations  # noqa: F401

import echokeyframe
from echokeyframe.data.cache import prepare_examples
from echokeyframe.data.sources import SimulatedSource
from echokeyframe.hub import locate_model
from echokeyframe.metrics import Comparison
from echokeyframe.simulation.export import write_cines
from echokeyframe.training import Recipe
from echokeyframe.training.conventions import Shift, measure_shift, shifted, with_both_kinds
from echokeyframe.training.feed import Feed
from echokeyframe.training.loop import Loop
from echokeyframe.training.verdict import Trial, judge

QUICK = (
    "steps=2",
    "batch_size=2",
    "validations=1",
    "rehearsal={clips: 4, validation_clips: 2, size: 64, frames: [8, 12]}",
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "Jane Doe"
    write_cines(folder, 6, 0, "npy", view="A4C", size=96, n_frames=24, frames_per_cycle=12, plain=True)
    return folder


@pytest.fixture
def fine_tune(command, clips, tmp_path):
    def run(*settings, data=clips):
        options = [word for setting in (*QUICK, *settings) for word in ("--set", setting)]
        status, printed = command("train", "--from", "compact", "--data", data, "--output", tmp_path / "run", *options)
        assert status == 0, printed
        return printed

    return run


@pytest.fixture(scope="module")
def examples(detect, tmp_path_factory):
    source = SimulatedSource(
        clips=12, validation_clips=0, views={"A4C": 1}, frames=(48, 48), frames_per_cycle=(18, 22), plain=True
    )
    folder = tmp_path_factory.mktemp("cache")
    return prepare_examples(source.rows(folder).to_dataset(), detect.model.config.preprocessing, folder).examples


def test_few_patients_all_train_and_each_is_judged_by_a_model_that_left_it_out(fine_tune, tmp_path, monkeypatch):
    def recording(loop, run=Loop.run):
        trained_on.append(set(loop.task.train.patients))
        return run(loop)

    trained_on = []
    monkeypatch.setattr(Loop, "run", recording)
    printed = fine_tune("log_with=[tensorboard]")
    everyone, *folds = trained_on
    assert (len(everyone), len(folds)) == (6, 3)
    assert sorted(patient for fold in folds for patient in everyone - fold) == sorted(everyone)

    run = tmp_path / "run"
    verdict = json.loads((run / "verdict.json").read_text())
    assert (verdict["outcome"], verdict["own_clips"]["patients"]) == ("no clear change", 6)
    assert verdict["text"] in printed
    assert verdict["text"] in (run / "README.md").read_text()
    assert "Jane" not in (run / "README.md").read_text() + (run / "config.json").read_text()
    assert list(run.glob("echokeyframe/events.out.tfevents.*"))
    assert verdict["text"] in fine_tune()
    assert len(trained_on) == 5


def test_a_run_that_does_harm_is_undone_and_its_card_says_so(fine_tune, tmp_path):
    printed = fine_tune("learning_rate=0.05", "folds=2")
    assert "Verdict: worse." in printed
    start, kept = (load_file(f"{folder}/model.safetensors") for folder in (locate_model("compact"), tmp_path / "run"))
    torch.testing.assert_close(kept, start, rtol=0, atol=0, check_dtype=False)
    card = (tmp_path / "run/README.md").read_text()
    assert "This run changed nothing" in card
    assert "own clips" not in card


def test_with_no_validation_the_tuned_weights_are_kept_unjudged(fine_tune, detect, tmp_path):
    assert "Verdict: not judged." in fine_tune("validation_share=0")
    start, tuned = detect.model, echokeyframe.load(tmp_path / "run", "cpu").model
    assert 0 < (start.head.weight - tuned.head.weight).abs().max() < 0.01
    torch.testing.assert_close(dict(tuned.named_buffers()), dict(start.named_buffers()), rtol=0, atol=0)
    assert (tmp_path / "run/model.onnx").exists()
    assert "own clips" in (tmp_path / "run/README.md").read_text()


def test_rehearsal_takes_its_share_of_the_batches(examples):
    recipe = Recipe(batch_size=2, rehearsal={"share": 0.25}, epochs=3)
    feed = Feed(recipe, examples, rehearsal=examples.without_labels())
    assert [bool(feed[number]["labels"][..., 0].any()) for number in range(8)] == [True, True, True, False] * 2
    assert feed.steps == 24


def test_a_labs_convention_is_measured(detect, examples):
    usual, late = (measure_shift(detect.model, shifted(examples, Shift(es=by))) for by in (0, 0.12))
    assert late.es - usual.es == pytest.approx(0.12, abs=0.04)
    assert late.ed == usual.ed


def test_ed_only_labels_gain_the_models_own_es(detect, examples):
    def r_waves(member):
        ed = member.labelling.ed
        return replace(member.labelling, ed=ed[(ed >= 0) & (ed < 48)].round(), es=np.empty(0), complete=False)

    completed = with_both_kinds(detect.model, examples.relabelled(map(r_waves, examples.members)))
    errors = []
    for member, truth in zip(completed.members, examples.members, strict=True):
        assert (member.labelling.ed == r_waves(truth).ed).all()
        errors += [np.abs(truth.labelling.es - es).min() for es in member.labelling.es]
    assert len(errors) >= len(examples)
    assert np.median(errors) < 1.5


def test_a_gap_that_may_hide_an_r_wave_stays_unlabelled(detect, examples, monkeypatch):
    found = Comparison([], [], [], predicted_es=[1, 3, 8, 17, 19, 27, 43], n_frames=48)
    monkeypatch.setattr("echokeyframe.training.conventions.compare", lambda model, example: found)
    one = examples.spread(1)
    r_waves = replace(one[0].labelling, ed=np.array([5.0, 14, 23, 41]), es=np.empty(0), complete=False)
    assert with_both_kinds(detect.model, one.relabelled([r_waves]))[0].labelling.es.tolist() == [3, 8, 43]


def trial(errors_before, errors_after, patients=None):
    def clip(error):
        return Comparison([10, 50], [26, 66], [10 + error, 50 + error], [26, 66], n_frames=80, complete=True)

    patients = patients or list(map(str, range(len(errors_before))))
    return Trial(list(map(clip, errors_before)), list(map(clip, errors_after)), patients)


@pytest.mark.parametrize(
    ("own", "other_hearts", "outcome", "keeps_tuned"),
    [
        (trial([3, 4] * 4, [0, 2] * 4), Trial(), "better", True),
        (trial([0, 2] * 4, [3, 4] * 4), Trial(), "worse", False),
        (trial([0, 3] * 4, [2, 0] * 4), Trial(), "no clear change", True),
        (trial([1] * 8, [1] * 8), Trial(), "no clear change", False),
        (trial([3, 4] * 4, [0, 2] * 4, patients=["one", "two"] * 4), Trial(), "no clear change", True),
        (trial([0, 3] * 4, [2, 0] * 4), trial([0] * 9, [9] * 9), "worse", False),
        (Trial(), Trial(), "not judged", True),
    ],
)
def test_verdicts(own, other_hearts, outcome, keeps_tuned):
    verdict = judge(own, other_hearts, "held out")
    assert (verdict.outcome, verdict.keeps_tuned) == (outcome, keeps_tuned)
    assert ("changed nothing" in verdict.text) == (not keeps_tuned)
