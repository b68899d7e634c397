"""One quick look at a feed's latest frames: a single pass of the network, over as few pictures as will do."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from echokeyframe.clip import Clip, Frames
from echokeyframe.decoding import Detection
from echokeyframe.flow import Detector
from echokeyframe.inference import predict_curves
from echokeyframe.loading import crops_to_analyse
from echokeyframe.preprocessing import Framing, find_framing, has_coherent_motion, new_pictures
from echokeyframe.windows import resample


class Glancer:
    """What one network is shown of a feed. Each frame is cut down once, with a framing that is held while it fits."""

    def __init__(self, detector: Detector, kept_frames: int) -> None:
        self._settings, self._network = detector.settings, detector.network
        self._framing: Framing | None = None
        self._pictures: deque[Frames] = deque(maxlen=kept_frames)

    def add(self, frame: Frames) -> None:
        if self._framing:
            self._pictures.extend(self._framing.apply(frame[None]))

    def reframe(self, recent: Clip, kept: Sequence[Frames], crop: Sequence[int] | None, may_hold: bool) -> None:
        """Find the heart in `recent`. If it has moved, cut down all the `kept` frames again."""
        settings = self._settings.preprocessing
        framing = find_framing(recent, settings, crops_to_analyse(recent, settings, crop)[0])
        if not (may_hold and self._framing and self._framing.is_like(framing)):
            self._framing = framing
            self._pictures.clear()
            for frame in kept:
                self.add(frame)

    def glance(self, span: int, stride: int, fps: float | None) -> Detection:
        """The events in the last `span` frames, counted from the first of them, seen at every `stride`th frame."""
        pictures = np.stack(list(self._pictures)[-span:])
        starts = np.flatnonzero(new_pictures(pictures))
        middles = starts + (np.diff(starts, append=span) - 1) / 2
        # A feed that repeats its pictures has done some of the thinning already.
        step = max(round(stride * len(starts) / span), 1)
        picks = np.arange((len(starts) - 1) % step, len(starts), step)
        shown = pictures[starts[picks]]
        if not has_coherent_motion(shown):
            return Detection([])
        (curves,) = predict_curves(self._settings, self._network, [shown])
        if len(shown) < span:
            curves = {name: resample(curve, middles[picks], span) for name, curve in curves.items()}
        return self._settings.decode(curves, fps)
