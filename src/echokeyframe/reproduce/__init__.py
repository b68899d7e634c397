"""Runs the two papers' experiments, and lays out their tables and figures. Needs the `train` extra."""

from echokeyframe.errors import require_extra

require_extra("train")

from echokeyframe.reproduce.frameone import reproduce_frameone  # noqa: E402
from echokeyframe.reproduce.lmp import reproduce_lmp  # noqa: E402
from echokeyframe.reproduce.report import Report, Table  # noqa: E402

__all__ = ["Report", "Table", "reproduce_frameone", "reproduce_lmp"]
