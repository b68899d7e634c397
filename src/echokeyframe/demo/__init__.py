"""The Gradio demo. Needs the `demo` extra."""

from echokeyframe.errors import require_extra

require_extra("demo")

from echokeyframe.demo.app import launch, running  # noqa: E402

__all__ = ["launch", "running"]
