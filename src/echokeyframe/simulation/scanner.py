"""What the scanner does to the echoes."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.clip import Frames
from echokeyframe.simulation.noise import Image, log_uniform, smooth_field
from echokeyframe.simulation.probe import Probe


def degrade(rng: Generator, probe: Probe, frames: Image, fps: float) -> None:
    """Uneven gain, rib shadows, still clutter, flickering speckle and persistence, in place."""
    gain = np.exp(
        rng.uniform(0.05, 0.35) * smooth_field(rng, probe.shape, 4) + rng.normal(-0.1, 0.55) * (probe.depth - 0.5)
    )
    for _ in range(rng.poisson(0.45)):
        gain *= 1 - rng.uniform(0.4, 0.95) * np.exp(
            -(((probe.across - rng.uniform(-1.1, 1.1)) / rng.uniform(0.08, 0.35)) ** 2)
        )
    # Some sonographers turn the gain up until the brightest tissue is plain white.
    brightest = rng.uniform(1.1, 2.4) if rng.random() < 0.2 else rng.uniform(0.6, 1.1)
    gain = (gain * brightest / max(np.percentile((frames[0] * gain)[probe.inside], 98), 0.05)).astype(np.float32)
    near_field = rng.uniform(0, 0.6) ** 2 * np.exp(-probe.depth.clip(0, None) / rng.uniform(0.08, 0.35))
    haze = log_uniform(rng, 0.005, 0.26) * np.exp(0.5 * smooth_field(rng, probe.shape, 5))
    clutter = ((near_field + haze) * np.exp(0.2 * probe.speckle(rng) + 0.15 * probe.speckle(rng, 3))).astype(np.float32)
    gain *= (1 - clutter).clip(0.2, 1)
    flicker, hiss = log_uniform(rng, 0.012, 0.22), log_uniform(rng, 0.001, 0.04)
    memory, coarseness = rng.uniform(0, 0.6), rng.choice([1, 1.5, 2.2])
    persistence = float(np.exp(-1 / fps / log_uniform(rng, 0.003, 0.02)))
    noise = probe.speckle(rng, coarseness)
    for index, frame in enumerate(frames):
        noise = cv2.addWeighted(noise, memory, probe.speckle(rng, coarseness), (1 - memory**2) ** 0.5, 0)
        frame *= gain
        frame += clutter + noise * (flicker * frame + hiss)
        if index:
            cv2.addWeighted(frame, 1 - persistence, frames[index - 1], persistence, 0, dst=frame)


def display(rng: Generator, probe: Probe, frames: Image) -> Frames:
    """The grey map, the sector's edge and the annotations around it."""
    black = rng.uniform(0, 0.15) if rng.random() < 0.5 else 0
    levels = ((np.linspace(0, 1, 256) - black) / (1 - black)).clip(0, 1) ** log_uniform(rng, 0.6, 1.5)
    grey_map = (255 * levels * rng.uniform(0.3, 1) ** (rng.random() < 0.35)).astype(np.uint8)
    pictures = cv2.LUT(cv2.convertScaleAbs(np.maximum(frames, 0).reshape(-1, probe.shape[1]), alpha=255), grey_map)
    pictures = pictures.reshape(frames.shape)
    np.copyto(pictures, np.uint8(rng.integers(45) if rng.random() < 0.15 else 0), where=~probe.inside)
    if rng.random() < 0.4:
        _annotate(rng, pictures)
    return pictures


def _annotate(rng: Generator, pictures: Frames) -> None:
    count, height, width = pictures.shape
    overlay = np.zeros((height, width), np.uint8)
    for _ in range(rng.integers(1, 6)):
        corner = (int(rng.choice([0, 0.82]) * width), int(rng.uniform(0.05, 0.9) * height))
        cv2.putText(
            overlay, f"{rng.integers(100)} dB", corner, cv2.FONT_HERSHEY_PLAIN, height / 260, int(rng.integers(90, 255))
        )
    np.maximum(pictures, overlay, out=pictures)
    if rng.random() < 0.5:
        return
    # The trace is out of step with the beat on purpose: a model must read the heart.
    x = np.arange(width)
    spikes = np.exp(-((((x + rng.uniform(0, 99)) % (rng.uniform(0.1, 0.4) * width) - 3) / 1.2) ** 2))
    trace = np.stack([x, height * (rng.uniform(0.88, 0.97) - 0.07 * spikes)], -1).astype(np.int32)
    shade = int(rng.integers(90, 230))
    for picture, end in zip(pictures, np.linspace(rng.uniform(2, width / 2), width, count).astype(int), strict=True):
        cv2.polylines(picture, [trace[:end]], False, shade)
