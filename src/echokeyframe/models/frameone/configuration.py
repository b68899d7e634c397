from dataclasses import field

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families.frameone import FrameOneSettings
from echokeyframe.models.configuration import KeyframeConfig


class FrameOneConfig(FrameOneSettings, KeyframeConfig):
    """FrameONE. The defaults are the paper's size, and the last row of its ablation table."""

    encoder_widths: list[int] = field(default_factory=lambda: [64, 128, 256, 512])
    encoder_depths: list[int] = field(default_factory=lambda: [2, 2, 2, 2])
    hidden_size: int = 256
    temporal_kernel: int = 3
    global_bases: int = 16
    local_bases: int = 8
    transformer_layers: int = 4
    attention_heads: int = 8
    feedforward_size: int = 1024
    dropout: float = 0.1

    use_iml: bool = True
    """Intra-view multi-task learning: the temporal convolution and the view head."""
    use_global_basis: bool = True
    use_local_basis: bool = True

    label_curve: str = "cosine"
    """How the score runs between ED and ES: "cosine" or "linear"."""
    keyframe_sigma: float = 2.0
    smooth_l1_beta: float = 1.0
    view_weight: float = 0.1
    igm_weight: float = 0.1
    penalty_weight: float = 0.1

    difference_init: bool = False
    """A departure: the temporal convolution starts as a central difference."""
    center_features: bool = False
    """A departure: take each window's mean from its frame features."""
    normalize_coefficients: bool = False
    """A departure: batch norm before and after the softmax coefficients."""
    change_channels: bool = False
    """A departure: two of the encoder's three channels hold change, in place of copies of the grey frame."""
    flow_encoder: bool = False
    """A departure: optical flow takes the place of the ResNet's stem, and the first stage halves the maps too."""
    heart_head: bool = False
    """A departure: one more output says whether a heart is beating at all."""

    def check(self) -> None:
        super().check()
        if self.temporal_kernel % 2 == 0 or self.temporal_kernel < 3:
            raise EchoKeyframeError("temporal_kernel must be odd and at least 3, or it would shift time.")
        if self.label_curve not in ("cosine", "linear"):
            raise EchoKeyframeError("label_curve must be 'cosine' or 'linear'.")
