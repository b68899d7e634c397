"""Analyses a visitor's file, in memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from echokeyframe.clip import Clip
from echokeyframe.detector import open_detector
from echokeyframe.editor.reel import Opened
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import BUNDLED
from echokeyframe.io import ClipReader, usable_cores
from echokeyframe.result import Result, failed_result
from echokeyframe.tables import content_id_of

MAX_FRAMES = 3000


class Analyst:
    """The models on offer. They run on the CPU: they are small, and Apple's GPU aborts if threads share it."""

    def __init__(self, extra_models: Sequence[str] = ()) -> None:
        locations = {name: name for name in BUNDLED}
        for place in extra_models:
            short_name = f"yours: {Path(place).name}"
            locations[f"yours: {place}" if short_name in locations else short_name] = place
        self.detectors = {name: open_detector(place, "cpu", usable_cores()) for name, place in locations.items()}

    def detect(self, name: str, data: bytes, model: str) -> Result:
        """The result for a file's bytes. One that cannot be read gives the status `error`."""
        try:
            return self.detectors[model](_decode(name, data))
        except EchoKeyframeError as error:
            return failed_result(name, str(error))

    def open(self, name: str, data: bytes, model: str) -> Opened:
        """A file's bytes, ready for the editor. Raises `EchoKeyframeError` if they cannot be read."""
        if model not in self.detectors:
            raise EchoKeyframeError(f"This demo has no model '{model}'. Reload the page.")
        clip = _decode(name, data)
        result = self.detectors[model](clip, return_curves=True)
        phase = result.pop("curves").get("phase", [])
        return Opened(f"{name} · {model}", data, clip, result, result, phase, content_id_of(data))


def _decode(name: str, data: bytes) -> Clip:
    reader = ClipReader(data, threads=usable_cores())
    try:
        # One frame more than the limit is enough to refuse a long video.
        for part in reader.parts(MAX_FRAMES + 1):
            if part.n_frames > MAX_FRAMES:
                break
        else:
            return replace(Clip.of(part.frames, reader.info), source=name)
    except EchoKeyframeError as error:
        # Bytes have no name, so the reader's message starts with a stand-in.
        raise EchoKeyframeError(f"{name}: {str(error).partition(': ')[2]}") from None
    raise EchoKeyframeError(
        f"{name}: the demo takes up to {MAX_FRAMES:,} frames. Use `echokeyframe detect` for longer clips."
    )
