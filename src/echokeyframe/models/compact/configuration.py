from dataclasses import field

from echokeyframe.models.base import KeyframeConfig


class CompactConfig(KeyframeConfig):
    """The default model: a small convolutional network over frames and their optical flow."""

    model_type = "echokeyframe-compact"

    widths: list[int] = field(default_factory=lambda: [32, 48, 80])
    """Channels at a quarter, an eighth and a sixteenth of the image size."""
    temporal_width: int = 96
    dilations: list[int] = field(default_factory=lambda: [1, 2, 4, 8, 16, 3, 1])
    longest_cycle: int | None = 66
    mirrored_window: int = 40
    heat_width: float = 0.035
    """The standard deviation of the ED and ES heat targets, as a share of the cycle."""
    view_threshold: float = 0.95
