"""Motion features with no learned weights. They look alike in simulated and real clips, which helps transfer."""

import torch
from torch import Tensor
from torch.nn import functional as F

PICTURE_CHANNELS = 4
FLOW_CHANNELS = 16

_DARK_FLOOR, _ROOT_OF_DARK_FLOOR = 0.02, 0.14
"""A square root lifts dim walls. The floor keeps it from lifting the noise in black blood, and black stays at 0."""
_FLAT_DAMPING = 0.3
"""This share of the clip's mean texture is added everywhere, so that noise in a flat patch is not taken for flow."""
_BRIGHTNESS_SCALE, _BRIGHTNESS_MIDDLE = 8, 2
"""These bring a sum of 16 pixels of unit size to about the range of the flow beside it."""


def _unit_rms(values: Tensor) -> Tensor:
    """Scale each clip of a batch by its own size."""
    sample = values[:, :, ::3, ::3]
    return values * torch.rsqrt(sample.square().mean(tuple(range(1, values.ndim)), keepdim=True) + 1e-8)


def _pool(values: Tensor, factor: int) -> Tensor:
    """Sums over blocks of `factor` pixels a side, a power of two."""
    # ONNX Runtime pools these twice as fast as it adds strided views, and torch is the other way round.
    if torch.compiler.is_exporting():
        return F.avg_pool2d(values, factor) * factor**2
    for _ in range(factor.bit_length() - 1):
        values = values[..., ::2, :] + values[..., 1::2, :]
        values = values[..., ::2] + values[..., 1::2]
    return values


def time_mean(video: Tensor) -> Tensor:
    """(B, 1, ...) from (B, T, ...). As a matrix product, it is ten times as fast in ONNX Runtime."""
    rows = video.flatten(2)
    shares = torch.ones_like(rows[..., :1]).mT
    return (shares @ rows / shares.sum(-1, keepdim=True)).unflatten(2, video.shape[2:])


def _flow(picture: Tensor, change: Tensor, factor: int) -> Tensor:
    """(B, T, h, w, 3): how far edges moved in x and in y, and how much changed, in blocks of `factor` pixels."""
    slope_x = F.pad(picture[..., 2:] - picture[..., :-2], (1, 1))
    slope_y = F.pad(picture[..., 2:, :] - picture[..., :-2, :], (0, 0, 1, 1))
    energy = _pool(change * change, factor)
    texture = _pool(torch.addcmul(slope_x * slope_x, slope_y, slope_y), factor) + energy
    texture = texture + _FLAT_DAMPING * texture.mean((1, 2, 3), keepdim=True) + 1e-8
    flow = torch.stack([_pool(change * slope_x, factor), _pool(change * slope_y, factor)], -1) / texture[..., None]
    return torch.cat([_unit_rms(flow), _unit_rms((energy / texture).sqrt())[..., None]], -1)


def _both_sides(steps: Tensor) -> tuple[Tensor, Tensor]:
    """The step into each frame and the step out of it, from the T - 1 steps of a clip."""
    padded = torch.cat([steps[:, :1], steps, steps[:, -1:]], 1)
    return padded[:, :-1], padded[:, 1:]


def motion_features(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Per-pixel channels (B, T, H, W, 4), and flow at a quarter of the size (B, T, H/4, W/4, 16)."""
    frames = _unit_rms((frames + _DARK_FLOOR).sqrt() - _ROOT_OF_DARK_FLOOR)
    mean = time_mean(frames)
    change, deviation = frames.diff(dim=1), frames - mean
    between = torch.add(frames[:, :-1], change, alpha=0.5)
    coarse = _pool(frames, 2)
    coarse_mean = _pool(mean, 2)
    fine_steps = _flow(between, change, 4)
    coarse_steps = _flow((coarse[:, :-1] + coarse[:, 1:]) / 2, coarse.diff(dim=1), 2)
    from_mean = _flow((coarse + coarse_mean) / 2, coarse - coarse_mean, 2)
    brightness = _pool(coarse, 2)[..., None] / _BRIGHTNESS_SCALE - _BRIGHTNESS_MIDDLE
    flows = [*_both_sides(fine_steps), *_both_sides(coarse_steps), from_mean, brightness]
    pictures = [frames, _unit_rms(deviation), *_both_sides(_unit_rms(change))]
    # Whole planes are copied, and then convolved, three times as fast as four interleaved channels.
    return torch.stack(pictures, 2).movedim(2, -1), torch.cat(flows, -1)
