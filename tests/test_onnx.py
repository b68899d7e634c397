"""Graphs: that they give torch's events, and that a stale one is never used."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.common import ROOT, TINY_CONFIGS, python, read_lines
from transformers import AutoConfig, AutoModel, AutoProcessor

import echokeyframe
from echokeyframe import example_path, model_path, open_detector
from echokeyframe.detector import find_checkpoint, needs_torch
from echokeyframe.hub import BUNDLED
from echokeyframe.io import read_clip
from echokeyframe.runtime import OnnxNetwork


def phase(result):
    return result["curves"]["phase"]


def assert_gives_torchs_curves(folder, uses_graph):
    detector = open_detector(folder, "cpu")
    assert isinstance(detector.network, OnnxNetwork) == uses_graph
    assert needs_torch(find_checkpoint(folder), "cpu") != uses_graph
    expected = echokeyframe.load(folder, "cpu")(example_path(), return_curves=True)
    assert phase(detector(example_path(), return_curves=True)) == pytest.approx(phase(expected), abs=2e-3)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model_path("frameone"), tmp_path / "model")


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_graph_runs_by_itself_and_holds_no_weights(name):
    graph, model = f"{model_path(name)}/model.onnx", echokeyframe.load(name, "cpu").model
    session = onnxruntime.InferenceSession(graph)
    windows = np.random.default_rng(0).integers(0, 256, (2, 7, *[model.config.image_size] * 2), np.uint8)
    expected = model.predict(windows)
    assert [output.name for output in session.get_outputs()] == list(expected)
    for curve, other in zip(
        session.run(None, {"pixel_values": windows / np.float32(255)}), expected.values(), strict=True
    ):
        np.testing.assert_allclose(curve, other, atol=2e-3)
    with open(graph, "rb") as file:
        data = file.read()
    assert len(data) < 150_000
    assert str(ROOT).encode() not in data
    assert b"site-packages" not in data
    assert_gives_torchs_curves(name, uses_graph=True)


@pytest.mark.parametrize("change", ["weights", "network", "cut off", "one byte", "missing"])
def test_a_stale_graph_is_never_used(change, folder):
    graph, config = folder / "model.onnx", json.loads((folder / "config.json").read_text())
    data = graph.read_bytes()
    if change == "weights":
        weights = load_file(folder / "model.safetensors")
        weights["phase_head.weight"] = -weights["phase_head.weight"]
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
    elif change == "network":
        (folder / "config.json").write_text(json.dumps(config | {"center_features": not config["center_features"]}))
    elif change == "missing":
        graph.unlink()
    else:
        graph.write_bytes(data[:-500] if change == "cut off" else data[:900] + bytes([data[900] ^ 1]) + data[901:])
    assert_gives_torchs_curves(folder, uses_graph=False)


def test_a_decoding_setting_changes_the_fingerprint_and_keeps_the_graph(folder):
    assert find_checkpoint(folder).fingerprint == find_checkpoint("frameone").fingerprint
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"threshold_margin": 0.123}))
    assert find_checkpoint(folder).fingerprint != find_checkpoint("frameone").fingerprint
    assert not needs_torch(find_checkpoint(folder), "cpu")


def test_saving_never_traces_and_never_leaves_a_stale_graph(folder, monkeypatch):
    monkeypatch.setattr(torch.onnx, "export", None)
    model = AutoModel.from_pretrained(folder)
    with torch.no_grad():
        model.phase_head.weight.neg_()
    model.save_pretrained(folder)
    assert_gives_torchs_curves(folder, uses_graph=True)
    AutoModel.from_pretrained(folder, center_features=not model.config.center_features).save_pretrained(folder)
    assert not (folder / "model.onnx").exists()


def test_a_loaded_model_uses_its_graph_only_while_it_is_unchanged(folder):
    model = AutoModel.from_pretrained(folder)
    assert isinstance(model.saved_graph(), OnnxNetwork)
    model.config.center_features = not model.config.center_features
    assert model.saved_graph() is None
    model.config.center_features = not model.config.center_features
    with torch.no_grad():
        model.phase_head.weight.neg_()
    assert model.saved_graph() is None
    assert isinstance(echokeyframe.load(device="cpu").model.saved_graph(), OnnxNetwork)


def test_a_new_network_is_traced(tmp_path):
    model = AutoModel.from_config(AutoConfig.for_model(**TINY_CONFIGS["lmp"]))
    assert model.export_onnx(tmp_path) == tmp_path / "model.onnx"
    assert model.training
    assert_gives_torchs_curves(tmp_path, uses_graph=True)


def test_the_command_imports_neither_torch_nor_transformers():
    code = """
import sys
from echokeyframe.cli import main
print([main(["detect", "--example", "--device", "cpu", "--model", name]) for name in sys.argv[1:]])
print(sys.modules.keys() & {"torch", "transformers", "huggingface_hub"})
"""
    assert python("-c", code, *BUNDLED).endswith("[0, 0, 0]\nset()\n")


@torch.no_grad()
def test_the_three_ways_give_the_same_events_on_real_clips(real_data, detect):
    detector, processor = open_detector(device="cpu"), AutoProcessor.from_pretrained(model_path())
    for label in read_lines(real_data / "clips.jsonl"):
        clip = read_clip(real_data / label["path"])
        inputs = processor(clip, return_tensors="pt")
        expected = detect(clip)
        for result in (detector(clip), *processor.post_process_keyframes(detect.model(**inputs), inputs)):
            for key in ("ed_frames", "es_frames"):
                assert result[key] == pytest.approx(expected[key], abs=1), label["path"]
