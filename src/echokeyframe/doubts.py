"""How far a clip's events can be trusted, and what the user is told about it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from echokeyframe.beats import Heartbeat, Keyframe
from echokeyframe.clip import ClipInfo, Frames
from echokeyframe.decoding import Detection, alternate
from echokeyframe.decoding.evidence import agreement
from echokeyframe.ecg import cross_check
from echokeyframe.notices import Notice
from echokeyframe.preprocessing import MIN_PICTURES, Prepared, has_coherent_motion, roughness
from echokeyframe.result import Result, build_result
from echokeyframe.windows import resample

SEVERAL_PANELS = Notice("several_panels", "The picture has several panels, and only the one in `crop` was analysed.")

REVIEW_BELOW = 0.92
"""Beats with less confidence need a person. On real hearts this flags about one in nine."""
_REVIEW_REFUSAL_BELOW = 0.8
"""Lower, since a wrong refusal leaves a clip out, where wrong frames would be measured."""

_UNSURE_BEATS = Notice("low_confidence", "The model is unsure of these frames: check them by eye.", needs_review=True)
_UNSURE_REFUSAL = Notice("low_confidence", "No heartbeat was found, but there may be one.", needs_review=True)
_TOO_FEW_FRAMES = Notice("too_few_frames", f"It has under {MIN_PICTURES} distinct frames, too few to show a beat.")
_JUMBLED = Notice("jumbled_frames", "Each frame is unlike the next: they may be out of order.", needs_review=True)
_SCENE_CUTS = Notice("scene_cuts", "The clip has cuts, and each scene was analysed alone.")
_FREEZE = Notice("freeze", "The picture freezes for a while, so no duration is given across that.")
_REPEATS = Notice("repeated_frames", "Some frames are repeats, so times may be those of an export and not of the scan.")
_IMPLAUSIBLE_RATE = Notice(
    "implausible_rate", "The heart rate is implausible: the clip may be a slow-motion or sped-up export."
)
_RATE_MISMATCH = Notice(
    "rate_mismatch", "The header's heart rate is far from this one: the frame times or the beats may be wrong."
)
_HEART_IN_PART = Notice("heart_in_part", "A beating heart is in view for only part of the clip.")

_SLOWEST_BPM, _FASTEST_HUMAN_BPM, _FASTEST_MOUSE_BPM = 28, 240, 800
_FASTEST_PLAYBACK_FPS = 61
_LARGEST_RATE_RATIO = 1.5
_MOST_REPEATED = 0.1
_MOST_WITHOUT_HEART = 0.15
_JUMBLED_ROUGHNESS = 1.7
_JUMBLED_CONFIDENCE = 0.5
_JUMBLE_SAMPLE = 48
_AGREEMENT_RANGE = (0.6, 0.9)
"""A model that agrees with the gate on less than the first share of events is wrong if the gate is right."""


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
        evidence=deciding[0].evidence,
    )


def choose_panel(detections: Sequence[Detection]) -> int:
    """The panel whose beats are surest or, where none has any, the one whose refusal is least sure."""

    def merit(index: int) -> tuple[bool, float]:
        found, confidence = detections[index].keyframes, detections[index].confidence
        return bool(found), confidence if found else -confidence

    return max(range(len(detections)), key=merit)


def heed_gate(detection: Detection, gate: Detection) -> Detection:
    """A model's detection, in the light of the compact model's. Both are in the source's own frames.

    The gate decides whether a heart is beating. The model's events are as sure as the gate's, where they agree.
    """
    if not gate.keyframes:
        return replace(detection, keyframes=[], confidence=gate.confidence, notices=gate.notices)
    if not detection.keyframes:
        return replace(detection, confidence=1 - gate.confidence, notices=gate.notices)
    shared = agreement(gate.keyframes, detection.keyframes, len(gate.curves["heart"]))
    confidence = gate.confidence * float(np.interp(shared, _AGREEMENT_RANGE, (0, 1)))
    # Either may be right where they differ, so the gate's own doubt is some hope for the model.
    return replace(detection, confidence=max(confidence, (1 - gate.confidence) / 2), notices=gate.notices)


def judged_result(clip: ClipInfo, prepared: Prepared, detection: Detection) -> Result:
    """The result for a detection, with its confidence and every notice."""
    keyframes = detection.keyframes
    ecg_notices, ecg_factor = cross_check(clip, keyframes)
    confidence = detection.confidence * ecg_factor
    notices = [*prepared.notices, *detection.notices, *ecg_notices]
    if _is_jumbled(prepared.frames[:_JUMBLE_SAMPLE]):
        notices.append(_JUMBLED)
        confidence = min(confidence, _JUMBLED_CONFIDENCE)
    if keyframes:
        notices += _picture_notices(clip, prepared, detection)
        notices += _rate_notices(clip, Heartbeat(clip, keyframes, prepared.freezes).bpm)
    elif 1 < len(prepared.frames) < MIN_PICTURES:
        notices.append(_TOO_FEW_FRAMES)
    if confidence < (REVIEW_BELOW if keyframes else _REVIEW_REFUSAL_BELOW):
        notices.append(_UNSURE_BEATS if keyframes else _UNSURE_REFUSAL)
    return build_result(clip, keyframes, prepared.crop, detection.view, notices, confidence, prepared.freezes)


def _is_jumbled(frames: Frames) -> bool:
    """Noise is rough too, but has no pattern that comes back."""
    return len(frames) >= MIN_PICTURES and roughness(frames) > _JUMBLED_ROUGHNESS and has_coherent_motion(frames)


def _picture_notices(clip: ClipInfo, prepared: Prepared, detection: Detection) -> Iterator[Notice]:
    if prepared.cuts:
        yield _SCENE_CUTS
    if prepared.freezes:
        yield _FREEZE
    unfrozen = clip.n_frames - sum(map(len, prepared.freezes))
    if 1 - len(prepared.frames) / unfrozen > _MOST_REPEATED:
        yield _REPEATS
    if "heart" in detection.curves and np.mean(detection.curves["heart"] < 0.5) > _MOST_WITHOUT_HEART:
        yield _HEART_IN_PART


def _rate_notices(clip: ClipInfo, bpm: float | None) -> Iterator[Notice]:
    if not bpm or not clip.fps:
        return
    # A mouse's rate is believed only if the times cannot be those of playback.
    is_playback = clip.timing == "timestamps" and clip.fps <= _FASTEST_PLAYBACK_FPS
    if not _SLOWEST_BPM <= bpm <= (_FASTEST_HUMAN_BPM if is_playback else _FASTEST_MOUSE_BPM):
        yield _IMPLAUSIBLE_RATE
    if clip.scanner_bpm and max(bpm / clip.scanner_bpm, clip.scanner_bpm / bpm) > _LARGEST_RATE_RATIO:
        yield _RATE_MISMATCH
