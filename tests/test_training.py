import json
import math
import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from accelerate import Accelerator
from filelock import FileLock
from safetensors.torch import load_file
from support.common import ROOT, free_port, read_lines
from support.training import forget_accelerator, fresh_accelerator, saved_state, validations, write_recipe  # noqa: F401

import echokeyframe
from echokeyframe import CompactModel
from echokeyframe.metrics import Comparison
from echokeyframe.training import Recipe, load_recipe
from echokeyframe.training.loop import Loop
from echokeyframe.training.optimizer import build_optimizer, build_schedule
from echokeyframe.training.setup import build_model
from echokeyframe.training.validation import clip_score, is_as_good

RECIPES = sorted(path for path in ROOT.glob("hub_configs/*/*.yaml") if path.stem != "card")


@pytest.fixture
def recipe(tmp_path):
    return partial(write_recipe, tmp_path)


@pytest.fixture
def stop_at(monkeypatch):
    """Makes the next run stop before a step, as Ctrl-C would."""

    def arrange(step):
        take_step = Loop._take_step

        def stopping(loop, batches):
            if loop.progress.step == step:
                monkeypatch.setattr(Loop, "_take_step", take_step)
                raise KeyboardInterrupt
            take_step(loop, batches)

        monkeypatch.setattr(Loop, "_take_step", stopping)

    return arrange


def test_a_tiny_model_learns_to_beat_an_untrained_one(command, recipe, tmp_path):
    path = recipe(clips=120, validation_clips=20, steps=160, batch_size=8, optimizer="muon", learning_rate=0.005)
    assert command("train", path, "--output", tmp_path / "run")[0] == 0
    untrained, trained = validations(tmp_path / "run")
    assert trained["f1"] > max(untrained["f1"] + 0.3, 0.6)
    assert echokeyframe.load(tmp_path / "run").model.config.card["validation"]["f1"] == trained["f1"]


@pytest.mark.parametrize(("model", "optimizer"), [("compact", "muon"), ("frameone", "adamw")])
def test_a_stopped_run_resumes_to_the_same_weights(model, optimizer, command, recipe, stop_at, tmp_path):
    path = recipe(model, steps=10, save_every=3, accumulation=2, optimizer=optimizer, freeze_norm_after=0.7)
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    stop_at(5)
    assert command("train", path, "--output", broken)[0] == 130
    assert "going on from step 3" in command("train", path, "--output", broken, "--set", "workers=1")[1]
    command("train", path, "--output", whole)
    torch.testing.assert_close(saved_state(broken)[1], saved_state(whole)[1], rtol=0, atol=0)
    assert validations(broken) == validations(whole)


def test_the_mean_of_the_late_weights_is_saved_and_survives_a_stop(command, recipe, stop_at, tmp_path):
    run = partial(command, "train", recipe(average_after=0.5, save_every=1), "--output", tmp_path / "run")
    stop_at(3)
    assert run()[0] == 130
    _, third = saved_state(tmp_path / "run")
    assert run()[0] == 0
    _, fourth = saved_state(tmp_path / "run")
    assert not torch.equal(third["head.weight"], fourth["head.weight"])
    for name, weight in load_file(tmp_path / "run/model.safetensors").items():
        if weight.is_floating_point():
            torch.testing.assert_close(weight, (third[name] + fourth[name]) / 2)


def test_two_machines_with_no_shared_disk_resume_and_match_one_process(command, recipe, tmp_path):
    path = recipe(validation_clips=7, freeze_norm_after=0, steps=4, save_every=2, batch_size=4)
    command("train", path, "--output", tmp_path / "one", "--set", "accumulation=2")

    # Each is the only process of its machine, and has its own working folder. The first run stops after two steps.
    script = """
import sys
from echokeyframe.training import load_recipe, train
from echokeyframe.training.loop import Loop

def stopping(loop, batches, take_step=Loop._take_step):
    if loop.progress.step == 2:
        Loop._take_step = take_step
        raise KeyboardInterrupt
    take_step(loop, batches)

Loop._take_step = stopping
try:
    train(load_recipe(sys.argv[1]), "run")
except KeyboardInterrupt:
    train(load_recipe(sys.argv[1]), "run")
"""
    shared = {"WORLD_SIZE": "2", "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    machines = []
    for rank in "01":
        (tmp_path / rank).mkdir()
        environment = os.environ | shared | {"RANK": rank, "GLOO_SOCKET_IFNAME": "lo"}
        machines.append(subprocess.Popen([sys.executable, "-c", script, path], cwd=tmp_path / rank, env=environment))
    try:
        assert [machine.wait(300) for machine in machines] == [0, 0]
    finally:
        for machine in machines:
            machine.kill()
    progress, weights = saved_state(tmp_path / "0/run")
    assert progress["identity"]["number of processes"] == 2
    assert [file.name for file in (tmp_path / "1/run").iterdir()] == ["cache"]
    torch.testing.assert_close(weights, saved_state(tmp_path / "one")[1], rtol=0, atol=1e-4)
    for one, two in zip(validations(tmp_path / "one"), validations(tmp_path / "0/run"), strict=True):
        assert two == pytest.approx(one, abs=2e-3)


@pytest.mark.parametrize("has_scaler", [True, False])
def test_one_step_that_overflows_is_skipped_under_the_fp16_scaler(has_scaler, command, recipe, tmp_path, monkeypatch):
    def with_scaler(**options):
        """Accelerate gives a scaler only on a GPU."""
        accelerator = Accelerator(**options)
        accelerator.scaler = torch.amp.GradScaler("cpu") if has_scaler else None
        return accelerator

    def overflowing(model, pixel_values, labels, forward=CompactModel.forward_windows):
        steps.append(model.training)
        return forward(model, pixel_values * (math.inf if model.training and sum(steps) == 2 else 1), labels)

    steps = []
    monkeypatch.setattr("echokeyframe.training.run.Accelerator", with_scaler)
    monkeypatch.setattr(CompactModel, "forward_windows", overflowing)
    status, printed = command("train", recipe(), "--output", tmp_path / "run")
    if has_scaler:
        assert status == 0
        assert all(weight.isfinite().all() for weight in load_file(tmp_path / "run/model.safetensors").values())
        assert all(math.isfinite(entry["loss"]) for entry in read_lines(tmp_path / "run/log.jsonl"))
    else:
        assert (status, "not finite at step 1" in printed) == (2, True)


def test_only_lmp_trains_with_no_labels(command, recipe, tmp_path):
    command("simulate", tmp_path / "clips", "--count", 5, "--size", 64, "--frames", 16, "--view", "A4C")
    (tmp_path / "clips/labels.jsonl").unlink()
    data = ("--data", tmp_path / "clips")
    assert command("train", recipe("lmp", mixed_precision="bf16"), *data, "--output", tmp_path / "lmp")[0] == 0
    assert load_file(tmp_path / "lmp/model.safetensors")["toward_es"].tolist() != [1, 1]
    forget_accelerator()
    status, printed = command("train", recipe("frameone"), *data, "--output", tmp_path / "frameone")
    assert (status, "has no labels" in printed) == (2, True)


@pytest.mark.parametrize(
    "setting", ["learnin_rate=1", "sampling.windw=9", "data.0.clip=3", "config.widht=3", "steps=many", "folds=1"]
)
def test_a_misspelt_key_is_an_error(setting, command, recipe, tmp_path):
    status, printed = command("train", recipe(), "--output", tmp_path / "run", "--set", setting)
    assert status == 2
    assert setting.partition("=")[0].rpartition(".")[2] in printed


def test_steps_given_later_replace_a_recipes_epochs():
    path = ROOT / "hub_configs/lmp-paper/fetal.yaml"
    assert load_recipe(path).epochs == 500
    assert (load_recipe(path, {"steps": 200}).epochs, load_recipe(path, {"steps": 200}).steps) == (None, 200)


class TestARunsFolder:
    @pytest.fixture
    def train(self, command, recipe, tmp_path):
        command("simulate", tmp_path / "clips", "--count", 3, "--size", 64, "--frames", 16, "--view", "A4C")
        run = partial(command, "train", recipe(steps=1), "--data", tmp_path / "clips", "--output", tmp_path / "run")
        assert run()[0] == 0
        return run

    def test_a_finished_run_stays_as_it_is(self, train, tmp_path):
        before = (tmp_path / "run/model.safetensors").stat().st_mtime_ns
        assert train()[0] == 0
        assert (tmp_path / "run/model.safetensors").stat().st_mtime_ns == before

    def test_other_settings_are_refused(self, train):
        assert "differs from this one in its steps" in train("--set", "steps=2")[1]

    def test_a_changed_label_is_refused(self, train, tmp_path):
        first, *rest = read_lines(labels := tmp_path / "clips/labels.jsonl")
        labels.write_text("\n".join(map(json.dumps, [first | {"ed_frames": [16], "es_frames": [7]}, *rest])))
        status, printed = train()
        assert (status, "in its clips or labels" in printed) == (2, True)
        assert "may count from 1" in printed

    @pytest.mark.parametrize("damage", [lambda data: data[:9000], lambda data: data[:9000] + bytes(999) + data[9999:]])
    def test_a_damaged_state_is_named_with_the_cure(self, damage, train, tmp_path):
        state = tmp_path / "run/training_state.zip"
        state.write_bytes(damage(state.read_bytes()))
        status, printed = train()
        assert (status, f"{state} is damaged" in printed, "to start again" in printed) == (2, True, True)

    def test_a_second_run_is_kept_out_while_the_first_trains(self, train, tmp_path):
        with FileLock(tmp_path / "run/.training.lock"):
            assert "another run is training in it" in train()[1]
        assert train()[0] == 0

    def test_a_model_from_elsewhere_is_never_overwritten(self, train, tmp_path):
        (tmp_path / "run/training_state.zip").unlink()
        assert "already holds a model" in train()[1]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("constant", [0, 0.5, 1, 1, 1, 1]),
        ("linear", [0, 0.5, 1, 0.75, 0.5, 0.25]),
        ("cosine", [0, 0.5, 1, 0.854, 0.5, 0.146]),
    ],
)
def test_schedules_warm_up_and_then_fall(schedule, expected):
    recipe = Recipe(schedule=schedule, learning_rate=1, warmup_share=1 / 3)
    optimizer = build_optimizer(torch.nn.Linear(1, 1), recipe)
    scheduler, rates = build_schedule(optimizer, recipe, steps=6), []
    for _ in range(6):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert rates == pytest.approx(expected, abs=1e-3)


def test_the_score_counts_timing_and_refusals_beside_f1():
    def score(ed, es, view="A4C"):
        labels = ([10, 50], [26, 66]) if view != "none" else ([], [])
        return clip_score(Comparison(*labels, ed, es, n_frames=80, complete=True, view=view))

    assert score([10, 50], [26, 66]) == score([], [], "none") == 1
    assert score([12, 52], [28, 68]) == pytest.approx(0.9)
    assert score([], []) == score([10], [26], "none") == 0


def test_an_earlier_checkpoint_is_kept_only_for_a_lead_beyond_noise():
    top = [1.0, 0.8] * 50
    assert is_as_good([0.8, 0.994] * 50, top)
    assert not is_as_good([0.97, 0.8] * 50, top)


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_recipe_builds_its_model(path):
    with torch.device("meta"):
        model = build_model(load_recipe(path, {"start_from": None, "imagenet_weights": None}))
    assert model.config.model_type == json.loads(path.with_name("config.json").read_text())["model_type"]
