import json
import math

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.common import ROOT, TINY_CONFIGS
from transformers import AutoConfig, AutoModel

import echokeyframe
from echokeyframe import EchoKeyframeError, FrameOneConfig, FrameOneModel
from echokeyframe.data.targets import frame_targets
from echokeyframe.models.frameone import losses
from echokeyframe.models.lmp.modeling import reconstruction_loss
from echokeyframe.training import load_recipe
from echokeyframe.training.setup import build_model


def tiny(name, **changes):
    torch.manual_seed(0)
    return AutoModel.from_config(AutoConfig.for_model(**TINY_CONFIGS[name] | changes))


def batch(length=12):
    targets = frame_targets(np.array([1.0, 11]), np.array([5.0]), np.arange(length), complete=True)
    labels = {name: torch.tensor(values).expand(2, -1) for name, values in targets.items()}
    labels |= {"heart": torch.ones(2, length), "heart_mask": torch.ones(2, length), "view": torch.tensor([0, -1])}
    return torch.rand(2, length, 32, 32, generator=torch.Generator().manual_seed(1)), labels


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


def test_lmp_equation_2():
    frames = torch.tensor([0.0, 1.0]).reshape(1, 2, 1, 1).expand(1, 2, 2, 2)
    parts = reconstruction_loss(torch.full((1, 1, 2, 2), 0.5), frames + 0.1, frames)
    assert parts["static"].item() == pytest.approx((4 * 0.25 + 4 * 0.25) / 2)
    assert parts["motion"].item() == pytest.approx(2 * 4 * 0.01)


def test_lmp_equation_1_uses_an_orthonormal_basis_and_no_labels():
    model, (pixels, labels) = tiny("lmp").eval(), batch()
    torch.testing.assert_close(model.basis.T @ model.basis, torch.eye(2))
    static, motion = model.encode(pixels)
    latent = static[1] + model.basis @ motion[1, 3]
    torch.testing.assert_close(model.render(static, motion, pixels)[1, 3], model.decoder(latent[None])[0, 0].sigmoid())
    assert model(pixels, {}).loss == model(pixels, labels).loss


def test_lmp_walks_along_each_axis(cine):
    detect = echokeyframe.load("lmp", "cpu")
    walk = detect.model.walk(torch.tensor(detect.preprocess(cine.frames).prepared.frames) / 255, steps=5)
    size = detect.model.config.image_size
    assert walk.shape == (2, 5, size, size)
    changes = (walk[:, -1] - walk[:, 0]).flatten(1)
    assert changes.abs().amax(1).min() > 0.02
    assert torch.cosine_similarity(*changes, dim=0).abs() < 0.95


def test_frameone_equation_2():
    weights = losses.keyframe_weights(torch.tensor([0.0, 2, 50]), torch.tensor([50.0, 2, 50]), sigma=2)
    assert weights.tolist() == pytest.approx([2, 1 + 2 * math.exp(-0.5), 1])
    loss = losses.phase_loss(
        torch.tensor([0.5, 0.2, 0.9]), torch.tensor([1.0, 0, 0]), weights, torch.tensor([1.0, 1, 0]), beta=1
    )
    assert loss.item() == pytest.approx((2 * 0.125 + weights[1].item() * 0.02) / 2)


def test_frameone_equation_6():
    motion = torch.tensor([[[3.0, 4.0]]], requires_grad=True)
    assert losses.reconstruction_loss(torch.tensor([[[0.6, 0.0]]]), motion).item() == pytest.approx(0.64)
    assert not losses.reconstruction_loss(torch.zeros(1, 1, 2), motion).requires_grad
    shared, own = torch.tensor([[1.0, 0, 0], [0, 1, 0]]), torch.tensor([[[1.0, 0, 1]]])
    assert (
        losses.orthogonality_loss(shared, own).item()
        == losses.orthogonality_loss(shared / 64, own).item()
        == pytest.approx(0.5)
    )
    assert losses.sparsity_loss(torch.tensor([[0.25] * 4, [1.0, 0, 0, 0]])).item() == pytest.approx(math.log(4) / 2)


@pytest.mark.parametrize(
    ("switches", "parts"),
    [
        ({"use_iml": False, "use_global_basis": False, "use_local_basis": False}, {"phase"}),
        ({"use_global_basis": False, "use_local_basis": False}, {"phase", "view"}),
        ({"use_local_basis": False}, {"phase", "view", "reconstruction", "sparsity"}),
        ({"use_global_basis": False}, {"phase", "view", "reconstruction", "sparsity"}),
        ({}, {"phase", "view", "reconstruction", "sparsity", "orthogonality"}),
        ({"views": ["PLAX"]}, {"phase", "reconstruction", "sparsity", "orthogonality"}),
    ],
)
def test_frameone_ablation_rows_and_single_view(switches, parts):
    model = tiny("frameone", **switches)
    output = model(*batch())
    output.loss.backward()
    assert set(output.loss_parts) == parts
    assert all(weight.grad is not None for weight in model.parameters())


def test_paper_size_frameone_is_within_a_tenth_of_the_papers_count():
    model = build_model(load_recipe(ROOT / "hub_configs/frameone-paper/recipe.yaml", {"imagenet_weights": None}))
    assert model.num_parameters() == pytest.approx(14.35e6, rel=0.1)


def test_imagenet_weights_load_from_timms_names(tmp_path):
    weights = {"fc.weight": torch.zeros(1)}
    model = FrameOneModel(
        FrameOneConfig(**{key: value for key, value in TINY_CONFIGS["frameone"].items() if key != "model_type"})
    )

    def add(conv_name, norm_name, layer):
        weights[f"{conv_name}.weight"] = torch.full_like(layer.convolution.weight, 7)
        weights.update(
            {f"{norm_name}.{key}": torch.full_like(value, 7) for key, value in layer.normalization.state_dict().items()}
        )

    add("conv1", "bn1", model.backbone.embedder.embedder)
    for number, stage in enumerate(model.backbone.encoder.stages, 1):
        block = stage.layers[0]
        for index, layer in enumerate(block.layer, 1):
            add(f"layer{number}.0.conv{index}", f"layer{number}.0.bn{index}", layer)
        if number > 1:
            add(f"layer{number}.0.downsample.0", f"layer{number}.0.downsample.1", block.shortcut)
    save_file(weights, tmp_path / "model.safetensors")
    model.load_imagenet_weights(str(tmp_path))
    assert all((value == 7).all() for value in model.backbone.state_dict().values())
    with pytest.raises(EchoKeyframeError, match="do not fit"):
        tiny("frameone", encoder_depths=[2, 2, 2, 2]).load_imagenet_weights(str(tmp_path))
