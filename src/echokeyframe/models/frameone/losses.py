"""The terms of FrameONE's equations 2 and 6."""

import torch
from torch import Tensor
from torch.nn import functional as F

from echokeyframe.models.losses import masked_mean


def keyframe_weights(ed_distance: Tensor, es_distance: Tensor, sigma: float) -> Tensor:
    """One, plus a Gaussian on the nearest ED and another on the nearest ES."""
    return 1 + torch.exp(-0.5 * (ed_distance / sigma) ** 2) + torch.exp(-0.5 * (es_distance / sigma) ** 2)


def phase_loss(scores: Tensor, target: Tensor, weights: Tensor, mask: Tensor, beta: float) -> Tensor:
    return masked_mean(weights * F.smooth_l1_loss(scores, target, reduction="none", beta=beta), mask)


def reconstruction_loss(rebuilt: Tensor, motion: Tensor) -> Tensor:
    """The target is learned, so it is detached and scaled to unit size. Otherwise it could shrink to zero."""
    target = motion.detach()
    target = target * torch.rsqrt(target.square().sum(-1).mean() + 1e-12)
    return (rebuilt - target).square().sum(-1).mean()


def orthogonality_loss(global_basis: Tensor, local_bases: Tensor) -> Tensor:
    """The squared cosines between (Kg, d) global and (B, Kl, d) local vectors, summed, as a mean over the batch."""
    cosines = F.normalize(local_bases, dim=-1) @ F.normalize(global_basis, dim=-1).T
    return cosines.square().sum((1, 2)).mean()


def sparsity_loss(coefficients: Tensor) -> Tensor:
    """The entropy of each softmax. The paper's L1 norm of a softmax is constant."""
    return -(coefficients * coefficients.clamp_min(1e-9).log()).sum(-1).mean()
