import json
import os

import pytest
import torch
import yaml
from accelerate.state import AcceleratorState
from safetensors.torch import load_file
from support.common import ROOT, TINY_CONFIGS, background, python, read_lines, two_processes, wait_until

import echokeyframe
from echokeyframe.training import load_recipe
from echokeyframe.training.setup import build_model

TRAIN = ("-m", "echokeyframe", "train")
SIMULATED = {
    "kind": "simulated",
    "size": 64,
    "views": {"A4C": 1},
    "frames": [16, 24],
    "frames_per_cycle": [8, 16],
    "plain": True,
}


@pytest.fixture(autouse=True)
def fresh_accelerator(monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture
def recipe(tmp_path):
    def write(model="compact", clips=12, validation_clips=5, **settings):
        data = [SIMULATED | {"clips": clips, "validation_clips": validation_clips}]
        defaults = {
            "config": TINY_CONFIGS[model],
            "data": data,
            "steps": 4,
            "batch_size": 3,
            "validations": 1,
            "mixed_precision": "no",
        }
        (path := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(defaults | settings))
        return path

    return write


def validations(run):
    return [entry for entry in read_lines(run / "log.jsonl") if entry["split"] == "validation"]


def final_weights(run):
    return torch.load(run / "training_state.pt")["model"]


def test_a_tiny_model_learns_to_beat_an_untrained_one(command, recipe, tmp_path):
    path = recipe(
        clips=150, validation_clips=30, steps=160, batch_size=8, optimizer="muon", learning_rate=0.005, validations=2
    )
    assert command("train", path, "--output", tmp_path / "run")[0] == 0
    untrained, *trained = validations(tmp_path / "run")
    best = max(entry["f1"] for entry in trained)
    assert best > max(untrained["f1"] + 0.4, 0.7)
    assert echokeyframe.load(tmp_path / "run").model.config.card["validation"]["f1"] == best


@pytest.mark.parametrize(("model", "optimizer"), [("compact", "muon"), ("frameone", "adamw")])
def test_a_killed_run_resumes_to_the_same_weights(model, optimizer, command, recipe, tmp_path):
    path = recipe(
        model, steps=40, save_every=3, log_every=1, accumulation=2, optimizer=optimizer, freeze_norm_after=0.7
    )
    broken, log = tmp_path / "broken", tmp_path / "broken/log.jsonl"
    with background(*TRAIN, path, "--output", broken):
        wait_until(lambda: log.exists() and len(read_lines(log)) > 8)
    assert read_lines(log)[-1]["step"] < 40
    assert "Going on from step" in command("train", path, "--output", broken, "--set", "workers=1")[1]
    command("train", path, "--output", tmp_path / "whole")
    torch.testing.assert_close(final_weights(broken), final_weights(tmp_path / "whole"), rtol=0, atol=0)
    assert validations(broken) == validations(tmp_path / "whole")


def test_two_ranks_give_the_validation_figures_of_one(command, recipe, tmp_path):
    path = recipe(config={}, start_from="compact", validation_clips=7, freeze_norm_after=0, steps=3)
    printed = python(
        *two_processes(), *TRAIN, path, "--output", tmp_path / "two", env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert "2 process(es)" in printed
    assert torch.load(tmp_path / "two/training_state.pt")["identity"]["process count"] == 2
    command("train", path, "--output", tmp_path / "one", "--set", "accumulation=2")
    assert validations(tmp_path / "one")[0]["f1"] > 0.5
    for one, two in zip(validations(tmp_path / "one"), validations(tmp_path / "two"), strict=True):
        assert two == pytest.approx(one, abs=2e-4)


def test_fine_tuning_on_a_labelled_folder(command, tmp_path):
    clips, run = tmp_path / "Jane Doe", tmp_path / "run"
    command("simulate", clips, "--count", 5, "--size", 64, "--frames", 20)
    status, _ = command(
        "train",
        "--from",
        "compact",
        "--data",
        clips,
        "--output",
        run,
        "--set",
        "steps=2",
        "--set",
        "log_with=[tensorboard]",
    )
    assert status == 0
    assert list(run.glob("echokeyframe/events.out.tfevents.*"))
    start, tuned = echokeyframe.load().model.head.weight.detach().cpu(), final_weights(run)["head.weight"]
    assert 0 < (start - tuned).abs().max() < 0.01
    published = (run / "README.md").read_text() + (run / "config.json").read_text()
    assert "cc-by-nc-sa-4.0" in published
    assert "Jane" not in published


def test_only_lmp_trains_with_no_labels(command, recipe, tmp_path):
    command("simulate", tmp_path / "clips", "--count", 5, "--size", 64, "--frames", 16, "--view", "A4C")
    (tmp_path / "clips/labels.jsonl").rename(tmp_path / "clips/notes.txt")
    status, printed = command(
        "train", recipe("lmp", mixed_precision="bf16"), "--data", tmp_path / "clips", "--output", tmp_path / "lmp"
    )
    assert status == 0
    assert "1 because it is not a DICOM" in printed
    assert load_file(tmp_path / "lmp/model.safetensors")["toward_es"].tolist() != [1, 1]
    assert (
        len(
            echokeyframe.load(tmp_path / "lmp")(echokeyframe.example_path(), return_curves=True)["curves"]["trajectory"]
        )
        == 30
    )
    AcceleratorState._reset_state(reset_partial_state=True)
    status, printed = command(
        "train", recipe("frameone"), "--data", tmp_path / "clips", "--output", tmp_path / "frameone"
    )
    assert status == 2
    assert "has no labels" in printed


@pytest.mark.parametrize(
    "setting", ["learnin_rate=1", "sampling.windw=9", "data.0.clip=3", "config.widht=3", "steps=many"]
)
def test_a_misspelt_key_is_an_error(setting, command, recipe, tmp_path):
    status, printed = command("train", recipe(), "--output", tmp_path / "run", "--set", setting)
    assert status == 2
    assert setting.partition("=")[0].rpartition(".")[2] in printed


def test_a_run_never_overwrites_another(command, recipe, detect, tmp_path):
    command("train", recipe(steps=1), "--output", tmp_path / "run")
    assert "holds a run with another steps" in command("train", recipe(steps=2), "--output", tmp_path / "run")[1]
    detect.save_pretrained(tmp_path / "saved")
    assert "already holds a model" in command("train", recipe(), "--output", tmp_path / "saved")[1]


RECIPES = sorted(path for path in ROOT.glob("hub_configs/*/*.yaml") if path.stem != "card")


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_recipe_builds_its_model(path):
    model = build_model(load_recipe(path, {"start_from": None, "imagenet_weights": None}))
    assert model.config.model_type == json.loads(path.with_name("config.json").read_text())["model_type"]
