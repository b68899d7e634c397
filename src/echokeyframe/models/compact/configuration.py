from dataclasses import field

from echokeyframe.families.compact import CompactSettings
from echokeyframe.models.configuration import KeyframeConfig


class CompactConfig(CompactSettings, KeyframeConfig):
    """The default model: a small convolutional network over frames and their optical flow."""

    widths: list[int] = field(default_factory=lambda: [32, 48, 80])
    """Channels at a quarter, an eighth and a sixteenth of the image size."""
    temporal_width: int = 96
    layout_width: int = 0
    """Features of where things lie in the picture, which help to name the view and to tell a heart. 0 for none."""
    other_view: bool = False
    """Adds a class after `VIEWS`, for a heart in any other plane."""
    dropout: float = 0.0
    """In training, of the features from which a whole window's view and heart are judged."""
    dilations: list[int] = field(default_factory=lambda: [1, 2, 4, 8, 16, 3, 1])
    heat_width: float = 0.035
    """The standard deviation of the ED and ES heat targets, as a share of the cycle."""
