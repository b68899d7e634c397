"""A frame encoder for short training on simulated clips: ResNet stages on the compact model's optical flow."""

import torch
from torch import Tensor, nn
from transformers import ResNetConfig
from transformers.models.resnet.modeling_resnet import ResNetEncoder

from echokeyframe.models.compact.motion import FLOW_CHANNELS, PICTURE_CHANNELS, motion_features

_PICTURE_WIDTH = 16


class FlowEncoder(nn.Module):
    """The flow comes at a quarter of the image size, as the output of a ResNet's stem does, and takes its place."""

    def __init__(self, widths: list[int], depths: list[int]) -> None:
        super().__init__()
        width = _PICTURE_WIDTH + FLOW_CHANNELS
        self.picture_stem = nn.Conv2d(PICTURE_CHANNELS, _PICTURE_WIDTH, kernel_size=6, stride=4, padding=1)
        self.mix = nn.Sequential(nn.Conv2d(width, width, kernel_size=1), nn.ReLU(inplace=True))
        self.stages = ResNetEncoder(
            ResNetConfig(
                embedding_size=width,
                hidden_sizes=widths,
                depths=depths,
                layer_type="basic",
                downsample_in_first_stage=True,
            )
        )

    def forward(self, pixel_values: Tensor) -> Tensor:
        """(batch * frames, widths[-1]), from (batch, frames, size, size)."""
        with torch.autocast(pixel_values.device.type, enabled=False):
            features = motion_features(pixel_values.float())
        pictures, flow = (maps.flatten(0, 1).permute(0, 3, 1, 2).to(pixel_values.dtype) for maps in features)
        stem = self.picture_stem(pictures)
        return self.stages(self.mix(torch.cat([stem, flow.to(stem.dtype)], 1))).last_hidden_state.mean((2, 3))
