"""The model families. Importing this registers them with the Auto classes."""

from transformers import AutoConfig, AutoModel

from echokeyframe.models.base import KeyframeModel
from echokeyframe.models.compact.configuration import CompactConfig
from echokeyframe.models.compact.modeling import CompactModel
from echokeyframe.models.configuration import KeyframeConfig
from echokeyframe.models.frameone.configuration import FrameOneConfig
from echokeyframe.models.frameone.modeling import FrameOneModel
from echokeyframe.models.lmp.configuration import LmpConfig
from echokeyframe.models.lmp.modeling import LmpModel
from echokeyframe.models.outputs import KeyframeOutput
from echokeyframe.models.pretrained import load_model

MODELS: dict[type[KeyframeConfig], type[KeyframeModel]] = {
    CompactConfig: CompactModel,
    FrameOneConfig: FrameOneModel,
    LmpConfig: LmpModel,
}
for _config, _model in MODELS.items():
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModel.register(_config, _model, exist_ok=True)

__all__ = [
    "MODELS",
    "CompactConfig",
    "CompactModel",
    "FrameOneConfig",
    "FrameOneModel",
    "KeyframeConfig",
    "KeyframeModel",
    "KeyframeOutput",
    "LmpConfig",
    "LmpModel",
    "load_model",
]
