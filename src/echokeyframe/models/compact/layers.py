"""Layers over (batch, frames, height, width, channels), which is `channels_last` for both space and time."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from echokeyframe.models.compact.motion import time_mean

_USUAL_REMOVED = 0.7
"""The share of each place's mean over time that is taken away. Change then stands out, and some anatomy is left."""


class _ConvNorm(nn.Module):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        self.norm = nn.BatchNorm2d(conv.out_channels, momentum=0.03)

    def _convolve(self, maps: Tensor) -> Tensor:
        maps = maps.permute(0, 3, 1, 2)
        if self.norm.training:
            return self.norm(self.conv(maps)).permute(0, 2, 3, 1)
        # Folding the norm into the weights saves a pass over the activations.
        conv, norm = self.conv, self.norm
        # torch's own `fuse_conv_bn_weights` returns new parameters, which would cut the gradient of a frozen norm.
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)  # type: ignore[arg-type, operator]
        weight, bias = conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale  # type: ignore[operator]
        return F.conv2d(maps, weight, bias, conv.stride, conv.padding, conv.dilation).permute(0, 2, 3, 1)


class SpaceConv(_ConvNorm):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> None:
        padding = dilation * ((kernel - stride + 1) // 2)
        super().__init__(nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False))

    def forward(self, video: Tensor) -> Tensor:
        return self._convolve(video.flatten(0, 1)).unflatten(0, video.shape[:2])


class TimeConv(_ConvNorm):
    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__(nn.Conv2d(inputs, outputs, (3, 1), 1, (dilation, 0), (dilation, 1), bias=False))

    def forward(self, video: Tensor) -> Tensor:
        return self._convolve(video.flatten(2, 3)).unflatten(2, video.shape[2:4])


class Residual(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, video: Tensor) -> Tensor:
        return video + self.layer(video).relu()


class Context(nn.Module):
    """Works out once for a whole clip what lies where, and turns each place's channels up or down to match."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.near = nn.Conv2d(width, width, 3, padding=1)
        self.far = nn.Conv2d(width, width, 3, padding=2, dilation=2)
        self.whole = nn.Conv2d(width, width, 1)
        self.norm = nn.GroupNorm(1, width)
        self.steer = nn.Conv2d(width, 2 * width, 1)

    def forward(self, video: Tensor) -> Tensor:
        usual = time_mean(video)[:, 0]
        layout = F.relu(self.near(self.norm(usual.permute(0, 3, 1, 2))))
        layout = layout + F.relu(self.far(layout) + self.whole(layout.mean((2, 3), keepdim=True)))
        gain, offset = self.steer(layout).permute(0, 2, 3, 1).chunk(2, -1)
        gain = 2 * gain.sigmoid()  # From 0 to 2, and 1 before it has learnt anything.
        # (video - share * usual) * gain + offset, in one pass over the video.
        return torch.addcmul((offset - _USUAL_REMOVED * usual * gain)[:, None], video, gain[:, None])
