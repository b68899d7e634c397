"""Runs any model over a whole prepared clip."""

import math
from statistics import fmean

import numpy as np
import torch

from echokeyframe.clip import Frames
from echokeyframe.decoding import Curves, Detection, alternate
from echokeyframe.models import KeyframeModel
from echokeyframe.preprocessing import Prepared, has_coherent_motion, split_scenes
from echokeyframe.result import Keyframe, cycle_length
from echokeyframe.windows import merge_windows, plan_windows, resample

_SLOW_STRIDE = 3
_SURE_SCORE = 0.6
_DOUBTFUL_HEART = (0.3, 0.95)
_FRAMES_PER_PASS = 256


def find_keyframes(model: KeyframeModel, prepared: Prepared) -> Detection:
    """Events and curves, indexed by the source's own frames. Each scene is judged alone."""
    positions = prepared.positions
    keyframes: list[Keyframe] = []
    curves: dict[str, np.ndarray] = {}
    beating = []
    for scene in split_scenes(prepared.cuts, len(positions)):
        detection = _look(model, prepared.frames[scene], prepared.fps)
        found = [key._replace(frame=int(positions[scene.start + key.frame])) for key in detection.keyframes]
        if found:
            keyframes += [found[0]._replace(after_gap=bool(keyframes)), *found[1:]]
            beating.append(detection)
        for name, curve in detection.curves.items():
            curves.setdefault(name, np.zeros((len(positions), *curve.shape[1:])))[scene] = curve
    views = {detection.view for detection in beating}
    return Detection(
        alternate(keyframes),
        {name: resample(curve, positions, prepared.n_frames) for name, curve in curves.items()},
        views.pop() if len(views) == 1 else None,
        (beating[0] if beating else detection).axis,
    )


def _look(model: KeyframeModel, frames: Frames, fps: float | None) -> Detection:
    if not has_coherent_motion(frames):
        return Detection([])
    curves = predict_curves(model, frames)
    if 0 < model.config.mirrored_window < len(frames) and _is_heart_in_doubt(curves):
        mirrored = predict_curves(model, frames[..., ::-1])
        curves = {name: (curve + mirrored[name]) / 2 for name, curve in curves.items()}
    first = model.decode(curves, fps)
    return _slow_look(model, frames, fps, first) or first


@torch.inference_mode()
def predict_curves(model: KeyframeModel, frames: Frames) -> Curves:
    config = model.config
    windows = plan_windows(len(frames), config.window, config.window_overlap)
    per_pass = max(_FRAMES_PER_PASS // config.window, 1)
    outputs: dict[str, list[np.ndarray]] = {}
    for start in range(0, len(windows), per_pass):
        batch = torch.from_numpy(np.stack([frames[window] for window in windows[start : start + per_pass]]))
        pixels = batch.to(model.device, model.dtype).div_(255)
        sides = [pixels, pixels.flip(-1)] if pixels.shape[1] <= config.mirrored_window else [pixels]
        for name, curve in model(torch.cat(sides)).curves.items():
            outputs.setdefault(name, []).extend(curve.float().unflatten(0, (len(sides), -1)).mean(0).cpu().numpy())
    return {name: merge_windows(windows, values, config.taper_windows) for name, values in outputs.items()}


def _is_heart_in_doubt(curves: Curves) -> bool:
    return "heart" in curves and _DOUBTFUL_HEART[0] < curves["heart"].mean() < _DOUBTFUL_HEART[1]


def _mean_score(detection: Detection) -> float:
    return fmean([keyframe.score for keyframe in detection.keyframes] or [0])


def _slow_look(model: KeyframeModel, frames: Frames, fps: float | None, first: Detection) -> Detection | None:
    """A beat of many frames barely changes from one to the next, and is clearer at a lower rate."""
    longest, count = model.config.longest_cycle, len(frames)
    if not longest or count < 0.6 * longest:
        return None
    if (cycle_length(first.keyframes) or math.inf) <= longest and _mean_score(first) > _SURE_SCORE:
        return None
    picks = np.linspace(0, count - 1, count // _SLOW_STRIDE + 1).round().astype(int)
    curves = predict_curves(model, frames[picks])
    slow = model.decode({name: resample(curve, picks, count) for name, curve in curves.items()}, fps)
    is_slow = (cycle_length(slow.keyframes) or 0) > 0.9 * longest
    return slow if is_slow and _mean_score(slow) > max(_SURE_SCORE, _mean_score(first) - 0.1) else None
