"""The lung, which is the commonest scan with no heart in a bedside archive."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import ellipse
from echokeyframe.simulation.drawing import distance_from, fill, mix
from echokeyframe.simulation.noise import Image, blur, log_uniform, smooth_field
from echokeyframe.simulation.organs import nudge, organ_phantom
from echokeyframe.simulation.phantom import Phantom
from echokeyframe.simulation.probe import Probe, pixel_grid
from echokeyframe.simulation.rhythm import smoothstep


def lung(rng: Generator, probe: Probe) -> Phantom:
    """A chest wall, a sliding pleural line, and its reverberations and comet tails, between the shadows of ribs."""
    bend = rng.normal(0, 0.05) * probe.across + rng.uniform(-0.02, 0.1) * probe.across**2
    ripple = log_uniform(rng, 0.003, 0.03) * smooth_field(rng, probe.shape, 2, 8)
    pleura = (log_uniform(rng, 0.08, 0.45) + bend + ripple).clip(0.05, None)
    beneath = probe.depth - pleura
    fading = np.exp(-rng.uniform(0.3, 5) * beneath.clip(0, None))

    fascia = np.exp(rng.uniform(0, 0.55) * smooth_field(rng, probe.shape, int(rng.integers(25, 70)), 5))
    haze = rng.uniform(0.05, 0.45) * fading * np.exp(0.25 * smooth_field(rng, probe.shape, 3, 8))
    echo = np.where(beneath < 0, probe.tissue(rng) * fascia, haze * fascia ** rng.random())
    echo = echo + _reverberations(rng, probe, pleura)
    if rng.random() < 0.3:
        echo = _consolidate(rng, probe, echo, beneath)

    along_pleura = probe.beam[..., ::-1] * (1, -1) * ((beneath > -0.01) * (0.3 + probe.depth))[..., None]
    # Over a pneumothorax nothing slides. The echoes of the wall move with it, and further the deeper they lie.
    slide = rng.uniform(-0.14, 0.14) * (rng.random() < 0.8)
    heave = rng.normal(0, 0.03) * probe.beam * probe.depth[..., None]
    phantom = organ_phantom(rng, probe, echo, (slide * along_pleura + heave) * probe.size + nudge(rng, probe, 0.015))

    # Comet tails come and go as the lung slides, so each look has some of its own.
    glow = (beneath > 0) * np.sqrt(fading) * log_uniform(rng, 0.03, 0.6) * np.exp(0.12 * probe.speckle(rng))
    shared = _comet_tails(rng, probe)
    first, second = (
        (look + glow * (shared + _comet_tails(rng, probe))).astype(np.float32) for look in phantom.textures
    )
    return replace(phantom, textures=(first, second), shadows=_rib_shadows(rng, probe, beneath))


def lung_base(rng: Generator, probe: Probe) -> Phantom:
    """The dome of the diaphragm over the liver, and a tongue of collapsed lung that waves in the fluid beside it."""
    size, side = probe.size, rng.choice([-1, 1])
    middle = np.array([probe.shape[1] / 2, 0.5 * size])
    x, y = middle + np.array([side * rng.uniform(0.2, 0.5), rng.normal(-0.05, 0.1)]) * size
    liver = blur(fill(probe.shape, [ellipse(x, y, *rng.uniform(0.25, 0.45, 2) * size)]), 0.012 * size)
    diaphragm = (
        rng.uniform(0.2, 0.8) * np.exp(-distance_from(liver) / (0.025 * size)) * smoothstep(3 * probe.depth - 0.6)
    )
    has_fluid = rng.random() < 0.7
    chest = smoothstep((probe.depth - rng.uniform(0.1, 0.28)) * 25) * smoothstep(
        (rng.uniform(0.7, 1) - probe.depth) * 12
    )
    filling = rng.uniform(0.01, 0.1) if has_fluid else rng.uniform(0.1, 0.4) * (0.5 + _comet_tails(rng, probe))
    echo = mix(mix(probe.tissue(rng) * 1.3, filling, chest) + diaphragm, rng.uniform(0.12, 0.4), liver)

    root = middle + np.array([-side * rng.uniform(0.15, 0.4), rng.normal(0.08, 0.1)]) * size
    tip = middle + rng.normal(0, 0.1, 2) * size
    half_width = np.array([0, rng.uniform(0.05, 0.25) * size])
    tongue = blur(fill(probe.shape, [np.stack([root - half_width, tip, tip, root + half_width])]), 0.01 * size)
    air_pockets = np.exp(rng.uniform(0.1, 0.5) * probe.speckle(rng, 3))
    echo = mix(echo, rng.uniform(0.2, 0.6) * air_pockets, tongue)

    near_tip = np.exp(-((pixel_grid(probe.shape) - tip) ** 2).sum(-1, keepdims=True) / (0.2 * size) ** 2)
    descent = (
        np.array([side * rng.uniform(0, 0.12), rng.normal(0, 0.02)]) * smoothstep(5 * probe.depth - 0.7)[..., None]
    )
    motion = (descent + near_tip * rng.normal(0, 0.04, 2)) * size + nudge(rng, probe, 0.012)
    return replace(organ_phantom(rng, probe, echo, motion), shadows=_rib_shadows(rng, probe, probe.depth - 0.15))


def _reverberations(rng: Generator, probe: Probe, pleura: Image) -> Image:
    """The pleural line, and its repeats at whole multiples of its depth. They shine where it faces the beam."""
    order = np.round(probe.depth / pleura).clip(1, None)
    lines = np.exp(-(((probe.depth - order * pleura) / (rng.uniform(0.008, 0.02) * order**0.4)) ** 2))
    facing = np.exp(-(((probe.across - rng.normal(0, 0.3)) / rng.uniform(0.25, 1.5)) ** 2) * order**0.5)
    patchy = np.exp(0.3 * smooth_field(rng, probe.shape, 5, 14))
    return rng.uniform(0.15, 0.9) * lines * facing * patchy * rng.uniform(0.1, 0.8) ** (order - 1)


def _comet_tails(rng: Generator, probe: Probe) -> Image:
    beams = np.linspace(-1.3, 1.3, 120)
    count = rng.integers(0, 6)
    places, widths = rng.normal(0, 0.45, count), rng.lognormal(np.log(0.06), 0.6, count)
    strength = np.exp(-(((beams[:, None] - places) / widths) ** 2)) @ rng.uniform(0.3, 1, count)
    return np.interp(probe.across, beams, strength)


def _consolidate(rng: Generator, probe: Probe, echo: Image, beneath: Image) -> Image:
    """A patch of airless lung under the pleura, with a ragged bright floor."""
    dome = np.exp(-(((probe.across - rng.normal(0, 0.3)) / rng.uniform(0.15, 0.9)) ** 2))
    floor = log_uniform(rng, 0.05, 0.5) * dome * np.exp(0.3 * smooth_field(rng, probe.shape, 6, 12))
    solid = rng.uniform(0.04, 0.3) * np.exp(rng.uniform(0.1, 0.6) * probe.speckle(rng, 2.5))
    edge = rng.uniform(0.1, 0.6) * np.exp(-(((beneath - floor) / 0.025) ** 2)) * (dome > 0.2)
    return np.where((beneath > 0) & (beneath < floor), solid, echo) + edge


def _rib_shadows(rng: Generator, probe: Probe, beneath: Image) -> Image:
    spacing = rng.uniform(0.6, 2.2)
    ribs = np.cos(2 * np.pi * (probe.across / spacing + rng.normal(0.5, 0.2)))
    hidden = smoothstep((ribs - rng.uniform(-0.4, 0.6)) / rng.uniform(0.3, 1.2)) * smoothstep(beneath / 0.04 + 1.8)
    return (1 - min(rng.uniform(0.3, 1.3), 0.97) * hidden).astype(np.float32)
