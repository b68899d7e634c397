"""FrameONE's frame encoder, a ResNet-18."""

import re

from safetensors.torch import load_file
from transformers import ResNetConfig, ResNetModel
from transformers.utils import cached_file

from echokeyframe.errors import EchoKeyframeError

_TIMM_TO_TRANSFORMERS = (
    (r"^conv1\.", "embedder.embedder.convolution."),
    (r"^bn1\.", "embedder.embedder.normalization."),
    (r"^layer(\d)\.(\d)\.", lambda match: f"encoder.stages.{int(match[1]) - 1}.layers.{match[2]}."),
    (r"\.conv(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.normalization."),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
    (r"^resnet\.", ""),
)


def build_resnet(widths: list[int], depths: list[int]) -> ResNetModel:
    return ResNetModel(ResNetConfig(embedding_size=widths[0], hidden_sizes=widths, depths=depths, layer_type="basic"))


def load_resnet_weights(resnet: ResNetModel, repo: str) -> None:
    """`repo` is a Hub repo or a folder that holds a ResNet-18 in timm's naming or in that of transformers."""
    weights = {}
    for name, weight in load_file(str(cached_file(repo, "model.safetensors"))).items():
        for pattern, replacement in _TIMM_TO_TRANSFORMERS:
            name = re.sub(pattern, replacement, name)
        if not name.startswith(("fc.", "classifier.")):
            weights[name] = weight
    try:
        resnet.load_state_dict(weights)
    except RuntimeError as error:
        raise EchoKeyframeError(
            f"{repo}: these weights do not fit the encoder, which must be a full-width ResNet-18."
        ) from error
