"""FrameONE's windows and decoding."""

from dataclasses import dataclass, field
from typing import ClassVar

from echokeyframe.clip import VIEWS
from echokeyframe.decoding import Curves, Detection, decode_threshold, sure_view
from echokeyframe.decoding.threshold import with_fallback
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families.base import Settings


@dataclass(kw_only=True, eq=False, repr=False)
class FrameOneSettings(Settings):
    model_type: ClassVar[str] = "echokeyframe-frameone"

    image_size: int = 128
    window: int = 50
    window_overlap: int = 25
    taper_windows: bool = False

    views: list[str] = field(default_factory=lambda: ["A4C", "A2C", "PLAX", "PSAX"])
    """One view gives the paper's single-view model."""
    peak_window: int = 5
    threshold_margin: float = 0.1
    view_threshold: float = 0.9
    always_answer: bool = False
    """The paper's fallback: give the curve's extremes where no event is found, in place of `no_heartbeat`."""

    @property
    def needs_gate(self) -> bool:
        return not self.always_answer

    def check(self) -> None:
        super().check()
        if not self.views or not set(self.views) <= set(VIEWS):
            raise EchoKeyframeError(f"views must be some of: {', '.join(VIEWS)}.")

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        phase = curves["phase"]
        keyframes = decode_threshold(phase, self.peak_window, self.threshold_margin)
        if "heart" in curves and curves["heart"].mean() < 0.5:
            keyframes = []
        if self.always_answer:
            keyframes = with_fallback(keyframes, phase)
        view = sure_view(curves["view"], self.views, self.view_threshold) if "view" in curves else None
        return Detection(keyframes, {"phase": phase}, view)
