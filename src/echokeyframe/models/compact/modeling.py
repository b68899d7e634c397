import torch
from torch import Tensor, nn
from torch.nn import functional as F

from echokeyframe.clip import VIEWS
from echokeyframe.decoding import Curves, Detection, decode_heat, sure_view
from echokeyframe.models.base import KeyframeModel, KeyframeOutput, Labels, masked_mean
from echokeyframe.models.compact.configuration import CompactConfig
from echokeyframe.models.compact.layers import Context, Residual, SpaceConv, TimeConv
from echokeyframe.models.compact.motion import FLOW_CHANNELS, PICTURE_CHANNELS, motion_features

_CURVES = ("phase", "systole", "ed", "es", "heart")
_NARROWEST_HEAT = 0.6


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
        self.head = nn.Linear(width, len(_CURVES))
        self.clip_head = nn.Sequential(
            nn.Linear(2 * coarse + width, width), nn.ReLU(), nn.Linear(width, len(VIEWS) + 1)
        )
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.copy_(torch.tensor([0, 0, -2, -2, 2]))
        self.post_init()

    def forward(self, pixel_values: Tensor, labels: Labels | None = None) -> KeyframeOutput:
        with torch.autocast(pixel_values.device.type, enabled=False):
            pictures, flow = motion_features(pixel_values.float())
        maps = self.encoder(torch.cat([self.picture_stem(pictures.to(self.dtype)), flow.to(self.dtype)], -1)).flatten(
            2, 3
        )
        mean, peak = maps.mean(2), maps.amax(2)
        pooled = torch.cat([mean, peak, mean - mean.mean(1, keepdim=True)], -1)
        features = self.temporal(self.project(pooled[:, :, None, None]))[:, :, 0, 0]
        whole_clip = self.clip_head(torch.cat([mean, peak, features], -1).mean(1, keepdim=True) / 4).float()
        logits = dict(zip(_CURVES, self.head(features).float().unbind(-1), strict=True))
        logits["heart"] = logits["heart"] + whole_clip[..., -1]
        view = whole_clip[:, 0, :-1]
        curves = {name: value.sigmoid() for name, value in logits.items()}
        curves["view"] = view.softmax(-1)[:, None].expand(-1, pixel_values.shape[1], -1)
        return KeyframeOutput.of(curves, None if labels is None else self._loss(logits, view, labels))

    def _loss(self, logits: dict[str, Tensor], view: Tensor, labels: Labels) -> dict[str, Tensor]:
        def part(name: str, target: Tensor, mask: Tensor) -> Tensor:
            return masked_mean(F.binary_cross_entropy_with_logits(logits[name], target, reduction="none"), mask)

        spread = (self.config.heat_width * labels["cycle"]).clamp_min(_NARROWEST_HEAT)
        heat = {name: torch.exp(-0.5 * (labels[f"{name}_distance"] / spread) ** 2) for name in ("ed", "es")}
        # Where there is no heart there is no event, so the heat curves learn to stay low there too.
        heat_mask = labels["mask"] + 0.5 * labels["heart_mask"] * (1 - labels["heart"])
        view_loss = F.cross_entropy(view, labels["view"].clamp_min(0), reduction="none")
        return {
            "phase": part("phase", labels["phase"], labels["mask"]),
            "systole": 0.5 * part("systole", labels["systole"], labels["mask"]),
            "ed": part("ed", heat["ed"] * labels["heart"], heat_mask),
            "es": part("es", heat["es"] * labels["heart"], heat_mask),
            "heart": 0.5 * part("heart", labels["heart"], labels["heart_mask"]),
            "view": 0.12 * masked_mean(view_loss, labels["view"] >= 0),
        }

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        keyframes = decode_heat(curves["ed"], curves["es"], curves["systole"], curves["heart"])
        shown = {name: curves[name] for name in _CURVES}
        return Detection(keyframes, shown, sure_view(curves["view"], VIEWS, self.config.view_threshold))
