"""What the tests of training share."""

import json
import zipfile

import pytest
import safetensors.torch
import yaml
from accelerate.state import AcceleratorState

from support.common import TINY_CONFIGS, read_lines

SIMULATED = {
    "kind": "simulated",
    "size": 64,
    "views": {"A4C": 1},
    "frames": [16, 24],
    "frames_per_cycle": [8, 16],
    "plain": True,
}


def forget_accelerator():
    """Accelerate keeps one precision and device for the life of a process."""
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(autouse=True)
def fresh_accelerator(monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    forget_accelerator()
    yield
    forget_accelerator()


def write_recipe(folder, model="compact", clips=12, validation_clips=5, **settings):
    defaults = {
        "config": TINY_CONFIGS[model],
        "data": [SIMULATED | {"clips": clips, "validation_clips": validation_clips}],
        "steps": 4,
        "batch_size": 3,
        "validations": 1,
        "mixed_precision": "no",
        "onnx": False,
    }
    (path := folder / "recipe.yaml").write_text(yaml.safe_dump(defaults | settings))
    return path


def validations(run):
    return [entry for entry in read_lines(run / "log.jsonl") if entry["split"] == "validation"]


def saved_state(run):
    """The run's progress, and its weights at the last step that it saved."""
    with zipfile.ZipFile(run / "training_state.zip") as state:
        return json.loads(state.read("progress.json")), safetensors.torch.load(state.read("model.safetensors"))
