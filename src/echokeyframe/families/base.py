"""What the flow needs to know about any model."""

from collections.abc import Generator
from dataclasses import dataclass, fields
from typing import ClassVar, TypeVar

from echokeyframe.clip import Frames
from echokeyframe.decoding import Curves, Detection
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.preprocessing import Preprocessing

FORMAT_VERSION = 1

_Outcome = TypeVar("_Outcome")
Passes = Generator[Frames, Curves, _Outcome]
"""Work that needs the network: `curves = yield frames` asks for the curves of any (T, size, size) frames.

Asking in this way lets the flow answer many clips' requests in one batch, from torch or from ONNX Runtime.
"""


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """The keys of config.json that act before and after the network. Each family's config inherits its settings.

    A key that changes what the network computes belongs in the config instead, where it ties the ONNX graph.
    """

    model_type: ClassVar[str]

    format_version: int = FORMAT_VERSION
    image_size: int = Preprocessing.image_size
    focus_on_motion: bool = Preprocessing.focus_on_motion
    turn_upright: bool = Preprocessing.turn_upright
    resize_only: bool = Preprocessing.resize_only
    window: int = 256
    """The most frames that the network sees at once."""
    window_overlap: int = 48
    taper_windows: bool = True
    """Trust a window less toward its ends, where it has less context."""

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(**{field.name: getattr(self, field.name) for field in fields(Preprocessing)})

    @property
    def needs_gate(self) -> bool:
        """Whether the bundled compact model is also asked, to say if a heart is beating and how sure the result is."""
        return False

    def check(self) -> None:
        """Raise `EchoKeyframeError` for a value that cannot be used."""
        if self.format_version > FORMAT_VERSION:
            raise EchoKeyframeError(
                f"This checkpoint has format version {self.format_version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade echokeyframe."
            )
        if not 0 <= self.window_overlap < self.window:
            raise EchoKeyframeError("window_overlap must be at least 0 and less than window.")

    def find_events(self, frames: Frames, fps: float | None) -> Passes[Detection]:
        """The events of one scene. A family overrides this to take further looks at a doubtful one."""
        curves = yield frames
        return self.decode(curves, fps)

    def decode(self, curves: Curves, fps: float | None) -> Detection:
        """The events in one scene's curves."""
        raise NotImplementedError
