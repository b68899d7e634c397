"""The bundled weights, on pydicom's cine and on the real clips."""

import json
import math
import runpy
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support.common import ROOT, assert_same_events, read_lines

import echokeyframe
from echokeyframe.hub import BUNDLED, locate_model
from echokeyframe.io import read_clip
from echokeyframe.metrics import match_events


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
def script():
    return runpy.run_path(str(ROOT / "scripts/measure_real_clips.py"))


@pytest.fixture(scope="module")
def ordinary_clips(real_data):
    return [(label, read_clip(real_data / label["path"])) for label in read_lines(real_data / "clips.jsonl")]


def f1_on(real_data, labels, results):
    return runpy.run_path(str(real_data / "score.py"))["score"](labels, results)["groups"]["all"]["f1"]


def test_compact_on_real_clips(script, real_data):
    """The limits leave room for one or two clips to fall the other way on another processor."""
    figures = script["figures"](real_data, script["judge"](real_data, "compact"))
    assert figures["f1_clips"] >= 0.96
    assert figures["f1_hard"] >= 0.905
    assert figures["no_heart_with_beats"] <= 2
    assert figures["wrong_and_not_flagged"] <= 2
    assert figures["hearts_right_but_flagged"] <= 0.17 * figures["hearts"]
    assert figures["no_heart_right_but_flagged"] <= 0.17 * figures["no_heart"]
    assert max(abs(figures["ed_bias_frames"]), abs(figures["es_bias_frames"])) <= 0.3
    assert figures["view_right"] >= 0.7 * figures["hearts"]


@pytest.mark.parametrize("turns", [1, 2])
def test_a_turned_picture_scores_as_well(turns, ordinary_clips, real_data, detect):
    def turned(clip):
        frames = np.ascontiguousarray(np.rot90(clip.frames, turns, (1, 2)))
        return replace(clip, frames=frames, source_size=frames.shape[:0:-1], region=None)

    labels, clips = zip(*ordinary_clips, strict=True)
    assert f1_on(real_data, labels, detect(list(map(turned, clips)))) >= 0.93


def test_a_beat_that_is_cut_from_ed_to_ed_keeps_both(ordinary_clips, detect):
    both_found = []
    for label, clip in ordinary_clips:
        for first, last in pairwise(label.get("ed", [])):
            if label["confidence"] != "low" and last - first < 1.5 * label["cycle"]:
                found = detect(clip.frames[first : last + 1])["ed_frames"]
                both_found.append(len(match_events([0, last - first], found, math.ceil(label["cycle"] / 10))) == 2)
    assert np.mean(both_found) >= 0.8


@pytest.mark.parametrize(("name", "least"), [("frameone", 0.9), ("lmp", 0.83)])
def test_the_papers_models_on_real_clips(name, least, ordinary_clips, real_data):
    labels, clips = zip(*ordinary_clips, strict=True)
    results = echokeyframe.load(name)(list(clips))
    assert [result["n_frames"] for result in results] == [label["frames"] for label in labels]
    assert f1_on(real_data, labels, results) >= least


def test_real_files_with_the_same_pictures_agree(real_data, detect):
    for entry in read_lines(real_data / "formats.jsonl"):
        assert len(read_clip(real_data / entry["path"]).frames) == entry["frames"]
    for first, second in (("*/*jpeg-ls-Palette*", "*/*US-PAL-8*"), ("*/*jpeg2k*", "*/*execho*")):
        assert np.array_equal(*(read_clip(next(real_data.glob(name))).frames for name in (first, second)))
    gif = detect(real_data / "clips/wikimedia_commons_a4c.gif")
    assert_same_events(detect(real_data / "formats/wikimedia_a4c_sequence.nii.gz"), gif["ed_frames"], gif["es_frames"])
