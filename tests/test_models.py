"""What every family must do."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from support.common import TINY_CONFIGS
from support.models import batch, tiny
from support.training import fresh_accelerator  # noqa: F401
from torch.utils.data import default_collate
from transformers import AutoConfig, AutoModel, Trainer, TrainingArguments, pipeline

import echokeyframe
from echokeyframe import EchoKeyframeError
from echokeyframe.families import read_settings
from echokeyframe.labels import pack_labels


def packed_rows():
    pixels, labels = batch()
    windows = ({name: values[row].numpy() for name, values in labels.items()} for row in range(len(pixels)))
    return [{"pixel_values": frames, "labels": pack_labels(own)} for frames, own in zip(pixels, windows, strict=True)]


@pytest.mark.parametrize("name", TINY_CONFIGS)
class TestContract:
    def test_the_loss_is_its_parts_and_reaches_every_weight(self, name):
        model = tiny(name)
        output = model(*batch())
        output.loss.backward()
        assert output.loss.item() == pytest.approx(sum(part.item() for part in output.loss_parts.values()))
        assert all(curve.shape[:2] == (2, 12) for curve in output.curves.values())
        assert [
            key for key, weight in model.named_parameters() if weight.grad is None or not weight.grad.isfinite().all()
        ] == []

    def test_save_and_load_give_the_same_output(self, name, tmp_path):
        model, (pixels, labels) = tiny(name), batch()
        model(pixels, labels)
        model.eval().calibrate(list(pixels))
        model.save_pretrained(tmp_path)
        loaded = AutoModel.from_pretrained(tmp_path)
        torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
        torch.testing.assert_close(loaded(pixels).curves, model(pixels).curves)
        assert json.loads((tmp_path / "config.json").read_text())["format_version"] == 1

    def test_a_clip_does_not_depend_on_its_batch(self, name):
        model, (pixels, _) = tiny(name).eval(), batch()
        for key, curve in model(pixels[:1]).curves.items():
            torch.testing.assert_close(curve[0], model(pixels).curves[key][0], atol=1e-4, rtol=1e-4)

    def test_missing_weights_are_refused(self, name, tmp_path):
        tiny(name).save_pretrained(tmp_path)
        weights = load_file(tmp_path / "model.safetensors")
        del weights[next(key for key in weights if key.endswith("running_var"))]
        save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
        with pytest.raises(EchoKeyframeError, match="lacks 1 of the model's weights"):
            echokeyframe.load(tmp_path)

    def test_a_newer_format_is_refused(self, name):
        with pytest.raises(EchoKeyframeError, match="Upgrade"):
            tiny(name, format_version=2)

    def test_outputs_are_named_and_hold_an_embedding_of_each_frame(self, name):
        model, (pixels, _) = tiny(name).eval(), batch()
        output = model(pixels, output_hidden_states=True)
        assert all(
            values.shape[:2] == (2, 12) and values.ndim == 3 for values in (output.logits, *output.hidden_states)
        )
        assert all(getattr(output, key) is curve for key, curve in output.curves.items())
        assert (model(pixels).hidden_states, output.loss) == (None, None)
        torch.testing.assert_close(model(pixels, return_dict=False)[0], output.logits)

    def test_packed_labels_give_the_loss_of_named_ones(self, name):
        model = tiny(name).eval()
        assert model(**default_collate(packed_rows())).loss.item() == pytest.approx(model(*batch()).loss.item())

    def test_a_plain_trainer_collates_its_labels(self, name, tmp_path):
        rows = packed_rows()
        options = {"max_steps": 3, "learning_rate": 1e-3, "save_strategy": "no", "use_cpu": True, "report_to": []}
        trainer = Trainer(tiny(name), TrainingArguments(tmp_path, disable_tqdm=True, **options), train_dataset=rows)
        before = trainer.model(*batch()).loss.item()
        trainer.train()
        assert trainer.model(*batch()).loss.item() < before
        assert trainer.predict(rows).predictions[0].shape[:2] == (2, 12)

    def test_whatever_a_checkpoint_lacks_starts_as_in_a_new_model(self, name, tmp_path):
        model = tiny(name)
        model.save_pretrained(tmp_path)
        kept = dict(list(load_file(tmp_path / "model.safetensors").items())[::2])
        kept = {key: torch.full_like(weight, 7) for key, weight in kept.items()}
        save_file(kept, tmp_path / "model.safetensors", {"format": "pt"})
        for key, weight in AutoModel.from_pretrained(tmp_path, ignore_mismatched_sizes=True).state_dict().items():
            largest = model.state_dict()[key].abs().max().item()
            assert (weight == 7).all() if key in kept else largest / 30 <= weight.abs().max() <= 30 * largest, key

    def test_the_flow_reads_the_same_settings_as_transformers(self, name):
        config = AutoConfig.for_model(**TINY_CONFIGS[name])
        settings = read_settings(TINY_CONFIGS[name])
        assert vars(settings) == {key: getattr(config, key) for key in vars(settings)}


def test_one_more_view_gets_a_fresh_head_and_keeps_the_rest():
    folder = echokeyframe.model_path("frameone")
    saved = AutoModel.from_pretrained(folder)
    views = ["A4C", "TEE"] if len(saved.config.views) != 2 else ["A4C", "TEE", "PLAX"]
    model = AutoModel.from_pretrained(folder, views=views, ignore_mismatched_sizes=True)
    assert 0 < model.view_head.weight.abs().max() < 1
    assert all(weight.isfinite().all() and weight.abs().max() < 1e4 for weight in model.parameters())
    torch.testing.assert_close(model.phase_head.state_dict(), saved.phase_head.state_dict())
    assert "None were measured." in model.card().text


def test_a_layer_that_the_call_switches_on_starts_fresh(tmp_path):
    tiny("frameone", heart_head=False).save_pretrained(tmp_path)
    assert 0 < AutoModel.from_pretrained(tmp_path, heart_head=True).heart_head.weight.abs().max() < 1


def test_the_stock_pipeline_refuses_an_incomplete_checkpoint(tmp_path):
    tiny("compact").save_pretrained(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    del weights["head.weight"]
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(EchoKeyframeError, match="lacks 1 of the model's weights"):
        pipeline("echo-keyframe", model=str(tmp_path))


def test_shards_replace_an_earlier_whole_file(tmp_path):
    tiny("lmp").save_pretrained(tmp_path)
    model = tiny("lmp")
    model.toward_es.fill_(3)
    model.save_pretrained(tmp_path, max_shard_size="10KB")
    assert (echokeyframe.load(tmp_path).model.toward_es == 3).all()


def test_labels_of_another_shape_are_named():
    with pytest.raises(EchoKeyframeError, match="pack_labels"):
        tiny("compact")(batch()[0], torch.zeros(2, 12))
