"""The shape of the scanned area, and the speckle that follows its beams."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.simulation.noise import Image, smooth_field

MOTION_ROWS = 36
"""Motion is smooth, so it is worked out on a grid with this many rows and then enlarged."""


@dataclass(frozen=True)
class Probe:
    depth: Image
    """0 at the skin and 1 at the far edge."""
    across: Image
    """-1 to 1 from the first beam to the last."""
    beam: Image
    """(H, W, 2): the direction of the beam at each pixel."""
    grid: Image
    """(rows, columns, 2): the x and y of each point of the motion grid."""
    grain: tuple[int, int]
    """Speckle cells along and across the beams."""
    speckle_map: Image

    @property
    def shape(self) -> tuple[int, ...]:
        return self.depth.shape

    @property
    def size(self) -> int:
        return self.depth.shape[0]

    @property
    def inside(self) -> NDArray[np.bool_]:
        return (self.depth >= 0) & (self.depth <= 1) & (np.abs(self.across) <= 1)

    def speckle(self, rng: Generator, coarseness: float = 1.0) -> Image:
        """Noise of about unit variance, smeared along arcs as a scanner smears it."""
        cells = rng.standard_normal([int(count / coarseness) + 2 for count in self.grain], np.float32)
        where = self.speckle_map if coarseness == 1 else self.speckle_map / np.float32(coarseness)
        return 1.4 * cv2.remap(cells, where, None, cv2.INTER_LINEAR)

    def tissue(self, rng: Generator) -> Image:
        """Anonymous soft tissue: patchy, with layers that face the probe."""
        patches = rng.uniform(0.1, 0.4) * smooth_field(rng, self.shape, int(rng.integers(3, 9)))
        layers = rng.uniform(0.05, 0.3) * smooth_field(rng, self.shape, int(rng.integers(12, 36)), 5)
        echo = rng.uniform(0.12, 0.42) * np.exp(patches + layers + 0.15 * self.speckle(rng, 3))
        return echo * (1 + rng.uniform(0, 1.3) ** 2 * self.strands(rng))

    def strands(self, rng: Generator) -> Image:
        """From 0 to about 1: thin broken lines, mostly across the beams, as fascia and chords show."""
        field = smooth_field(rng, self.shape, int(rng.integers(6, 16)), int(rng.integers(3, 8)))
        lit = (0.4 + 0.6 * smooth_field(rng, self.shape, 9)).clip(0, 1)
        return np.exp(-((field / rng.uniform(0.12, 0.35)) ** 2)) * lit


def pixel_grid(shape: tuple[int, ...]) -> Image:
    """(H, W, 2): the x and y of every pixel."""
    return np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), -1).astype(np.float32)


def draw_probe(rng: Generator, size: int, kind: str, magnification: float = 1.0) -> Probe:
    """A `phased` fan, a `curved` or `linear` array, or a fan `zoomed` to fill the picture.

    Speckle grows with the `magnification`, as everything else does.
    """
    shape = (size, size * 5 // 8 * 2)
    behind, half_angle = {
        "phased": (rng.uniform(0, 0.04), rng.uniform(24, 47)),
        "curved": (rng.uniform(0.15, 0.7), rng.uniform(18, 40)),
        "linear": (8.0, rng.uniform(2.4, 4.2)),
        "zoomed": (rng.uniform(0.1, 0.6), rng.uniform(35, 50)),
    }[kind]
    top, reach = (-0.15, 1.4) if kind == "zoomed" else (0.02, rng.uniform(0.92, 1.04))
    pixels = pixel_grid(shape)
    offset = pixels / size - np.array([shape[1] / size / 2, top - behind], np.float32)
    distance = np.hypot(offset[..., 0], offset[..., 1]) + 1e-6
    depth = (distance - behind) / reach
    across = np.degrees(np.arctan2(offset[..., 0], offset[..., 1])) / half_angle
    fineness = rng.uniform(0.65, 1.4) * (size / 104 / magnification) ** 0.5
    grain = (int(75 * fineness), int(rng.uniform(35, 60) * fineness))
    return Probe(
        depth=depth,
        across=across,
        beam=offset / distance[..., None],
        grid=cv2.resize(pixels, (MOTION_ROWS * 5 // 4, MOTION_ROWS)),
        grain=grain,
        speckle_map=(np.stack([(across + 1) / 2, depth], -1).clip(0, 0.999) * grain[::-1]).astype(np.float32),
    )
