"""Runs any model over a whole prepared clip."""

from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from echokeyframe.clip import Frames
from echokeyframe.decoding import Curves, Detection
from echokeyframe.models import KeyframeModel
from echokeyframe.preprocessing import Prepared, has_coherent_motion
from echokeyframe.result import cycle_length
from echokeyframe.windows import merge_windows, plan_windows, resample

_SLOW_STRIDE = 3
_FRAMES_PER_PASS = 256


def find_keyframes(model: KeyframeModel, prepared: Prepared) -> Detection:
    """Events and curves, indexed by the source's own frames."""
    frames = prepared.frames
    if not has_coherent_motion(frames):
        return Detection([])
    detection = model.decode(predict_curves(model, frames), prepared.fps)
    longest = model.config.longest_cycle
    if longest and len(frames) > 0.6 * longest and not _has_usual_pace(detection, longest):
        slow = model.decode(_predict_slowly(model, frames), prepared.fps)
        if slow.keyframes and (cycle_length(slow.keyframes) or len(frames)) > 0.9 * longest:
            detection = slow
    positions = prepared.positions
    return replace(
        detection,
        keyframes=[keyframe._replace(frame=int(positions[keyframe.frame])) for keyframe in detection.keyframes],
        curves={name: resample(curve, positions, int(positions[-1]) + 1) for name, curve in detection.curves.items()},
    )


@torch.inference_mode()
def predict_curves(model: KeyframeModel, frames: Frames) -> Curves:
    config = model.config
    windows = plan_windows(len(frames), config.window, config.window_overlap)
    per_pass = max(_FRAMES_PER_PASS // config.window, 1)
    outputs: dict[str, list[np.ndarray]] = {}
    for start in range(0, len(windows), per_pass):
        batch = torch.from_numpy(np.stack([frames[window] for window in windows[start : start + per_pass]]))
        for name, curve in model(batch.to(model.device, model.dtype).div_(255)).curves.items():
            outputs.setdefault(name, []).extend(curve.float().cpu().numpy())
    return {name: merge_windows(windows, values, config.taper_windows) for name, values in outputs.items()}


def _has_usual_pace(detection: Detection, longest: int) -> bool:
    cycle = cycle_length(detection.keyframes)
    return cycle is not None and cycle <= longest and fmean(keyframe.score for keyframe in detection.keyframes) > 0.5


def _predict_slowly(model: KeyframeModel, frames: Frames) -> Curves:
    picks = np.linspace(0, len(frames) - 1, len(frames) // _SLOW_STRIDE + 1).round().astype(int)
    return {name: resample(curve, picks, len(frames)) for name, curve in predict_curves(model, frames[picks]).items()}
