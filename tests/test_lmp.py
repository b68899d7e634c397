"""LMP's equations, its orientation, and its filters as published."""

import numpy as np
import pytest
import torch
from support.models import batch, tiny

import echokeyframe
from echokeyframe.decoding.trajectory import TrajectorySettings, decode_trajectory, filter_projection
from echokeyframe.models.lmp.disturbance import disturbed
from echokeyframe.models.lmp.modeling import contraction_loss, reconstruction_loss
from echokeyframe.models.lmp.orientation import direction_of_contraction, inward_motion

CONTRACTION = (1 - torch.cos(torch.linspace(0, 4 * torch.pi, 25))) / 2


@pytest.fixture(scope="module")
def ring():
    """A bright wall round a dark pool, which shrinks as CONTRACTION rises."""
    across = torch.linspace(-1, 1, 64)
    radius = torch.hypot(across, across[:, None] + 0.2)
    return 0.1 + 0.8 * torch.exp(-(((radius - 0.5 + 0.1 * CONTRACTION[:, None, None]) / 0.12) ** 2))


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


def test_inward_motion_follows_contraction(ring):
    assert np.corrcoef(inward_motion(ring[None])[0], CONTRACTION)[0, 1] > 0.95


@pytest.mark.parametrize("toward_es", [(1.0, 0.0), (-0.6, 0.8), (0.6, -0.8)])
def test_the_direction_of_contraction_is_found_wherever_it_points(toward_es, ring):
    toward_es = torch.tensor(toward_es)
    found = direction_of_contraction([(3 + CONTRACTION[:, None] * toward_es, ring)])
    assert torch.cosine_similarity(found, toward_es, dim=0) > 0.99


def test_a_disturbed_clip_looks_different_and_still_contracts(ring):
    torch.manual_seed(0)
    clips = disturbed(ring.expand(16, -1, -1, -1), 1.0)
    assert (clips - ring).abs().mean() > 0.03
    assert np.median([np.corrcoef(curve, CONTRACTION)[0, 1] for curve in inward_motion(clips)]) > 0.7


def test_the_atria_do_not_make_a_beat_of_their_own():
    frames = np.arange(120)
    since_es = (frames - 15) % 40
    contraction = np.exp(-((np.minimum(since_es, 40 - since_es) / 9) ** 2)) + 0.5 * np.exp(
        -(((since_es - 21) / 3) ** 2)
    )
    settings = TrajectorySettings(filters="band-pass", fixed_axis=True)
    events = decode_trajectory(contraction[:, None], None, np.ones(1), settings).keyframes
    assert [event.frame for event in events if event.type == "ES" and event.frame < 100] == [15, 55, 95]


def test_the_contraction_term_tells_the_two_ends_apart(ring):
    right, swapped = (contraction_loss(sign * CONTRACTION[None], ring[None]) for sign in (1, -1))
    assert right < 0.02 * swapped
    assert set(tiny("lmp")(*batch()).loss_parts) == {"static", "motion"}
    assert "contraction" in tiny("lmp", contraction_weight=0.1)(*batch()).loss_parts


def test_as_published_a_short_clip_is_high_passed_too():
    frames = np.arange(80)
    beat = np.sin(2 * np.pi * frames / 30)
    drifting = beat + 4 * (frames / 80 - 0.5)
    published, bounded = (
        filter_projection(drifting, 50, TrajectorySettings(filters=name)) for name in ("published", "bounded")
    )
    assert np.abs(published - beat).mean() < 0.5 * np.abs(bounded - beat).mean()


@pytest.mark.parametrize("fps", [None, 8, 200])
def test_a_fixed_axis_and_a_band_pass_see_through_a_valve_and_a_drift_at_any_rate(fps):
    frames = np.arange(100)
    contraction = -np.cos(2 * np.pi * (frames - 5) / 20) + frames / 25
    valve = 3 * np.sin(2 * np.pi * frames / 10)
    settings = TrajectorySettings(filters="band-pass", fixed_axis=True)
    events = decode_trajectory(np.stack([contraction, valve], 1), fps, np.array([2.0, 0]), settings).keyframes
    assert [event.type for event in events] == ["ED", "ES"] * 5
    assert [event.frame for event in events] == pytest.approx(range(5, 100, 10), abs=1)
