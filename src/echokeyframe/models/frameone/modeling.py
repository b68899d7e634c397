import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from echokeyframe.clip import VIEWS
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.models.base import KeyframeModel
from echokeyframe.models.differences import slope
from echokeyframe.models.frameone import losses
from echokeyframe.models.frameone.backbone import build_resnet, load_resnet_weights
from echokeyframe.models.frameone.configuration import FrameOneConfig
from echokeyframe.models.frameone.flow_encoder import FlowEncoder
from echokeyframe.models.losses import Labels, masked_mean
from echokeyframe.models.outputs import KeyframeOutput

_IMAGENET_GREY_MEAN, _IMAGENET_GREY_STD = 0.449, 0.226
_SLOWEST_POSITION = 200
"""Frames in a radian of the slowest sinusoid. Windows are short, so the usual 10,000 would waste most channels."""
_DIFFERENCE_NOISE = 0.1
"""The share of its random start that a temporal convolution keeps beside a central difference."""


@dataclass
class FrameOneOutput(KeyframeOutput):
    """`logits` is (batch, frames, 1), and `phase` is its sigmoid."""

    phase: Tensor | None = None
    """(batch, frames): 1 at ED and 0 at ES."""
    view: Tensor | None = None
    """(batch, frames, len(config.views)): the chance of each view, if the model has a view head."""
    heart: Tensor | None = None
    """(batch, frames): the chance that a heart is beating, if the model has a heart head."""


class ChannelNorm(nn.BatchNorm1d):
    def forward(self, sequence: Tensor) -> Tensor:
        return super().forward(sequence.flatten(0, 1)).view_as(sequence)


class Subspace(nn.Module):
    """Equation 5's softmax coefficients, and one or more bases for equation 4 to rebuild the motion from."""

    def __init__(self, config: FrameOneConfig, size: int, copies: int) -> None:
        super().__init__()
        self.project = nn.Linear(config.hidden_size, size, bias=False)
        self.norm = ChannelNorm(size) if config.normalize_coefficients else nn.Identity()
        self.bases = nn.Parameter(torch.empty(copies, size, config.hidden_size))

    def forward(self, motion: Tensor) -> Tensor:
        return self.norm(self.project(motion)).float().softmax(-1)


class FrameOneModel(KeyframeModel):
    """FrameONE: scores each frame from 0 at ES to 1 at ED, through motion that is shared between views."""

    config: FrameOneConfig
    config_class = FrameOneConfig

    def __init__(self, config: FrameOneConfig) -> None:
        super().__init__(config)
        width, kernel = config.hidden_size, config.temporal_kernel
        build_encoder = FlowEncoder if config.flow_encoder else build_resnet
        self.backbone = build_encoder(config.encoder_widths, config.encoder_depths)
        self.embed = nn.Linear(config.encoder_widths[-1], width)
        self.temporal_conv = (
            nn.Conv1d(width, width, kernel, padding=kernel // 2, padding_mode="replicate") if config.use_iml else None
        )
        subspaces = {}
        if config.use_global_basis:
            subspaces["global"] = Subspace(config, config.global_bases, copies=1)
        if config.use_local_basis:
            subspaces["local"] = Subspace(config, config.local_bases, copies=len(config.views))
        self.subspaces = nn.ModuleDict(subspaces)
        descriptor = sum(subspace.project.out_features for subspace in subspaces.values()) or width
        self.lift = nn.Sequential(
            ChannelNorm(descriptor) if config.normalize_coefficients else nn.Identity(), nn.Linear(descriptor, width)
        )
        self.transformer = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width,
                    config.attention_heads,
                    config.feedforward_size,
                    config.dropout,
                    batch_first=True,
                    norm_first=True,
                )
                for _ in range(config.transformer_layers)
            ),
            nn.LayerNorm(width),
        )
        self.phase_head = nn.Linear(width, 1)
        self.view_head = nn.Linear(width, len(config.views)) if config.use_iml and len(config.views) > 1 else None
        self.heart_head = nn.Linear(2 * width, 1) if config.heart_head else None
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Subspace):
            init.normal_(module.bases, std=self.config.hidden_size**-0.5)
        elif isinstance(module, nn.Conv1d) and self.config.difference_init:
            middle, half_identity = self.config.temporal_kernel // 2, torch.eye(self.config.hidden_size) / 2
            weight = _DIFFERENCE_NOISE * module.weight
            weight[..., middle + 1] += half_identity.to(weight)
            weight[..., middle - 1] -= half_identity.to(weight)
            init.copy_(module.weight, weight)

    def load_imagenet_weights(self, repo: str = "timm/resnet18.a1_in1k") -> None:
        """Start the encoder from ImageNet weights, downloading them if `repo` is not a folder."""
        if isinstance(self.backbone, FlowEncoder):
            raise EchoKeyframeError("ImageNet weights are for a ResNet-18, and do not fit flow_encoder.")
        load_resnet_weights(self.backbone, repo)

    def forward_windows(self, pixel_values: Tensor, labels: Labels | None) -> FrameOneOutput:
        features = self.embed(self._encode(pixel_values)).unflatten(0, pixel_values.shape[:2])
        usual = features.mean(1, keepdim=True)
        motion = features - usual if self.config.center_features else features
        if self.temporal_conv is not None:
            motion = self.temporal_conv(motion.mT).mT
        coefficients = {name: subspace(motion) for name, subspace in self.subspaces.items()}
        descriptor = torch.cat(list(coefficients.values()), -1).to(motion.dtype) if coefficients else motion
        hidden = self.transformer(self.lift(descriptor) + _positions(motion))

        length = pixel_values.shape[1]
        phase_logits = self.phase_head(hidden).float()
        curves = {"phase": phase_logits[..., 0].sigmoid()}
        logits = {}
        if self.view_head is not None:
            logits["view"] = self.view_head(hidden.mean(1)).float()
            curves["view"] = logits["view"].softmax(-1)[:, None].expand(-1, length, -1)
        if self.heart_head is not None:
            logits["heart"] = (
                self.heart_head(torch.cat([hidden.mean(1, keepdim=True), usual], -1))[..., 0].float().expand(-1, length)
            )
            curves["heart"] = logits["heart"].sigmoid()
        loss_parts = (
            None if labels is None else self._loss(curves["phase"], logits, motion.float(), coefficients, labels)
        )
        return FrameOneOutput(logits=phase_logits, hidden_states=(features, hidden), loss_parts=loss_parts, **curves)

    def _encode(self, frames: Tensor) -> Tensor:
        """(batch * frames, encoder_widths[-1])."""
        if self.config.flow_encoder:
            return self.backbone(frames)
        channels = [(frames - _IMAGENET_GREY_MEAN) / _IMAGENET_GREY_STD] * 3
        if self.config.change_channels:
            changes = (frames - frames.mean(1, keepdim=True), slope(frames, 1))
            channels[1:] = [change / (change.std((1, 2, 3), keepdim=True) + 1e-4) for change in changes]
        return self.backbone(torch.stack(channels, -1).flatten(0, 1).permute(0, 3, 1, 2)).pooler_output.flatten(1)

    def _loss(
        self, scores: Tensor, logits: dict[str, Tensor], motion: Tensor, coefficients: dict[str, Tensor], labels: Labels
    ) -> dict[str, Tensor]:
        """Equation 7, term by term."""
        config = self.config
        target = labels["phase"] if config.label_curve == "linear" else (1 - torch.cos(math.pi * labels["phase"])) / 2
        weights = losses.keyframe_weights(labels["ed_distance"], labels["es_distance"], config.keyframe_sigma)
        parts = {"phase": losses.phase_loss(scores, target, weights, labels["mask"], config.smooth_l1_beta)}

        # The last entry serves both an unknown view, which is -1, and one outside VIEWS.
        own_index = [config.views.index(name) if name in config.views else -1 for name in (*VIEWS, "")]
        view = torch.tensor(own_index, device=scores.device)[labels["view"]]
        if "view" in logits:
            errors = F.cross_entropy(logits["view"], view.clamp_min(0), reduction="none")
            parts["view"] = config.view_weight * masked_mean(errors, view >= 0)
            view = torch.where(view >= 0, view, logits["view"].argmax(-1))
        if "heart" in logits:
            errors = F.binary_cross_entropy_with_logits(logits["heart"], labels["heart"], reduction="none")
            parts["heart"] = config.view_weight * masked_mean(errors, labels["heart_mask"])
        if not coefficients:
            return parts

        chosen = {"global": torch.zeros_like(view), "local": view.clamp_min(0)}
        bases = {name: self.get_parameter(f"subspaces.{name}.bases")[chosen[name]] for name in coefficients}
        rebuilt = torch.stack([coefficients[name] @ bases[name] for name in bases]).sum(0)
        penalty = config.igm_weight * config.penalty_weight
        parts["reconstruction"] = config.igm_weight * losses.reconstruction_loss(rebuilt, motion)
        parts["sparsity"] = (
            penalty * torch.stack([losses.sparsity_loss(values) for values in coefficients.values()]).sum()
        )
        if len(bases) == 2:
            parts["orthogonality"] = penalty * losses.orthogonality_loss(bases["global"][0], bases["local"])
        return parts


def _positions(sequence: Tensor) -> Tensor:
    """Sinusoidal positions for a (B, T, d) sequence."""
    _, length, width = sequence.shape
    rates = _SLOWEST_POSITION ** -torch.linspace(0, 1, width // 2, device=sequence.device)
    angles = torch.arange(length, device=sequence.device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], -1).to(sequence.dtype)
