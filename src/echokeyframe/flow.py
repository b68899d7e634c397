"""The one flow: file, `Clip`, `Prepared`, curves, keyframes, `Result`. No torch.

The pipeline, the processor, the command and `live` are shells around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echokeyframe.decoding import Curves, Detection
from echokeyframe.doubts import heed_gate, judged_result
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.families import Settings
from echokeyframe.inference import Network, clip_passes, run_passes
from echokeyframe.io import Source, source_name
from echokeyframe.loading import Loaded, ReadOptions, load_source
from echokeyframe.result import Result, failed_result

_CURVE_DECIMALS = 4
_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Detector:
    """A checkpoint's settings and a network that runs its weights. `detector.open_detector` makes one by name."""

    settings: Settings
    network: Network
    gate: "Detector | None" = None
    """The bundled compact model, which says whether a heart is beating for a model that cannot."""

    def __call__(
        self, source: Source, options: ReadOptions = _DEFAULT_OPTIONS, return_curves: bool = False, threads: int = 1
    ) -> Result:
        """The result for one clip. `threads` is how many frames may be decoded at once.

        Raises:
            EchoKeyframeError: the source cannot be read.
        """
        loaded = self.load(source, options, threads)
        (detection,) = self.find([loaded])
        return self.report(loaded, detection, return_curves)

    def attempt(
        self,
        source: Source,
        options: ReadOptions = _DEFAULT_OPTIONS,
        return_curves: bool = False,
        threads: int = 1,
        may_skip: bool = False,
    ) -> Result:
        """As a call, but a source that cannot be read gives `error`, or with `may_skip`, `skipped` if it is no cine."""
        try:
            return self(source, options, return_curves, threads)
        except EchoKeyframeError as error:
            return unreadable_result(source, error, may_skip)

    def load(self, source: Source, options: ReadOptions = _DEFAULT_OPTIONS, threads: int = 1) -> Loaded:
        """Step 1: read and prepare a source. Raises `EchoKeyframeError` if it cannot be read."""
        for_gate = self.gate.settings.preprocessing if self.gate else None
        return load_source(source, options, self.settings.preprocessing, for_gate, threads)

    def find(self, clips: Sequence[Loaded], known: Sequence[Curves] | None = None) -> list[Detection]:
        """Step 2: find the events of a batch. `known` holds each clip's curves, if the network has given them."""
        jobs = [
            clip_passes(self.settings, clip.prepared, None if known is None else known[number])
            for number, clip in enumerate(clips)
        ]
        detections = run_passes(self.settings, self.network, jobs)
        if self.gate is None:
            return detections
        opinions = self.gate.find([Loaded(clip.clip, clip.for_gate or clip.prepared) for clip in clips])
        return list(map(heed_gate, detections, opinions))

    def report(self, loaded: Loaded, detection: Detection, return_curves: bool = False) -> Result:
        """Step 3: the result, with its times, confidence and warnings."""
        result = judged_result(loaded.clip, loaded.prepared, detection)
        if return_curves:
            curves = detection.curves.items()
            result["curves"] = {name: np.round(curve.astype(float), _CURVE_DECIMALS).tolist() for name, curve in curves}
            if detection.axis:
                result["curves"]["axis"] = detection.axis
        return result


def unreadable_result(source: Source, error: EchoKeyframeError, may_skip: bool = False) -> Result:
    """The result for one of many sources that could not be read. With `may_skip`, a non-cine is no error."""
    is_skipped = may_skip and isinstance(error, NotACineError)
    return failed_result(source_name(source), str(error), "skipped" if is_skipped else "error")


__all__ = ["Detector", "Loaded", "ReadOptions", "unreadable_result"]
