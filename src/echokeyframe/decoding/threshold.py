"""FrameONE's decoding: the peak of each stretch of the score curve on either side of one half."""

import numpy as np
from numpy.typing import NDArray

from echokeyframe.decoding.detection import alternate, true_runs
from echokeyframe.result import EventType, Keyframe

_EDGE_DISTANCE = 0.12
"""An extreme on the clip's first or last frame counts only if it is this near to 0 or 1."""


def decode_threshold(phase: NDArray, peak_window: int = 5, margin: float = 0.1) -> list[Keyframe]:
    """`phase` is 1 at ED and 0 at ES. A stretch must get `margin` beyond one half, which stops chatter around it."""
    sides: tuple[tuple[EventType, NDArray], ...] = (("ED", phase), ("ES", 1 - phase))
    keyframes = []
    for kind, score in sides:
        for run in true_runs(score > 0.5):
            frame = run.start + int(score[run].argmax())
            nearby = score[max(frame - peak_window // 2, 0) : frame + peak_window // 2 + 1]
            least = 1 - _EDGE_DISTANCE if frame in (0, len(phase) - 1) else 0.5 + margin
            if score[frame] >= max(least, nearby.max()):
                keyframes.append(Keyframe(kind, frame, float(2 * score[frame] - 1)))
    return alternate(keyframes)


def global_extremes(phase: NDArray) -> list[Keyframe]:
    """The paper's fallback, which answers for any curve."""
    ed, es = int(np.argmax(phase)), int(np.argmin(phase))
    return [] if ed == es else alternate([Keyframe("ED", ed, 0.0), Keyframe("ES", es, 0.0)])


def with_fallback(keyframes: list[Keyframe], phase: NDArray) -> list[Keyframe]:
    """Add the curve's extreme for each kind of event that was not found, so that no label goes unanswered."""
    found = {keyframe.type for keyframe in keyframes}
    return alternate([*keyframes, *(extreme for extreme in global_extremes(phase) if extreme.type not in found)])
