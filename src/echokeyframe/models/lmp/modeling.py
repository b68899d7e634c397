from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from transformers import initialization as init

from echokeyframe.models.base import KeyframeModel
from echokeyframe.models.lmp.configuration import LmpConfig
from echokeyframe.models.lmp.disturbance import disturbed
from echokeyframe.models.lmp.layers import edge_shifts, frame_decoder, frame_encoder, two_layer_mlp, warp
from echokeyframe.models.lmp.orientation import direction_of_contraction, inward_motion, standardised
from echokeyframe.models.losses import Labels
from echokeyframe.models.outputs import KeyframeOutput

_DISPLACEMENT_SCALE = 0.04
"""In half sides. A decoder's output of 1 moves a point about as far as a wall moves from its mean place."""


def reconstruction_loss(static: Tensor, moving: Tensor, frames: Tensor) -> dict[str, Tensor]:
    """Equation 2, averaged over a batch: the first term is a mean over time, and the second a sum."""
    return {
        "static": (static - frames).square().sum((2, 3)).mean(),
        "motion": (moving - frames).square().sum((1, 2, 3)).mean(),
    }


def contraction_loss(coefficients: Tensor, frames: Tensor) -> Tensor:
    """One less the correlation of (B, T) coefficients with the tissue's inward motion.

    It is scaled by the change in each clip, which is what equation 2's motion term would be for a still decoder.
    """
    correlation = (standardised(coefficients) * inward_motion(frames)).mean(1)
    change = (frames - frames.mean(1, keepdim=True)).square().sum((1, 2, 3))
    return ((1 - correlation) * change).mean()


@dataclass
class LmpOutput(KeyframeOutput):
    """LMP classifies nothing, so `logits` is its trajectory too."""

    trajectory: Tensor | None = None
    """(batch, frames, motion_axes): each frame's place in the motion plane."""
    toward_es: Tensor | None = None
    """The same shape: the direction of contraction in that plane, which is the same for every frame."""


class LmpModel(KeyframeModel):
    """Latent Motion Profiling: an autoencoder whose frames differ only within a plane of its latent space."""

    config: LmpConfig
    config_class = LmpConfig
    needs_labels = False
    toward_es: Tensor

    def __init__(self, config: LmpConfig) -> None:
        super().__init__(config)
        embedding, latent = config.encoder_widths[-1], config.latent_size
        self.encoder = frame_encoder(3 if config.flow_channels else 1, config.encoder_widths)
        self.static_mlp = two_layer_mlp(embedding, latent, latent)
        self.motion_mlp = two_layer_mlp(embedding, latent, config.motion_axes)
        self.free_basis = nn.Parameter(torch.empty(latent, config.motion_axes))
        self.decoder = frame_decoder(latent, config.decoder_widths, 2 if config.warp_mean_frame else 1)
        self.register_buffer("toward_es", torch.ones(config.motion_axes))
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self:
            init.normal_(self.free_basis, std=self.config.latent_size**-0.5)
            init.ones_(self.toward_es)

    @property
    def basis(self) -> Tensor:
        """E: (latent_size, motion_axes), with orthonormal columns."""
        columns, triangle = torch.linalg.qr(self.free_basis.float())
        # QR is free to flip a column from one step, or one device, to the next.
        return columns * triangle.diagonal().sign()

    def encode(self, pixel_values: Tensor) -> tuple[Tensor, Tensor]:
        """The static latent (B, D), and the motion coefficients (B, T, K)."""
        return self._split(self._embed(pixel_values))

    def _embed(self, pixel_values: Tensor) -> Tensor:
        channels = [pixel_values, *(edge_shifts(pixel_values) if self.config.flow_channels else [])]
        frames = torch.stack(channels, -1).flatten(0, 1).permute(0, 3, 1, 2)
        return self.encoder(frames).unflatten(0, pixel_values.shape[:2])

    def _split(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        motion = self.motion_mlp(embeddings).float()
        if self.config.center_motion:
            motion = motion - motion.mean(1, keepdim=True)
        if self.config.normalize_motion:
            motion = motion * torch.rsqrt(motion.square().mean((1, 2), keepdim=True) + 1e-8)
        return self.static_mlp(embeddings.mean(1)), motion

    def render(self, static: Tensor, motion: Tensor, pixel_values: Tensor) -> Tensor:
        """Decode equation 1's latent, the static part plus E times the coefficients, into (B, T, H, W)."""
        latents = static[:, None] + (motion @ self.basis.T).to(static.dtype)
        decoded = self.decoder(latents.flatten(0, 1)).unflatten(0, motion.shape[:2]).float()
        if self.config.warp_mean_frame:
            return warp(pixel_values.mean(1, keepdim=True), _DISPLACEMENT_SCALE * decoded)
        return decoded[:, :, 0].sigmoid()

    def forward_windows(self, pixel_values: Tensor, labels: Labels | None) -> LmpOutput:
        """Any `labels`, even an empty dict, asks for the loss. Nothing in it is read."""
        embeddings = self._embed(pixel_values)
        static, motion = self._split(embeddings)
        loss_parts = None
        if labels is not None:
            pictures = self.render(static, torch.cat([torch.zeros_like(motion[:, :1]), motion], 1), pixel_values)
            loss_parts = reconstruction_loss(pictures[:, :1], pictures[:, 1:], pixel_values)
            if weight := self.config.contraction_weight:
                is_disturbed = self.training and self.config.disturbance
                seen = self.encode(disturbed(pixel_values, self.config.disturbance))[1] if is_disturbed else motion
                loss_parts["contraction"] = weight * contraction_loss(seen[..., 0], pixel_values)
        return LmpOutput(
            logits=motion,
            hidden_states=(embeddings,),
            loss_parts=loss_parts,
            trajectory=motion,
            toward_es=self.toward_es.expand_as(motion),
        )

    @torch.no_grad()
    def walk(self, frames: Tensor, steps: int = 7) -> Tensor:
        """The paper's figure 2, for one (T, H, W) clip: (K, steps, H, W) pictures along each motion axis in turn."""
        static, motion = self.encode(frames[None])
        low, high = motion[0].aminmax(dim=0)
        paths = motion[0].mean(0).repeat(len(low), steps, 1)
        for axis, path in enumerate(paths):
            path[:, axis] = torch.linspace(low[axis], high[axis], steps)
        return self.render(static.expand(len(paths), -1), paths, frames.expand(len(paths), -1, -1, -1)).clamp(0, 1)

    @torch.no_grad()
    def calibrate(self, clips: Iterable[Tensor]) -> None:
        self.toward_es.copy_(direction_of_contraction((self.encode(clip[None])[1][0], clip) for clip in clips))
