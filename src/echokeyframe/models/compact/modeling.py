from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization as init

from echokeyframe.clip import VIEWS
from echokeyframe.families.compact import FRAME_CURVES
from echokeyframe.models.base import KeyframeModel
from echokeyframe.models.compact.configuration import CompactConfig
from echokeyframe.models.compact.layers import Context, Residual, SpaceConv, TimeConv
from echokeyframe.models.compact.motion import FLOW_CHANNELS, PICTURE_CHANNELS, motion_features
from echokeyframe.models.losses import Labels, masked_mean
from echokeyframe.models.outputs import KeyframeOutput

_SHRINK = 16
"""From the picture to the encoder's last map."""
_SUMMARY_SCALE = 1 / 4
"""Residual sums grow to about 4, and the heads for the whole window have no norm of their own."""
_NARROWEST_HEAT = 0.6
"""In frames. A narrower bump could fall between two frames and vanish."""
_LOSS_WEIGHTS = {"phase": 1.0, "systole": 0.5, "ed": 1.0, "es": 1.0, "heart": 0.7, "view": 0.2}
"""The view's is small, since its loss is the largest and no event depends on it."""
_NO_HEART_HEAT_WEIGHT = 0.5
_HEART_SMOOTHING = 0.01
"""Aiming short of 0 and 1 keeps the network from growing surer on what only drawn clips have in common."""
_STARTING_LOGITS = {"phase": 0.0, "systole": 0.0, "ed": -2.0, "es": -2.0, "heart": 2.0}
"""Few frames are events, and most show a heart."""
_STARTING_HEAD_SCALE = 0.1


@dataclass
class CompactOutput(KeyframeOutput):
    """`logits` holds those of phase, systole, ed, es and heart. Each curve is their sigmoid, (batch, frames)."""

    phase: Tensor | None = None
    """1 at ED and 0 at ES."""
    systole: Tensor | None = None
    """The chance that the frame lies between ED and ES."""
    ed: Tensor | None = None
    """Heat: a bump that peaks at each ED."""
    es: Tensor | None = None
    heart: Tensor | None = None
    """The chance that a beating heart is in view."""
    view: Tensor | None = None
    """(batch, frames, classes): the chance of each of `VIEWS` and of any other. It is the same all through a window."""


class CompactModel(KeyframeModel):
    """Gives each frame's phase, its chance of being in systole, ED and ES heat, whether a heart beats, and the view."""

    config: CompactConfig
    config_class = CompactConfig

    def __init__(self, config: CompactConfig) -> None:
        super().__init__(config)
        fine, middle, coarse = config.widths
        width = config.temporal_width
        self.picture_stem = SpaceConv(PICTURE_CHANNELS, fine - FLOW_CHANNELS, kernel=6, stride=4)
        self.encoder = nn.Sequential(
            SpaceConv(fine, fine, kernel=1),
            nn.ReLU(inplace=True),
            SpaceConv(fine, middle, stride=2),
            nn.ReLU(inplace=True),
            Residual(TimeConv(middle, middle)),
            Context(middle),
            Residual(SpaceConv(middle, middle)),
            SpaceConv(middle, coarse, stride=2),
            nn.ReLU(inplace=True),
            Residual(TimeConv(coarse, coarse, dilation=2)),
            Context(coarse),
            Residual(SpaceConv(coarse, coarse)),
        )
        self.project = SpaceConv(3 * coarse, width, kernel=1)
        self.temporal = nn.Sequential(
            *(
                Residual(nn.Sequential(TimeConv(width, width, dilation), nn.ReLU(), SpaceConv(width, width, kernel=1)))
                for dilation in config.dilations
            )
        )
        self.head = nn.Linear(width, len(FRAME_CURVES))
        places = (config.image_size // _SHRINK) ** 2
        self.layout = nn.Linear(places * coarse, config.layout_width) if config.layout_width else None
        view_classes = len(VIEWS) + 1 if config.other_view else len(VIEWS)
        self.clip_head = nn.Sequential(
            nn.Linear(2 * coarse + width + config.layout_width, width), nn.ReLU(), nn.Linear(width, view_classes + 1)
        )
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self.head:
            bound = _STARTING_HEAD_SCALE / self.head.in_features**0.5
            init.uniform_(self.head.weight, -bound, bound)
            init.copy_(self.head.bias, torch.tensor([_STARTING_LOGITS[name] for name in FRAME_CURVES]))

    def forward_windows(self, pixel_values: Tensor, labels: Labels | None) -> CompactOutput:
        with torch.autocast(pixel_values.device.type, enabled=False):
            pictures, flow = motion_features(pixel_values.float())
        stem = torch.cat([self.picture_stem(pictures.to(self.dtype)), flow.to(self.dtype)], -1)
        maps = self.encoder(stem).flatten(2, 3)
        mean, peak = maps.mean(2), maps.amax(2)
        pooled = torch.cat([mean, peak, mean - mean.mean(1, keepdim=True)], -1)
        features = self.temporal(self.project(pooled[:, :, None, None]))[:, :, 0, 0]
        whole_clip = self._judge_window(maps, torch.cat([mean, peak, features], -1))
        logits = dict(zip(FRAME_CURVES, self.head(features).float().unbind(-1), strict=True))
        logits["heart"] = logits["heart"] + whole_clip[..., -1]
        view = whole_clip[:, 0, :-1]
        curves = {name: value.sigmoid() for name, value in logits.items()}
        curves["view"] = view.softmax(-1)[:, None].expand(-1, pixel_values.shape[1], -1)
        return CompactOutput(
            logits=torch.stack(list(logits.values()), -1),
            hidden_states=(pooled, features),
            loss_parts=None if labels is None else self._loss(logits, view, labels),
            **curves,
        )

    def _judge_window(self, maps: Tensor, per_frame: Tensor) -> Tensor:
        """(batch, 1, classes + 1): the logits of each view, and last that of a beating heart."""
        summary = per_frame.mean(1) * _SUMMARY_SCALE
        if self.layout is not None:
            layout = self.layout(maps.mean(1).flatten(1) * _SUMMARY_SCALE).relu()
            summary = torch.cat([summary, layout], -1)
        summary = F.dropout(summary, self.config.dropout, self.training)
        return self.clip_head(summary).float()[:, None]

    def _loss(self, logits: dict[str, Tensor], view: Tensor, labels: Labels) -> dict[str, Tensor]:
        def part(name: str, target: Tensor, mask: Tensor) -> Tensor:
            return masked_mean(F.binary_cross_entropy_with_logits(logits[name], target, reduction="none"), mask)

        spread = (self.config.heat_width * labels["cycle"]).clamp_min(_NARROWEST_HEAT)
        heat = {name: torch.exp(-0.5 * (labels[f"{name}_distance"] / spread) ** 2) for name in ("ed", "es")}
        # Where there is no heart there is no event, so the heat curves learn to stay low there too.
        heat_mask = labels["mask"] + _NO_HEART_HEAT_WEIGHT * labels["heart_mask"] * (1 - labels["heart"])
        is_known_view = (labels["view"] >= 0) & (labels["view"] < view.shape[-1])
        view_loss = F.cross_entropy(view, labels["view"] * is_known_view, reduction="none")
        parts = {
            "phase": part("phase", labels["phase"], labels["mask"]),
            "systole": part("systole", labels["systole"], labels["mask"]),
            "ed": part("ed", heat["ed"] * labels["heart"], heat_mask),
            "es": part("es", heat["es"] * labels["heart"], heat_mask),
            "heart": part("heart", labels["heart"].clamp(_HEART_SMOOTHING, 1 - _HEART_SMOOTHING), labels["heart_mask"]),
            "view": masked_mean(view_loss, is_known_view),
        }
        return {name: _LOSS_WEIGHTS[name] * loss for name, loss in parts.items()}
