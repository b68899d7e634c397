"""Bundled checkpoints, model cards and uploads."""

from echokeyframe.hub.cards import CAMUS_LICENSE, render_card
from echokeyframe.hub.locations import BUNDLED, DEFAULT_MODEL, is_repo_id, locate_model

__all__ = ["BUNDLED", "CAMUS_LICENSE", "DEFAULT_MODEL", "is_repo_id", "locate_model", "render_card"]
