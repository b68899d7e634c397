"""Tells contraction from filling, with no labels: in systole, tissue moves in toward the ventricle."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from echokeyframe.models.differences import slope

_SIDE = 32
"""Pixels. At this size a wall moves about one pixel, which is as far as a slope can follow it."""
_VENTRICLE_HEIGHT = -0.3
"""From -1 at the top to 1 at the bottom. The ventricle is nearer the probe than the atria, which swell in systole."""
_VENTRICLE_REACH = 0.5
"""Tissue counts less beyond this many half sides. It and the height were chosen on simulated and real clips."""
_CORE = 0.22
"""In half sides. Within about this of the ventricle's middle, no direction is clearly inward."""
_STEPS_WEIGHT = 2
"""Added steps follow simulated ventricles better than shifts from the mean frame do."""


def inward_motion(frames: Tensor) -> Tensor:
    """(B, T), from (B, T, H, W): how far each frame's edges have moved in toward the ventricle.

    It is a rough measure of contraction, standardised for each clip. It is taken twice, since the two ways err
    differently: from the clip's mean frame, which cannot drift, and by adding up steps, which can follow a large move.
    """
    pictures = F.adaptive_avg_pool2d(frames.float(), _SIDE).sqrt()
    from_mean = _inward_shift(pictures.mean(1, keepdim=True), pictures)
    step_by_step = F.pad(_inward_shift(pictures[:, :-1], pictures[:, 1:]), (1, 0)).cumsum(1)
    return standardised(standardised(from_mean) + _STEPS_WEIGHT * standardised(step_by_step))


def _inward_shift(before: Tensor, after: Tensor) -> Tensor:
    change, halfway = after - before, (after + before) / 2
    slope_down, slope_across = slope(halfway, 2), slope(halfway, 3)
    # A change that no slope explains, such as a valve's, and noise in a flat patch must not pass for motion.
    texture = slope_down.square() + slope_across.square() + change.square()
    damped = texture + texture.mean((1, 2, 3), keepdim=True) + 1e-9

    across = torch.linspace(-1, 1, _SIDE, device=after.device)
    down = across[:, None] - _VENTRICLE_HEIGHT
    squared_distance = across.square() + down.square()
    inward = change * (slope_across * across + slope_down * down) / damped * torch.rsqrt(squared_distance + _CORE**2)
    nearness = torch.exp(-0.5 * squared_distance / _VENTRICLE_REACH**2)
    return (inward * nearness).mean((2, 3))


def standardised(curves: Tensor) -> Tensor:
    """Each (T,) row with a mean of 0 and a variance of 1. A flat one is all 0."""
    centred = curves - curves.mean(1, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(1, keepdim=True) + 1e-12)


def direction_of_contraction(clips: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """The latent direction that goes with inward motion, voted over clips. Each is its trajectory and its frames."""
    votes = []
    for trajectory, frames in clips:
        centred = trajectory - trajectory.mean(0)
        votes.append(inward_motion(frames[None])[0] @ centred / (len(frames) * centred.std() + 1e-12))
    return torch.stack(votes).mean(0)
