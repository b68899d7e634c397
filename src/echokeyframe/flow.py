"""The one flow: file, `Clip`, `Prepared`, curves, keyframes, `Result`. No torch.

The pipeline, the processor, the command and `live` are shells around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from echokeyframe.decoding import Curves, Detection
from echokeyframe.doubts import SEVERAL_PANELS, choose_panel, heed_gate, judged_result
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.families import Settings
from echokeyframe.inference import Network, clip_passes, run_passes
from echokeyframe.io import Source, source_name
from echokeyframe.loading import Loaded, ReadOptions, load_source
from echokeyframe.preprocessing import Prepared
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
        curves: Sequence[Curves | None] = known or [None] * len(clips)
        if self.gate is None:
            return self._best_panels([[panel.prepared for panel in clip.panels] for clip in clips], curves)
        opinions = self.gate._best_panels(
            [[panel.for_gate or panel.prepared for panel in clip.panels] for clip in clips], [None] * len(clips)
        )
        jobs = [
            clip_passes(self.settings, clip.panels[opinion.panel].prepared, None if opinion.panel else first)
            for clip, opinion, first in zip(clips, opinions, curves, strict=True)
        ]
        detections = run_passes(self.settings, self.network, jobs)
        return [
            replace(heed_gate(detection, opinion), panel=opinion.panel)
            for detection, opinion in zip(detections, opinions, strict=True)
        ]

    def _best_panels(self, clips: Sequence[Sequence[Prepared]], known: Sequence[Curves | None]) -> list[Detection]:
        """Analyse every panel of each clip, and choose one. `known` is about each clip's first panel."""
        jobs = [
            clip_passes(self.settings, prepared, None if number else first)
            for panels, first in zip(clips, known, strict=True)
            for number, prepared in enumerate(panels)
        ]
        detections, best = iter(run_passes(self.settings, self.network, jobs)), []
        for panels in clips:
            candidates = list(islice(detections, len(panels)))
            number = choose_panel(candidates)
            best.append(replace(candidates[number], panel=number))
        return best

    def report(self, loaded: Loaded, detection: Detection, return_curves: bool = False) -> Result:
        """Step 3: the result, with its times, confidence and warnings."""
        if loaded.other_panels:
            detection = replace(detection, notices=(SEVERAL_PANELS, *detection.notices))
        result = judged_result(loaded.clip, loaded.panels[detection.panel].prepared, detection)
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
