"""Checking a results table in a browser, clip by clip. Needs the `demo` extra."""

from echokeyframe.errors import require_extra

require_extra("demo")

from echokeyframe.review.app import launch, running  # noqa: E402

__all__ = ["launch", "running"]
