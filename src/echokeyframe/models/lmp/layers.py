"""LMP's frame encoder and decoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from echokeyframe.models.differences import slope

_SLOPE = 0.2


def _normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels), nn.LeakyReLU(_SLOPE))


class DownBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            _normed(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False)),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(inputs, outputs, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return F.leaky_relu(self.main(maps) + self.shortcut(maps), _SLOPE)


def frame_encoder(channels: int, widths: list[int]) -> nn.Sequential:
    blocks = (DownBlock(inputs, outputs) for inputs, outputs in pairwise(widths))
    return nn.Sequential(
        nn.Conv2d(channels, widths[0], 3, 1, 1), nn.LeakyReLU(_SLOPE), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten()
    )


def frame_decoder(latent_size: int, widths: list[int], channels: int) -> nn.Sequential:
    blocks = (
        _normed(nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False))
        for inputs, outputs in pairwise([latent_size, *widths])
    )
    return nn.Sequential(
        nn.Linear(latent_size, 4 * latent_size),
        nn.Unflatten(1, (latent_size, 2, 2)),
        *blocks,
        nn.Conv2d(widths[-1], channels, 3, 1, 1),
    )


def edge_shifts(frames: Tensor) -> list[Tensor]:
    """Two (B, T, H, W) channels: how far each edge has moved from the clip's mean frame, down and across."""
    mean = frames.mean(1, keepdim=True)
    change, halfway = frames - mean, (frames + mean) / 2
    slopes = torch.stack([slope(halfway, 2), slope(halfway, 3)])
    texture = slopes.square().sum(0)
    shifts = change * slopes / (texture + texture.mean((1, 2, 3), keepdim=True) + 1e-8)
    return list(shifts / (shifts.std((0, 2, 3, 4), keepdim=True) + 1e-6))


def warp(pictures: Tensor, displacements: Tensor) -> Tensor:
    """(B, T, H, W): (B, 1, H, W) pictures under (B, T, 2, H, W) displacements, in halves of a side."""
    batch, count, _, size, _ = displacements.shape
    grid = F.affine_grid(torch.eye(2, 3, device=pictures.device)[None], [1, 1, size, size], align_corners=False)
    points = (grid + displacements.permute(0, 1, 3, 4, 2)).reshape(batch, count * size, size, 2)
    return F.grid_sample(pictures, points, padding_mode="border", align_corners=False).reshape(batch, count, size, size)


def two_layer_mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(_SLOPE), nn.Linear(hidden, outputs))
