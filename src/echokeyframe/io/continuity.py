"""Checks that pictures follow one another in time, for the sources whose format does not say so."""

import cv2
import numpy as np

from echokeyframe.clip import Frames
from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.notices import Notice

_AXES_ADVICE = (
    "the picture holds stillest along what should be its height or width. "
    "Time must be first in an array, as (T, H, W), and last in NIfTI, as (W, H, T)."
)
_AXIS_ORDER = Notice("axis_order", f"The axes may be in another order: {_AXES_ADVICE}", needs_review=True)
_SAMPLES_AN_AXIS = 24
_STEP = 3
"""In samples: an eighth of an axis."""
_LEAST_BACKGROUND = 0.1
"""The share of the picture that never changes, around a sector."""
_STEADIER = 1.5
"""How much less a picture must vary along one axis than along both others, for that axis to be time."""
_LEAST_VARIATION = 0.005
"""An axis with a smaller share of the variance is a plain pattern, and shows nothing about time."""

_THUMBNAIL = (64, 64)
_COARSE = (7, 7)
"""Detail coarser than this is the fan's shape and the gain, which unrelated pictures share."""
_MOST_PAIRS = 64
_FLAT = 2
"""Levels of detail that are only noise."""
_MOST_CHANGING = 0.8
"""Pixels count if their spread reaches this share of the 90th percentile."""
_LEAST_LIKENESS = 0.2
"""Neighbouring frames of real cines correlate at 0.25 or more, and one view of different hearts at 0.11 or less."""
_UNLIKE_SHARE = 1 / 3
"""An edited clip has a few cuts, but fewer than this."""


def check_time_is_first(frames: Frames) -> list[Notice]:
    """The sector and its background stay in place, so a cine varies far less over time than across or down.

    An edited or tightly cropped clip can look otherwise, so only a clear case is refused. The rest get a warning.
    """
    picks = [np.linspace(0, length - 1, min(length, _SAMPLES_AN_AXIS)).astype(int) for length in frames.shape]
    sample = frames[np.ix_(*picks)].astype(np.float32)
    variances = np.array([sample.var(axis).mean() for axis in range(3)])
    steadiest = 1 + int(variances[1:].argmin())
    is_plain = variances[steadiest] <= _LEAST_VARIATION * sample.var()
    if is_plain or min(sample.shape) <= _STEP or _lead(variances, steadiest) < _STEADIER:
        return []

    # A cut adds much to the variance, but nothing to the usual step.
    step_lead = _lead(np.array([_usual_step(sample, axis) for axis in range(3)]), steadiest)
    has_background = np.mean(np.ptp(sample, axis=steadiest) <= _FLAT) > _LEAST_BACKGROUND
    if step_lead > _STEADIER and has_background:
        raise EchoKeyframeError(f"its axes are in another order: {_AXES_ADVICE}")
    return [_AXIS_ORDER] if step_lead > 1 else []


def check_related(frames: Frames) -> list[Notice]:
    """Numbered files may be the stills of a study, in which the anatomy jumps from one picture to the next."""
    starts = np.unique(np.linspace(0, len(frames) - 2, _MOST_PAIRS).astype(int))
    before, after = (np.stack([_detail(frame) for frame in frames[starts + step]]) for step in (0, 1))
    # Text, scales and the fan's edge are the same on any picture from one scanner, so only what changes counts.
    spread = np.concatenate([before, after]).std(0)
    changes = spread > _MOST_CHANGING * np.percentile(spread, 90)
    before, after = before[:, changes], after[:, changes]
    scale = np.linalg.norm(before, axis=1) * np.linalg.norm(after, axis=1)
    is_unlike = (before * after).sum(1) < _LEAST_LIKENESS * scale
    if is_unlike.mean() > _UNLIKE_SHARE:
        raise NotACineError("its pictures are unrelated stills, not the frames of one cine.")
    return []


def _usual_step(sample: np.ndarray, axis: int) -> float:
    slices = np.moveaxis(sample, axis, 0)
    return float(np.median(np.abs(slices[_STEP:] - slices[:-_STEP]).mean((1, 2))))


def _lead(amounts: np.ndarray, axis: int) -> float:
    """How many times less one axis has than either of the others."""
    return float(np.delete(amounts, axis).min() / (amounts[axis] + 1e-6))


def _detail(frame: Frames) -> np.ndarray:
    small = cv2.resize(frame, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = small - cv2.blur(small, _COARSE)
    # At even contrast, a few bright edges cannot outweigh the anatomy.
    return detail / (cv2.blur(np.abs(detail), _COARSE) + _FLAT)
