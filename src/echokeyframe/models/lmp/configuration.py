from dataclasses import field

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families.lmp import LmpSettings
from echokeyframe.models.configuration import KeyframeConfig


class LmpConfig(LmpSettings, KeyframeConfig):
    """Latent Motion Profiling. The defaults are the paper's size."""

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
    contraction_weight: float = 0.0
    """A departure: one more loss term turns the first motion axis toward contraction, in every view alike."""
    disturbance: float = 0.0
    """A departure: for that term, the encoder sees a spoiled clip. This scales its sway, and 0 turns all of it off."""

    def check(self) -> None:
        super().check()
        if self.image_size != 2 * 2 ** len(self.decoder_widths):
            raise EchoKeyframeError(
                f"{len(self.decoder_widths)} decoder_widths need an image_size of {2 * 2 ** len(self.decoder_widths)}."
            )
