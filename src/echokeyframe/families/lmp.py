"""LMP's decoding."""

import math
from dataclasses import dataclass, fields, replace
from typing import ClassVar

from echokeyframe.decoding import Curves, Detection, TrajectorySettings, decode_trajectory
from echokeyframe.decoding.threshold import with_fallback
from echokeyframe.decoding.trajectory import FILTERS
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families.base import Settings


@dataclass(kw_only=True, eq=False, repr=False)
class LmpSettings(Settings):
    model_type: ClassVar[str] = "echokeyframe-lmp"

    image_size: int = 128

    ransac_draws: int = TrajectorySettings.ransac_draws
    inlier_degrees: float = TrajectorySettings.inlier_degrees
    smoothing_ms: float = TrajectorySettings.smoothing_ms
    cutoff_hz: float = TrajectorySettings.cutoff_hz
    low_power_share: float = TrajectorySettings.low_power_share
    prominence: float = TrajectorySettings.prominence
    filters: str = TrajectorySettings.filters
    fixed_axis: bool = TrajectorySettings.fixed_axis
    edge_slope: float = TrajectorySettings.edge_slope
    largest_roughness: float = TrajectorySettings.largest_roughness
    always_answer: bool = False
    """As in the paper, do not ask whether a heart is beating."""

    @property
    def needs_gate(self) -> bool:
        return not self.always_answer

    def check(self) -> None:
        super().check()
        if self.filters not in FILTERS:
            raise EchoKeyframeError(f"filters must be one of: {', '.join(FILTERS)}.")

    @property
    def trajectory_settings(self) -> TrajectorySettings:
        return TrajectorySettings(**{field.name: getattr(self, field.name) for field in fields(TrajectorySettings)})

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        settings = self.trajectory_settings
        if self.always_answer:
            settings = replace(settings, largest_roughness=math.inf)
        detection = decode_trajectory(curves["trajectory"], fps, curves["toward_es"][0], settings)
        if self.always_answer:
            return replace(detection, keyframes=with_fallback(detection.keyframes, detection.curves["phase"]))
        return detection
