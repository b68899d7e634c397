"""Finds the end-diastole and end-systole frames of every beat in an echocardiography clip."""

from importlib import import_module as _import
from typing import Any as _Any

import lazy_loader as _lazy
from wrapt import register_post_import_hook as _after_import

from echokeyframe.errors import EchoKeyframeError as _Error
from echokeyframe.errors import require_extra as _require_extra

__version__ = "0.2.0"

# `__init__.pyi` lists the exports. Each is imported when it is first used.
_export, _, __all__ = _lazy.attach_stub(__name__, __file__)
_NEED_TRAIN_EXTRA = ("KeyframeMetric", "RESULT_FEATURES", "evaluate_model")


def __dir__() -> list[str]:
    """Only what can be imported here, since `help` asks for every name."""
    try:
        _require_extra("train")
    except _Error:
        return [name for name in __all__ if name not in _NEED_TRAIN_EXTRA]
    return __all__


def __getattr__(name: str) -> _Any:
    if name in _NEED_TRAIN_EXTRA:
        _require_extra("train")
    return _export(name)


# transformers takes seconds to import, which the command must not pay. So the Auto classes and the task are
# registered as soon as anything imports it, or now if something already has.
_after_import(lambda _: _import("echokeyframe.processor"), "echokeyframe.models")
_after_import(lambda _: _import("echokeyframe.models"), "transformers")
_after_import(lambda _: _import("echokeyframe.pipeline"), "transformers.pipelines")
