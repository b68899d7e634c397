"""FrameONE's equations, its ablations and its encoders."""

import math

import pytest
import torch
from safetensors.torch import save_file
from support.common import ROOT, TINY_CONFIGS
from support.models import batch, tiny
from torch.nn import functional as F

from echokeyframe import EchoKeyframeError, FrameOneConfig, FrameOneModel
from echokeyframe.models.frameone import losses
from echokeyframe.training import load_recipe
from echokeyframe.training.setup import build_model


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


def test_frameone_equation_7_weighs_each_term_as_published():
    pixels, labels = batch()
    published = tiny("frameone").eval()(pixels, labels)
    plain = tiny("frameone", view_weight=1.0, igm_weight=1.0, penalty_weight=1.0).eval()(pixels, labels).loss_parts
    weights = {name: (part / plain[name]).item() for name, part in published.loss_parts.items()}
    assert weights == pytest.approx(
        {"phase": 1, "view": 0.1, "reconstruction": 0.1, "sparsity": 0.01, "orthogonality": 0.01}
    )
    assert plain["view"].item() == pytest.approx(F.nll_loss(published.view[0, 0].log(), labels["view"][0]).item())


def test_the_flow_encoder_trains_and_takes_no_imagenet_weights():
    model = tiny("frameone", flow_encoder=True, encoder_widths=[8, 16], encoder_depths=[1, 1])
    model(*batch()).loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    with pytest.raises(EchoKeyframeError, match="do not fit flow_encoder"):
        model.load_imagenet_weights()
