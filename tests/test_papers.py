"""The papers' recipes run the papers' experiments, and `reproduce` lays out their tables."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.common import ROOT, TINY_CONFIGS
from support.training import fresh_accelerator  # noqa: F401

from echokeyframe.clip import VIEWS
from echokeyframe.data.sources import FileSource
from echokeyframe.families import read_settings
from echokeyframe.models.losses import named_labels
from echokeyframe.training import load_recipe
from echokeyframe.training.feed import Feed
from echokeyframe.training.setup import build_data, build_model

LMP_RECIPES = ["lmp-paper/recipe.yaml", "lmp-paper/fetal.yaml", "lmp-paper/transfer.yaml"]
PAPER_VIEWS = ("A4C", "A2C", "PLAX", "PSAX")
ED, ES = 6, 15
UNCHANGED = {"mirror": False, "geometry_chance": 0, "contrast": 0, "gamma": 0}


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """40 clips of 20 to 215 frames. Each frame's brightness is its number, but for a still banner along the top."""
    folder = tmp_path_factory.mktemp("clips")
    rows = ["path,ed,es,view"]
    for index in range(40):
        frames = np.arange(20 + 5 * index, dtype=np.uint8)[:, None, None].repeat(32, 1).repeat(40, 2)
        frames[:, :4] = 255
        np.save(folder / f"{index:02}.npy", frames)
        rows.insert(1, f"{index:02}.npy,{ED},{ES},{PAPER_VIEWS[index % 4]}")
    labels = tmp_path_factory.mktemp("labels") / "labels.csv"
    labels.write_text("\n".join(rows))
    return {"kind": "folder", "path": str(folder), "labels": str(labels)}


@pytest.fixture(scope="module")
def first_batch(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def draw(name, source, **changes):
        recipe = load_recipe(ROOT / "hub_configs" / name, {"data": [source], "start_from": None} | changes)
        with torch.device("meta"):
            model = build_model(recipe)
        return Feed(recipe, build_data(recipe, model, cache).train)[0]

    return draw


def frame_numbers(batch):
    return (batch["pixel_values"][:, :, 64, 64] * 255).round().int()


@pytest.mark.parametrize("name", LMP_RECIPES)
def test_lmp_takes_every_second_of_50_frames_from_anywhere_and_only_resizes_them(name, first_batch, clips):
    batch = first_batch(name, clips, augmentation=UNCHANGED)
    shown = frame_numbers(batch)
    assert batch["pixel_values"].shape == (32, 25, 128, 128)
    assert (batch["pixel_values"][:, :, :8] == 1).all()
    assert (shown.diff() == 2).all(1).sum() >= 26
    assert shown.diff().abs().max() == 2
    assert (shown.amin(1) > ES).sum() >= 10


@pytest.mark.parametrize("name", LMP_RECIPES)
def test_lmps_batches_are_the_same_with_labels_and_without(name, first_batch, clips):
    torch.testing.assert_close(first_batch(name, clips), first_batch(name, clips | {"labels": None}), rtol=0, atol=0)


def test_frameone_fills_50_frames_from_the_labelled_half_beat_and_mixes_views(first_batch, clips):
    batch = first_batch("frameone-paper/recipe.yaml", clips)
    shown, labels = frame_numbers(batch), named_labels(batch["labels"])
    assert batch["pixel_values"].shape == (32, 50, 128, 128)
    assert (batch["pixel_values"][:, :, :8] == 1).all()
    assert all(set(window) == set(range(ED, ES + 1)) for window in shown.tolist())
    torch.testing.assert_close(labels["phase"], (ES - shown) / (ES - ED))
    assert labels["mask"].all()
    assert {VIEWS[index] for index in labels["view"]} == set(PAPER_VIEWS)


@pytest.mark.parametrize(("name", "length"), [("lmp-paper", 10), ("frameone-paper", 16)])
def test_the_short_paper_size_recipes_give_whole_batches(name, length, tmp_path):
    changes = {"data.0.clips": 6, "data.0.validation_clips": 0, "imagenet_weights": None}
    recipe = load_recipe(ROOT / "hub_configs" / name / "simulated.yaml", changes)
    with torch.device("meta"):
        model = build_model(recipe)
    batch = Feed(recipe, build_data(recipe, model, tmp_path).train)[0]
    assert batch["pixel_values"].shape == (recipe.batch_size, length, 128, 128)


def test_frameone_takes_each_view_from_the_papers_own_set_and_starts_from_nothing():
    data = [FileSource(kind=kind, path=".").model_dump() for kind in ("echonet-dynamic", "echonet-pediatric", "camus")]
    recipe = load_recipe(ROOT / "hub_configs/frameone-paper/recipe.yaml", {"data": data})
    assert [source.views for source in recipe.sources] == [None, ["PSAX"], ["A2C"]]
    assert recipe.imagenet_weights is None


@pytest.mark.parametrize("paper", ["lmp", "frameone"])
def test_the_papers_models_always_answer_and_the_bundled_ones_do_not(paper):
    def settings(folder):
        return read_settings(json.loads((ROOT / "hub_configs" / folder / "config.json").read_text()))

    noise = np.random.default_rng(0).normal(size=(60, 2))
    curves = {"phase": 0.3 + noise[:, 0] / 100, "trajectory": noise, "toward_es": np.ones((60, 2))}
    as_published, bundled = settings(f"{paper}-paper"), settings(paper)
    assert {event.type for event in as_published.decode(curves, 50).keyframes} == {"ED", "ES"}
    assert len(replace(as_published, always_answer=False).decode(curves, 50).keyframes) < 2
    assert (as_published.needs_gate, bundled.needs_gate) == (False, True)


def reproduce(command, paper, output, *options):
    tiny = [f"config.{key}={value}" for key, value in TINY_CONFIGS[paper].items()]
    settings = [word for setting in (*tiny, "steps=1", "validations=1") for word in ("--set", setting)]
    status, printed = command("reproduce", paper, *options, "--output", output, *settings)
    tables = json.loads((output / "tables.json").read_text())["tables"] if status == 0 else []
    return printed, [table["rows"] for table in tables]


def test_reproduce_lmp(command, tmp_path):
    printed, (adult, fetal, checks) = reproduce(command, "lmp", tmp_path, "--simulated", 2)
    assert adult[-2][:2] + adult[-2][4:6] == ["LMP", "published", "3.0 (3.3)", "2.0 (2.2)"]
    assert adult[-1][1] == "this run"
    assert float(adult[-1][4].split()[0]) >= 0
    assert [row[2] for row in fetal[1:]] == ["published", "this run"] * 6
    assert [row[0] for row in checks[1:]] == ["Adult", "Standard", "Transfer", "Every 8th frame"]
    assert adult[-1][4] in printed
    assert "Verdict" not in printed
    assert "cannot be compared" in printed
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["figure_2.png", "figure_3.png"]


def test_reproduce_frameone(command, tmp_path):
    _, (views, ablation, checks) = reproduce(command, "frameone", tmp_path, "--simulated", 4)
    ours = {(row[0], row[1]): row[3:] for row in views if row[2] == "this run"}
    assert len(ours) == 9
    assert "-" not in ours["Avg", "FrameONE"]
    assert ablation[-1][3:] == ["2.362", ours["Avg", "FrameONE"][0]]
    assert len(checks) == 1 + 15 + 1
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["ablation.png", "figure_3.png", "figure_4.png"]

    def config(run):
        return json.loads((tmp_path / run / "config.json").read_text())

    assert (config("single-PLAX")["views"], config("single-PLAX")["card"]["validation"]["clips"]) == (["PLAX"], 1)
    assert (config("iml-local")["use_global_basis"], config("iml-local")["use_local_basis"]) == (False, True)
    assert (config("local_bases-32")["global_bases"], config("local_bases-32")["local_bases"]) == (16, 32)


def test_data_with_no_test_split_is_refused_before_training(command, clips, tmp_path):
    printed, _ = reproduce(command, "lmp", tmp_path, "--data", clips["path"])
    assert "nothing to test on" in printed
    assert not (tmp_path / "adult").exists()
