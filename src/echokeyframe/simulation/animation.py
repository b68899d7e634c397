"""Sets a phantom in motion: walls, valves, breathing and the sonographer's hand."""

import cv2
import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.drawing import SUBPIXEL_BITS, sample, subpixel
from echokeyframe.simulation.noise import Image, log_uniform, smooth_field, wander
from echokeyframe.simulation.phantom import Phantom
from echokeyframe.simulation.probe import Probe, pixel_grid
from echokeyframe.simulation.rhythm import Rhythm, Series


def animate(
    rng: Generator, probe: Probe, phantom: Phantom, rhythm: Rhythm | None, times: Series, unsteadiness: float
) -> Image:
    """(T, H, W) echo strength. With no rhythm, nothing beats."""
    offsets = _probe_motion(rng, probe, times, unsteadiness)
    if rhythm is None:
        # A heart must stand still. Other organs change shape at no steady rate, as the probe fans.
        changes = 0 if phantom.is_heart else rng.uniform(0.1, 0.6)
        drift = wander(rng, times, log_uniform(rng, 0.1, 0.8), 1)[:, 0] if rng.random() < 0.5 else breath(rng, times)
        posed = rng.uniform(0.3, 0.7) + changes * drift
        offsets += weighted_sum(0.5 - posed[:, None], [phantom.motion])
        frames = _looks(rng, probe, phantom, posed, posed, 0 * times, times)
        _draw_leaflets(rng, probe, phantom, frames, 0 * times + rng.choice([0, 0.7]), 0 * times, flutter=0)
    else:
        position = rhythm.cycle_position(times)
        opening = rhythm.inflow_opening(times, resting=rng.uniform(0.1, 0.65))
        offsets += _wall_motion(rng, probe, phantom, rhythm, times) + _swing(rng, probe, phantom, position)
        frames = _looks(rng, probe, phantom, rhythm.contraction(times), position, opening, times)
        _draw_leaflets(rng, probe, phantom, frames, opening, rhythm.outflow_opening(times), flutter=0.012)
    pixels = pixel_grid(probe.shape)
    for frame, offset in zip(frames, offsets, strict=True):
        frame[:] = sample(frame, pixels + cv2.resize(offset, probe.shape[::-1]))
    if phantom.shadows is not None:
        frames *= phantom.shadows
    return frames


def breath(rng: Generator, times: Series) -> Series:
    """Between -1 and 1, with a rest after each breath out. Babies breathe as fast as an adult's heart beats."""
    angle = 2 * np.pi * times / log_uniform(rng, 0.6, 4.5) + rng.uniform(0, 7)
    return 2 * ((1 + np.sin(angle)) / 2) ** rng.uniform(1, 2.5) - 1


def draw_curtain(rng: Generator, probe: Probe, frames: Image, times: Series) -> None:
    """Lung comes in from one side with each breath and hides what lies behind it, in place."""
    edge = rng.uniform(0.45, 0.95) + rng.uniform(0.1, 0.45) * breath(rng, times)
    across = probe.across * rng.choice([-1, 1])
    hidden = ((across - edge[:, None, None]).astype(np.float32) / rng.uniform(0.1, 0.4) + 0.5).clip(0, 1)
    haze = rng.uniform(0.02, 0.4) * np.exp(0.2 * probe.speckle(rng) - 2 * probe.depth)
    frames += (haze.astype(np.float32) - frames) * hidden * (probe.depth > rng.uniform(0.05, 0.25))


def sweep(rng: Generator, probe: Probe, phantom: Phantom, frames: Image, times: Series) -> None:
    """Tilt the probe through the tissue, in place: what lies around the heart comes and goes."""
    distance = np.hypot(*np.moveaxis(pixel_grid(probe.shape) - phantom.centre, -1, 0)) / phantom.radius
    reach = (0.4 + 0.6 * (distance - 0.5).clip(0, 1)) if phantom.is_heart else 1
    layers = [reach * probe.speckle(rng, coarseness) for coarseness in (1, 2, 3, 6, 12)]
    weights = log_uniform(rng, 0.05, 0.22) * wander(rng, times, log_uniform(rng, 0.25, 1.5), len(layers))
    frames *= np.exp(weighted_sum(weights, layers))


def weighted_sum(weights: np.ndarray, layers: list[Image]) -> Image:
    """(T, K) weights over K layers of any one shape."""
    stack = np.stack(layers).astype(np.float32, copy=False)
    return (weights.astype(np.float32) @ stack.reshape(len(layers), -1)).reshape(len(weights), *stack.shape[1:])


def _looks(
    rng: Generator,
    probe: Probe,
    phantom: Phantom,
    contraction: Series,
    position: Series,
    opening: Series,
    times: Series,
) -> Image:
    """Tissue slides through the scan plane, so its look changes with the beat and with the breath."""
    ed, es = phantom.textures
    follows = min(rng.uniform(0.2, 1.4), 1)
    blend = rng.uniform(0, 1 - follows) + follows * contraction.clip(0, 1)
    angle = 2 * np.pi * position
    ripples = [np.sin(turns * angle + rng.uniform(0, 7)) for turns in (1, 2, 3)] + list(wander(rng, times, 0.5, 2).T)
    # Speckle changes as fast as the tissue moves, and comes back as the tissue does.
    travel = rng.uniform(2, 7) * contraction
    ripples += [*(rng.uniform(0, 2) * np.stack([np.sin(travel), np.cos(travel)]))]
    mean, strength = (ed + es) / 2, rng.uniform(0.015, 0.12)
    layers = [ed, es, *(mean * strength * probe.speckle(rng, log_uniform(rng, 1.2, 5)) for _ in ripples)]
    weights = [1 - blend, blend, *ripples]
    if phantom.shut_valve is not None:
        layers.append(phantom.shut_valve)
        weights.append(-rng.uniform(0.7, 1) * (3 * opening).clip(0, 1))
    return weighted_sum(np.stack(weights, 1), layers)


def _draw_leaflets(
    rng: Generator, probe: Probe, phantom: Phantom, frames: Image, inflow: Series, outflow: Series, flutter: float
) -> None:
    if not phantom.leaflets:
        return
    layers = np.zeros(frames.shape, np.uint8)
    inflow = inflow * (rng.uniform(0.4, 1) if rng.random() < 0.3 else 1)
    outflow = outflow * (rng.uniform(0.4, 1) if rng.random() < 0.15 else 1)
    fades_open = rng.uniform(0, 0.7)
    thickness = max(round(phantom.radius * log_uniform(rng, 0.02, 0.06)), 1)
    for leaflet in phantom.leaflets:
        opening = outflow if leaflet.is_outflow else inflow
        points = leaflet.shut + opening[:, None, None] * (leaflet.open - leaflet.shut)
        points += rng.normal(0, flutter * phantom.radius, points.shape) * np.minimum(opening + 0.15, 0.7)[:, None, None]
        shades = 255 * rng.uniform(0.3, 1) * (1 - fades_open * opening)
        for layer, line, shade in zip(layers, subpixel(points), shades, strict=True):
            cv2.polylines(layer, [line], False, shade, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
    brightness = np.percentile(phantom.textures[0][::3, ::3], 95) * log_uniform(rng, 0.45, 2) / 255
    patchy = (brightness * np.exp(0.3 * probe.speckle(rng, 2))).astype(np.float32)
    smear = log_uniform(rng, 0.45, 1.3) * probe.size / 104
    for frame, layer in zip(frames, layers, strict=True):
        frame += cv2.GaussianBlur(layer, (0, 0), smear, sigmaY=0.6 * smear) * patchy * (1 - frame)


def _wall_motion(rng: Generator, probe: Probe, phantom: Phantom, rhythm: Rhythm, times: Series) -> Image:
    """For each frame, where each grid point lay in the half-way shape. Regions lead or lag a little."""
    cells = pixel_grid(probe.grid.shape)
    cell_size = probe.size / len(cells)
    sources = []
    for half in (-0.5, 0.5):
        back = np.zeros_like(phantom.motion)
        for _ in range(4):
            back = -half * sample(phantom.motion, cells + back / cell_size)
        sources.append(back)
    cycle = float(np.median(np.diff(rhythm.ed_s)))
    lags = rng.normal(0, rng.choice([0.012, 0.025, 0.05], p=[0.5, 0.4, 0.1]) * min(cycle, 0.9), 3)
    curves = np.stack([rhythm.contraction(times - lag, rng.uniform(0.5, 1.5)) for lag in lags - lags.mean()], 1)
    regions = np.exp([1.5 * smooth_field(rng, cells.shape, 4) for _ in lags])
    local = weighted_sum(curves - 0.5, list(regions / regions.sum(0))).repeat(2, -1).reshape(len(times), *cells.shape)
    return local * (sources[1] - sources[0] + local * 2 * (sources[0] + sources[1]))


def _swing(rng: Generator, probe: Probe, phantom: Phantom, position: Series) -> Image:
    offset = probe.grid - phantom.centre
    near = np.exp(-(((offset**2).sum(-1, keepdims=True) / (1.3 * phantom.radius) ** 2) ** 2))
    fields = [near * (phantom.radius, 0), near * (0, phantom.radius), near * offset[..., ::-1] * (1, -1)]
    angle = 2 * np.pi * position[:, None]
    loop = np.sin(angle + rng.uniform(0, 7, 3)) + 0.4 * np.sin(2 * angle + rng.uniform(0, 7, 3))
    return weighted_sum(loop * phantom.swing * rng.uniform(0.2, 1, 3), fields)


def _probe_motion(rng: Generator, probe: Probe, times: Series, unsteadiness: float) -> Image:
    offset = probe.grid - (probe.shape[1] / 2, probe.size / 2)
    whole = np.full_like(offset, probe.size)
    deep = (probe.grid[..., 1:] / probe.size * 3).clip(0, 1)
    heave = (
        deep * probe.size * np.stack([rng.normal() + 0.4 * smooth_field(rng, offset.shape, 3) for _ in range(2)], -1)
    )
    fields = [whole * (1, 0), whole * (0, 0.6), 1.5 * offset[..., ::-1] * (1, -1), 0.6 * offset, heave]
    hand = wander(rng, times, log_uniform(rng, 0.15, 1.5), 4)
    breathing = np.sin(2 * np.pi * times / log_uniform(rng, 1.2, 5) + rng.uniform(0, 7))
    return weighted_sum(unsteadiness * np.column_stack([hand, breathing - breathing.mean()]), fields)
