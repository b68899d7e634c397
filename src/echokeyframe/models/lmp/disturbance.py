"""Spoils a training clip, so that an encoder must find the ventricle to tell how far it has contracted."""

import torch
from torch import Tensor
from torch.nn import functional as F

_PLACEMENT = (0.15, 0.15, 0.2, 0.12)
"""Standard deviations for a whole clip: right and down in half sides, the turn in radians, and the log of the zoom."""
_SWAY = (0.05, 0.05, 0.04, 0.015)
"""The same, from moment to moment."""
_SWAY_KNOTS = 5
_LOUDEST_NOISE = 0.15
"""As a share of each pixel's brightness."""
_FLASH_SCATTER, _FLASH_SIZES = 0.25, (0.06, 0.3)
"""In half sides: a leaflet's usual distance from the middle, and its range of sizes."""


def disturbed(frames: Tensor, strength: float) -> Tensor:
    """(B, T, H, W), with each clip placed anew, swaying, speckled, and with a bright patch that comes and goes."""
    batch, count, height, width = frames.shape
    frames = torch.lerp(frames, frames.amax((1, 2, 3), keepdim=True), _flashes(frames))
    amounts = strength * torch.rand(batch, 1, 1, device=frames.device) ** 2
    knots = torch.randn(batch, len(_SWAY), _SWAY_KNOTS, device=frames.device)
    sway = F.interpolate(knots, count, mode="linear", align_corners=True).mT * frames.new_tensor(_SWAY) * amounts
    placement = torch.randn(batch, 1, len(_PLACEMENT), device=frames.device) * frames.new_tensor(_PLACEMENT)
    right, down, turn, log_zoom = (placement + sway).flatten(0, 1).unbind(-1)

    cos, sin = turn.cos() * log_zoom.exp(), turn.sin() * log_zoom.exp()
    poses = torch.stack([cos, -sin, right, sin, cos, down], -1).unflatten(-1, (2, 3))
    with torch.autocast(frames.device.type, enabled=False):
        grid = F.affine_grid(poses, [batch * count, 1, height, width], align_corners=False)
        moved = F.grid_sample(frames.reshape(-1, 1, height, width), grid, align_corners=False).reshape(frames.shape)
    loudness = _LOUDEST_NOISE * torch.rand(batch, 1, 1, 1, device=frames.device)
    return moved * (1 + loudness * torch.randn_like(moved))


def _flashes(frames: Tensor) -> Tensor:
    """From 0 to 1, in the shape of `frames`. A bright valve comes and goes like this, and must not pass for a wall."""
    batch, count, height, width = frames.shape
    down, across = (torch.linspace(-1, 1, side, device=frames.device) for side in (height, width))
    x, y = _FLASH_SCATTER * torch.randn(2, batch, 1, 1, 1, device=frames.device)
    half_width, half_height = frames.new_empty(2, batch, 1, 1, 1).uniform_(*_FLASH_SIZES)
    patch = torch.exp(-((across - x) / half_width).square() - ((down[:, None] - y) / half_height).square())
    strength = torch.randn(batch, count, 1, 1, device=frames.device).clamp(0, 1)
    return patch * strength * torch.rand_like(x)
