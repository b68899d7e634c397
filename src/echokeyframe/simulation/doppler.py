"""Colour and tissue Doppler, as they look once a picture is reduced to its luminance."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.noise import Image, smooth_field
from echokeyframe.simulation.phantom import Phantom
from echokeyframe.simulation.probe import Probe, pixel_grid
from echokeyframe.simulation.rhythm import Rhythm, Series


def _emptying_rate(rhythm: Rhythm, times: Series) -> Series:
    """About 1 at peak ejection, and negative while the ventricle fills."""
    return (rhythm.contraction(times + 0.015) - rhythm.contraction(times - 0.015)) / 0.03 / 5


def add_colour_flow(
    rng: Generator, probe: Probe, phantom: Phantom, rhythm: Rhythm, times: Series, frames: Image
) -> None:
    pixels = pixel_grid(probe.shape)
    valve = phantom.leaflets[0].open[-1] if phantom.leaflets else phantom.centre
    x, y = np.clip(valve, 0, np.array(probe.shape[::-1]) - 1).astype(int)
    box = (np.abs(probe.across - probe.across[y, x] * 0.6) < rng.uniform(0.25, 0.75)) & (
        np.abs(probe.depth - probe.depth[y, x]) < rng.uniform(0.18, 0.42)
    )
    border = cv2.morphologyEx(box.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2))).astype(bool)

    def jet(spread: float) -> Image:
        centre = valve + rng.normal(0, spread * phantom.radius, 2)
        near = np.exp(-((pixels - centre) ** 2).sum(-1) / (phantom.radius * rng.uniform(0.35, 1.3)) ** 2)
        return (near * (rng.choice([-1, 1]) + 0.6 * smooth_field(rng, probe.shape, 9))).astype(np.float32)

    inflow, outflow, border_shade = jet(0.12), jet(0.3), rng.uniform(0.1, 0.9)
    floor, priority = rng.uniform(0.07, 0.35), np.percentile(frames[0][box | border], rng.uniform(55, 97))
    dim, bright, turbulence = rng.uniform(0.1, 0.35), rng.uniform(0.15, 0.6), rng.uniform(0.15, 0.6)
    # Readers black out flow where they can see its colour. A grey export keeps its brightness.
    shown = 0.0 if rng.random() < 0.6 else 1.0
    lag_s = rng.uniform(-0.02, 0.04)
    for frame, rate in zip(frames, _emptying_rate(rhythm, times - lag_s).tolist(), strict=True):
        velocity = abs(rate) * (outflow if rate > 0 else inflow) * (1 + turbulence * probe.speckle(rng, 2.5))
        speed = np.abs(velocity + 0.07 * probe.speckle(rng, 4))
        np.copyto(
            frame,
            shown * (dim + bright * np.minimum(speed, 1) + 0.08 * (velocity > 0)),
            where=box & (speed > floor) & (frame < priority),
        )
        frame[border] = border_shade


def add_tissue_colour(
    rng: Generator, probe: Probe, phantom: Phantom, rhythm: Rhythm, times: Series, frames: Image
) -> None:
    toward = (cv2.resize(phantom.motion, probe.shape[::-1]) * probe.beam).sum(-1)
    toward /= np.abs(toward).max() + 1e-6
    gain, wash = rng.uniform(-0.5, 0.7, 2), rng.uniform(0, 0.25)
    for frame, rate in zip(frames, _emptying_rate(rhythm, times).tolist(), strict=True):
        velocity = np.tanh(3 * rate * toward + 0.2 * probe.speckle(rng, 4))
        frame += np.abs(velocity) * (frame + wash) * np.where(velocity > 0, *gain.astype(np.float32))
