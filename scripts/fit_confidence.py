"""Fit the weights that turn a compact model's evidence into its confidence, on simulated clips that it never saw.

    python scripts/fit_confidence.py MODEL [--clips 3000]

It prints three keys for the model's config.json. The clips are longer than those of training, as real ones are, and
include filmed, compressed, zoomed and unsteady ones.
"""

import argparse
import json
import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from tqdm import trange

from echokeyframe.beats import Keyframe
from echokeyframe.data.simulated import SHORT_LOOP
from echokeyframe.detector import open_detector
from echokeyframe.metrics import match_events
from echokeyframe.simulation import NO_HEART, VIEW_SHARES, Cine, simulate
from echokeyframe.simulation.noise import log_uniform, pick

RIGHT_F1 = 0.8
RIDGE = 0.05
"""Keeps signs that say the same thing from taking large and opposite weights."""


def draw_clip(seed: int) -> tuple[Cine, float]:
    """A validation clip, and its frames a cycle."""
    rng = np.random.default_rng(seed)
    cycle = log_uniform(rng, 6, 60)
    systole_only = rng.random() < 0.2 and cycle > 16
    count = None if systole_only else int(np.clip(cycle * log_uniform(rng, 1, 6), 10, 110))
    view = pick(rng, VIEW_SHARES)
    if (systole_only or count < SHORT_LOOP) and view == NO_HEART:
        view = pick(rng, VIEW_SHARES)  # Other organs are seldom stored so briefly.
    options = {"view": view, "frames_per_cycle": cycle, "n_frames": count, "systole_only": systole_only}
    return simulate(seed, size=120, split="validation", **options), cycle


def is_right(cine: Cine, cycle: float, keyframes: Sequence[Keyframe]) -> bool:
    if cine.view == NO_HEART:
        return not keyframes
    tolerance = math.ceil(cycle / 10)
    first, last = np.flatnonzero(cine.in_view)[[0, -1]]
    hits = errors = 0
    for kind, truth in (("ED", cine.ed_frames), ("ES", cine.es_frames)):
        found = [keyframe.frame for keyframe in keyframes if keyframe.type == kind]
        matched = {index for _, index in match_events(truth, found, tolerance)}
        extra = [frame for index, frame in enumerate(found) if index not in matched]
        # An event on the edge may be one that lies just outside.
        errors += len(truth) - len(matched) + sum(first + tolerance < frame < last - tolerance for frame in extra)
        hits += len(matched)
    return 2 * hits >= RIGHT_F1 * (2 * hits + errors)


def fit(cases: Sequence[tuple[Mapping[str, float], bool]]) -> dict[str, float]:
    names = list(cases[0][0])
    signs = np.array([[1, *evidence.values()] for evidence, _ in cases])
    outcomes = np.array([right for _, right in cases], float)

    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = signs @ weights
        loss = np.logaddexp(0, logits).sum() - outcomes @ logits + RIDGE * weights @ weights
        return loss, signs.T @ (expit(logits) - outcomes) + 2 * RIDGE * weights

    weights = minimize(loss_and_slope, np.zeros(signs.shape[1]), jac=True).x
    return dict(zip(["bias", *names], weights.round(2).tolist(), strict=True))


def fit_confidence(model: str, clips: int) -> dict[str, dict[str, float]]:
    detector = open_detector(model)
    # Beats that would be refused are cases too.
    detector.settings.heart_threshold = detector.settings.lone_beat_threshold = 0
    hearts, beats, refusals = [], [], []
    for seed in trange(clips, unit="clip", disable=None):
        cine, cycle = draw_clip(seed)
        (detection,) = detector.find([detector.load(cine.frames)])
        case = (detection.evidence, is_right(cine, cycle, detection.keyframes))
        if detection.keyframes:
            beats.append(case)
            hearts.append((detection.evidence, cine.view != NO_HEART))
        elif detection.evidence:
            refusals.append(case)
    return {"beat_weights": fit(beats), "heart_weights": fit(hearts), "refusal_weights": fit(refusals)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--clips", type=int, default=3000)
    print(json.dumps(fit_confidence(**vars(parser.parse_args())), indent=2))
