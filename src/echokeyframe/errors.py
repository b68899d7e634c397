"""The errors that users see."""

from importlib.util import find_spec

_EXTRA_MODULES = {"train": ("accelerate", "datasets", "evaluate"), "demo": ("gradio",)}


class EchoKeyframeError(Exception):
    """An input, model or setting cannot be used. The message names it and the cause."""


class NotACineError(EchoKeyframeError):
    """A sound file that holds no 2D cine, such as a still, a report or an M-mode strip."""


def require_extra(extra: str) -> None:
    """Raise one line that names the install command, unless the extra is installed."""
    if not all(find_spec(module) for module in _EXTRA_MODULES[extra]):
        raise EchoKeyframeError(
            f"This needs the '{extra}' extra. In the echokeyframe folder, run: pip install \".[{extra}]\""
        )
