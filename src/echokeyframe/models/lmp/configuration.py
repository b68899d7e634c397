from dataclasses import field, fields
from typing import Any

from echokeyframe.decoding import TrajectorySettings
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.models.base import KeyframeConfig


class LmpConfig(KeyframeConfig):
    """Latent Motion Profiling. The defaults are the paper's size."""

    model_type = "echokeyframe-lmp"

    image_size: int = 128
    latent_size: int = 512
    motion_axes: int = 2
    encoder_widths: list[int] = field(default_factory=lambda: [8, 32, 64, 64, 128, 256, 512])
    """The stem, then each stride-2 residual block."""
    decoder_widths: list[int] = field(default_factory=lambda: [256, 128, 64, 64, 32, 8])
    """Each stride-2 transposed convolution, starting from a 2 x 2 map."""

    center_motion: bool = False
    """A departure: take each clip's mean from its motion coefficients, so that they cannot carry anatomy."""
    normalize_motion: bool = False
    """A departure: scale each clip's motion coefficients to unit size."""
    flow_channels: bool = False
    """A departure: the encoder also sees how far edges lie from where they are in the clip's mean frame."""
    warp_mean_frame: bool = False
    """A departure: the decoder gives a displacement of the clip's mean frame, and need not learn to draw anatomy."""

    ransac_draws: int = TrajectorySettings.ransac_draws
    inlier_degrees: float = TrajectorySettings.inlier_degrees
    smoothing_ms: float = TrajectorySettings.smoothing_ms
    cutoff_hz: float = TrajectorySettings.cutoff_hz
    low_power_share: float = TrajectorySettings.low_power_share
    prominence: float = TrajectorySettings.prominence
    largest_roughness: float = TrajectorySettings.largest_roughness

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.image_size != 2 * 2 ** len(self.decoder_widths):
            raise EchoKeyframeError(
                f"{len(self.decoder_widths)} decoder_widths need an image_size of {2 * 2 ** len(self.decoder_widths)}."
            )

    @property
    def trajectory_settings(self) -> TrajectorySettings:
        return TrajectorySettings(
            **{setting.name: getattr(self, setting.name) for setting in fields(TrajectorySettings)}
        )
