"""The bundled weights, on pydicom's cine and on the real clips."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from support.common import ROOT, assert_same_events, read_lines

import echokeyframe
from echokeyframe.hub import BUNDLED, locate_model
from echokeyframe.io import read_clip


@pytest.mark.parametrize("name", BUNDLED)
def test_stored_outputs_pin_the_weights(name):
    stored = json.loads((ROOT / f"tests/stored_outputs/{name}.json").read_text())
    result = echokeyframe.load(name, "cpu")(echokeyframe.example_path(), return_curves=True)
    assert_same_events(result, stored["ed_frames"], stored["es_frames"], within=0)
    assert result["curves"]["phase"] == pytest.approx(stored["phase"], abs=0.02)


@pytest.mark.parametrize("name", BUNDLED)
def test_each_checkpoint_is_small_and_matches_its_config_and_card(name):
    folder, model = Path(locate_model(name)), echokeyframe.load(name).model
    assert (folder / "model.safetensors").stat().st_size < 5_000_000
    assert json.loads((ROOT / f"hub_configs/{name}/config.json").read_text()).items() <= model.config.to_dict().items()
    assert (folder / "README.md").read_text() == str(model.card(name))


@pytest.fixture(scope="module")
def measure(real_data):
    return lambda name: runpy.run_path(str(ROOT / "scripts/measure_real_clips.py"))["measure"](real_data, name)


def test_compact_on_real_clips(measure):
    figures = measure("compact")
    overall = figures["groups"]["all"]
    assert overall["f1"] >= 0.94
    assert min(figures["groups"][group]["f1"] for group in ("apical", "plax", "psax", "fetal")) >= 0.9
    assert max(overall["ed_mae_frames"], overall["es_mae_frames"]) <= 0.6
    assert figures["no_heart"]["refused"] >= 8
    assert set(figures["hearts_refused"].values()) <= {"low"}
    assert list(figures["turned_f1"].values()) == pytest.approx([overall["f1"]] * 3, abs=0.03)
    assert all(good / count >= 0.9 for good, count in figures["edges"].values())


@pytest.mark.parametrize(("name", "group", "least"), [("frameone", "all", 0.82), ("lmp", "apical", 0.7)])
def test_the_papers_models_on_real_clips(name, group, least, real_data):
    labels, score = read_lines(real_data / "clips.jsonl"), runpy.run_path(str(real_data / "score.py"))["score"]
    results = echokeyframe.load(name)(real_data / label["path"] for label in labels)
    assert [result["n_frames"] for result in results] == [label["frames"] for label in labels]
    assert score(labels, results)["groups"][group]["f1"] >= least


def test_real_files_with_the_same_pictures_agree(real_data, detect):
    for entry in read_lines(real_data / "formats.jsonl"):
        assert len(read_clip(real_data / entry["path"]).frames) == entry["frames"]
    for first, second in (("*/*jpeg-ls-Palette*", "*/*US-PAL-8*"), ("*/*jpeg2k*", "*/*execho*")):
        assert np.array_equal(*(read_clip(next(real_data.glob(name))).frames for name in (first, second)))
    gif = detect(real_data / "clips/wikimedia_commons_a4c.gif")
    assert_same_events(detect(real_data / "formats/wikimedia_a4c_sequence.nii.gz"), gif["ed_frames"], gif["es_frames"])
