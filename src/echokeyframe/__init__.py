"""Finds the end-diastole and end-systole frames of every beat in an echocardiography clip."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

from echokeyframe.errors import EchoKeyframeError

if TYPE_CHECKING:
    from echokeyframe.evaluation.metric import KeyframeMetric
    from echokeyframe.io import example_path
    from echokeyframe.models import CompactConfig, CompactModel, FrameOneConfig, FrameOneModel, LmpConfig, LmpModel
    from echokeyframe.pipeline import EchoKeyframePipeline, load
    from echokeyframe.plots import plot_result, write_annotated_video
    from echokeyframe.result import Result
    from echokeyframe.simulation import simulate

__version__ = "0.1.0"
__all__ = [
    "CompactConfig",
    "CompactModel",
    "EchoKeyframeError",
    "EchoKeyframePipeline",
    "FrameOneConfig",
    "FrameOneModel",
    "KeyframeMetric",
    "LmpConfig",
    "LmpModel",
    "Result",
    "example_path",
    "load",
    "model_path",
    "plot_result",
    "simulate",
    "write_annotated_video",
]

_HOMES = {
    "EchoKeyframePipeline": "pipeline",
    "KeyframeMetric": "evaluation.metric",
    "Result": "result",
    "example_path": "io",
    "load": "pipeline",
    "model_path": "hub",
    "plot_result": "plots",
    "simulate": "simulation",
    "write_annotated_video": "plots",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'echokeyframe' has no attribute '{name}'")
    return getattr(import_module(f"echokeyframe.{_HOMES.get(name, 'models')}"), name)


# transformers takes seconds to import, which `--help` and decoding workers must not pay. So the Auto classes and the
# task are registered as soon as anything imports it, or now if something already has.
register_post_import_hook(lambda _: import_module("echokeyframe.models"), "transformers")
register_post_import_hook(lambda _: import_module("echokeyframe.pipeline"), "transformers.pipelines")
