"""From per-frame curves to events."""

from echokeyframe.decoding.detection import Curves, Detection, alternate, sure_view
from echokeyframe.decoding.heat import decode_heat
from echokeyframe.decoding.threshold import decode_threshold, global_extremes
from echokeyframe.decoding.trajectory import TrajectorySettings, decode_trajectory

__all__ = [
    "Curves",
    "Detection",
    "TrajectorySettings",
    "alternate",
    "decode_heat",
    "decode_threshold",
    "decode_trajectory",
    "global_extremes",
    "sure_view",
]
