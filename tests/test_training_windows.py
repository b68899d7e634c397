"""Windows, their targets and their augmentation."""

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from hypothesis import given
from hypothesis import strategies as st
from support.common import TINY_CONFIGS
from transformers import AutoConfig, AutoModel, Trainer, TrainingArguments

from echokeyframe.clip import Box
from echokeyframe.data.augmentation import Augmentation, augment
from echokeyframe.data.dataset import load_windows
from echokeyframe.data.labelling import Example, Labelling
from echokeyframe.data.sampling import Sampling, back_and_forth, sample_window
from echokeyframe.data.sources import SimulatedSource
from echokeyframe.data.targets import frame_targets
from echokeyframe.preprocessing import Prepared

UNCHANGED = Augmentation(mirror=False, geometry_chance=0, contrast=0, gamma=0)


def numbered_clip(count, ed=(), es=()):
    """Each frame's pixels are its number."""
    frames = np.arange(count, dtype=np.uint8)[:, None, None].repeat(4, 1).repeat(4, 2)
    prepared = Prepared(frames, np.arange(count, dtype=float), [], count, Box(0, 0, 4, 4), 50.0)
    return Example(prepared, Labelling(np.array(ed, float), np.array(es, float), np.ones(count, bool), False, "A4C"))


def cut(example, seed=0, **settings):
    sampling = Sampling(**settings)
    length = sampling.length_for(len(example.prepared.frames))
    frames, targets = sample_window(np.random.default_rng(seed), example, sampling, length)
    return frames[:, 0, 0].astype(int), targets


def test_targets_of_a_worked_case():
    targets = frame_targets(np.array([4.0, 60]), np.array([8.0, 64]), np.arange(70), complete=False)
    assert targets["phase"][4:9].tolist() == [1, 0.75, 0.5, 0.25, 0]
    assert targets["systole"][3:10].tolist() == [0, 0.5, 1, 1, 1, 0.5, 0]
    assert np.flatnonzero(targets["mask"]).tolist() == [*range(3, 10), *range(59, 66)]


def test_an_ed_and_an_es_from_different_beats_are_not_one_systole():
    targets = frame_targets(np.array([10.0, 50]), np.array([25.0, 105]), np.arange(110), complete=False)
    assert np.flatnonzero(targets["mask"]).tolist() == [*range(9, 52), 104, 105, 106]


def test_labels_of_one_kind_still_give_the_cycle():
    targets = frame_targets(np.array([5.0, 25, 45]), np.empty(0), np.arange(50), complete=False)
    assert targets["cycle"][0] == pytest.approx(20)
    assert np.flatnonzero(targets["mask"]).tolist() == [4, 5, 6, 24, 25, 26, 44, 45, 46]


@given(count=st.integers(3, 120), seed=st.integers(0, 99), stride=st.integers(1, 3), fill=st.booleans(), data=st.data())
def test_a_window_holds_a_labelled_event_and_its_targets_follow_its_frames(count, seed, stride, fill, data):
    ed, es = data.draw(st.lists(st.integers(0, count - 1), min_size=2, max_size=2, unique=True))
    shown, targets = cut(numbered_clip(count, [ed], [es]), seed, window=16, strides=[stride], fill=fill)
    assert len(shown) == (16 if fill else min(16, count))
    assert targets["mask"].any()
    assert set(targets["phase"][shown == ed]) <= {1}
    assert set(targets["phase"][shown == es]) <= {0}
    is_far = (shown < min(ed, es) - 2 * stride) | (shown > max(ed, es) + 2 * stride)
    assert not targets["mask"][is_far].any()


def test_a_filled_window_turns_round_and_its_added_frames_have_no_labels():
    shown, targets = cut(numbered_clip(5, [0], [4]), window=9, fill=True)
    assert shown.tolist() == [0, 1, 2, 3, 4, 3, 2, 1, 0]
    assert targets["mask"].tolist() == [1] * 5 + [0] * 4


@pytest.mark.parametrize(("ed", "es"), [(10, 13), (13, 10)])
def test_a_half_beat_mirrored_in_time_turns_at_its_labels(ed, es):
    assert back_and_forth(ed, es, np.array([0, 3, 6])).tolist() == [ed, es, ed]
    shown, targets = cut(numbered_clip(20, [ed], [es]), window=50, mirror_time=True)
    assert (len(shown), set(shown), set(np.abs(np.diff(shown)))) == (50, {10, 11, 12, 13}, {1})
    assert targets["phase"] == pytest.approx(np.abs(shown - es) / 3)
    assert targets["mask"].all()


@pytest.fixture(scope="module")
def still():
    """Three copies of a picture with no symmetry."""
    return np.random.default_rng(0).integers(30, 220, (1, 16, 16), np.uint8).repeat(3, 0)


@pytest.mark.parametrize("change", ["unsteady_chance", "restyle_chance"])
def test_a_restless_hand_or_another_scanner_changes_a_still_from_frame_to_frame(change, still):
    window = augment(np.random.default_rng(0), still, UNCHANGED.model_copy(update={change: 1}))
    assert (window.shape, window.dtype) == (still.shape, np.float32)
    assert not np.array_equal(window[0], window[-1])
    assert 0 <= window.min() <= window.max() <= 1


def test_no_augmentation_only_scales_to_one(still):
    assert augment(np.random.default_rng(0), still, UNCHANGED) == pytest.approx(still / 255)


@pytest.mark.parametrize(
    "change",
    [
        {"mirror": True},
        {"quarter_turns": 1},
        {"geometry_chance": 1},
        {"brightness": 0.9},
        {"contrast": 0.9},
        {"gamma": 0.5},
        {"blur": (0.5, 1.5)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_each_augmentation_changes_all_frames_alike(change, still):
    windows = np.stack(
        [augment(np.random.default_rng(s), still, UNCHANGED.model_copy(update=change)) for s in range(6)]
    )
    assert np.abs(windows - still / 255).max() > 0.05
    assert (windows == windows[:, :1]).all()
    assert 0 <= windows.min() <= windows.max() <= 1


def test_noise_is_fresh_in_each_frame(still):
    noisy = augment(np.random.default_rng(0), still, UNCHANGED.model_copy(update={"noise": 0.01}))
    assert (noisy[1] - noisy[0]).std() == pytest.approx(0.01 * 2**0.5, rel=0.15)


def test_a_plain_trainer_trains_and_evaluates_on_our_data_set(tmp_path):
    model = AutoModel.from_config(AutoConfig.for_model(**TINY_CONFIGS["compact"]))
    source = SimulatedSource(clips=6, validation_clips=3, views={"A4C": 1}, size=64, frames=(10, 24))
    windows = load_windows(source, preprocessing=model.config.preprocessing, cache=tmp_path)
    assert len({member["pixel_values"].shape for member in windows["train"]}) > 1
    assert not torch.equal(windows["train"][0]["pixel_values"], windows["train"][0]["pixel_values"])

    arguments = TrainingArguments(
        tmp_path / "run", max_steps=12, per_device_train_batch_size=3, learning_rate=0.003, use_cpu=True, report_to=[]
    )
    trainer = Trainer(model, arguments, train_dataset=windows["train"], eval_dataset=windows["validation"])
    untrained = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < untrained
    AcceleratorState._reset_state(reset_partial_state=True)
