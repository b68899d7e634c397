"""How far a clip's events can be trusted, and what the user is told about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echokeyframe.clip import ClipInfo
from echokeyframe.decoding import Detection, alternate
from echokeyframe.ecg import cross_check
from echokeyframe.notices import Notice
from echokeyframe.preprocessing import Prepared
from echokeyframe.result import Keyframe, Result, build_result
from echokeyframe.windows import resample

SEVERAL_PANELS = Notice("several_panels", "The picture has several panels, and only the one in `crop` was analysed.")

_USUAL_BPM = (28, 240)
_DOUBTFUL_SCORE = 0.5
_RATE_MISMATCH = 1.5
_MOST_REPEATED = 0.1
_MOST_WITHOUT_HEART = 0.15


def join_scenes(prepared: Prepared, scenes: Sequence[slice], detections: Sequence[Detection]) -> Detection:
    """One detection in the source's own frames, from each scene's in its distinct pictures."""
    positions = prepared.positions
    keyframes: list[Keyframe] = []
    curves: dict[str, np.ndarray] = {}
    for scene, detection in zip(scenes, detections, strict=True):
        found = [key._replace(frame=int(positions[scene.start + key.frame])) for key in detection.keyframes]
        if found:
            keyframes += [found[0]._replace(after_gap=bool(keyframes)), *found[1:]]
        for name, curve in detection.curves.items():
            curves.setdefault(name, np.zeros((len(positions), *curve.shape[1:])))[scene] = curve
    deciding = [detection for detection in detections if detection.keyframes] or detections
    views = {detection.view for detection in deciding}
    return Detection(
        keyframes=alternate(keyframes),
        curves={name: resample(curve, positions, prepared.n_frames) for name, curve in curves.items()},
        view=views.pop() if len(views) == 1 else None,
        axis=deciding[0].axis,
        confidence=min(detection.confidence for detection in deciding),
        notices=tuple(dict.fromkeys(notice for detection in deciding for notice in detection.notices)),
    )


def choose_panel(detections: Sequence[Detection]) -> int:
    """The panel whose beats are surest or, where none has any, the one whose refusal is least sure."""

    def merit(index: int) -> tuple[bool, float]:
        found, confidence = detections[index].keyframes, detections[index].confidence
        return bool(found), confidence if found else -confidence

    return max(range(len(detections)), key=merit)


def heed_gate(detection: Detection, gate: Detection) -> Detection:
    """A model's detection, in the light of the compact model's. Both are in the source's own frames."""
    keyframes = detection.keyframes if gate.keyframes else []
    return replace(detection, keyframes=keyframes, confidence=gate.confidence, notices=gate.notices)


def judged_result(clip: ClipInfo, prepared: Prepared, detection: Detection) -> Result:
    """The result for a detection, with its confidence and every notice."""
    notices = [*prepared.notices, *detection.notices]
    if detection.keyframes:
        plain = build_result(clip, detection.keyframes, prepared.crop)
        notices += _doubts(clip, prepared, detection, plain["heart_rate_bpm"])
    ecg_notices, ecg_factor = cross_check(clip, detection.keyframes)
    confidence = detection.confidence * ecg_factor
    return build_result(clip, detection.keyframes, prepared.crop, detection.view, notices + ecg_notices, confidence)


def _doubts(clip: ClipInfo, prepared: Prepared, detection: Detection, bpm: float | None) -> list[Notice]:
    doubts = []
    if prepared.cuts:
        doubts.append(Notice("scene_cuts", "The clip has cuts, and each scene was analysed alone."))
    if 1 - len(prepared.frames) / clip.n_frames > _MOST_REPEATED:
        text = "Some frames are repeats, so times may be those of an export and not of the scan."
        doubts.append(Notice("repeated_frames", text))
    if bpm and not _USUAL_BPM[0] <= bpm <= _USUAL_BPM[1]:
        text = "The heart rate is implausible: the clip may be a slow-motion or sped-up export."
        doubts.append(Notice("implausible_rate", text))
    if bpm and clip.scanner_bpm and max(bpm / clip.scanner_bpm, clip.scanner_bpm / bpm) > _RATE_MISMATCH:
        text = "The header's heart rate is far from this one: the frame times or the beats may be wrong."
        doubts.append(Notice("rate_mismatch", text))
    if "heart" in detection.curves and np.mean(detection.curves["heart"] < _DOUBTFUL_SCORE) > _MOST_WITHOUT_HEART:
        doubts.append(Notice("heart_in_part", "A beating heart is in view for only part of the clip."))
    if np.median([keyframe.score for keyframe in detection.keyframes]) < _DOUBTFUL_SCORE:
        doubts.append(Notice("low_scores", "Most events have low scores: check them by eye."))
    return doubts
