"""What lies under the probe, held half-way between ED and ES."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from echokeyframe.simulation.noise import Image, rotation

Points = NDArray[np.floating]


class Leaflet(NamedTuple):
    shut: Points
    open: Points
    is_outflow: bool = False


class Pose(NamedTuple):
    """Carries points from a drawing of a heart to the picture."""

    matrix: NDArray
    shift: NDArray

    def place(self, points: Points) -> Points:
        return points @ self.matrix.T + self.shift

    def unplace(self, points: Points) -> Points:
        return (points - self.shift) @ np.linalg.inv(self.matrix).T

    def place_leaflets(self, leaflets: list[Leaflet]) -> list[Leaflet]:
        return [Leaflet(self.place(shut), self.place(open_), is_outflow) for shut, open_, is_outflow in leaflets]


@dataclass(frozen=True)
class Phantom:
    textures: tuple[Image, Image]
    """The look at ED and at ES, both in the half-way shape."""
    motion: Image
    """How far each point of the motion grid travels from ED to ES, in pixels."""
    centre: Points
    radius: float
    is_heart: bool = True
    leaflets: list[Leaflet] = field(default_factory=list)
    shut_valve: Image | None = None
    """The part of the textures that shows a shut valve, which must fade as the drawn one opens."""
    swing: float = 0.0
    """How far the whole heart circles in each beat, as a share of its radius."""
    shadows: Image | None = None
    """What ribs let through. They stay put while the tissue below them moves."""


def hinged_valve(
    rng: Generator, first: Points, second: Points, flow: Points, is_outflow: bool = False
) -> list[Leaflet]:
    """Two leaflets that meet between their hinges, and swing open in the direction of `flow`."""
    span = second - first
    width = float(np.hypot(*span))
    downstream = rotation(90) @ span / width
    downstream *= np.sign(downstream @ flow)
    share = rng.uniform(0.42, 0.58) if is_outflow else rng.uniform(0.5, 0.7)
    meeting = first + share * span + rng.uniform(0.03, 0.28) * width * downstream
    along = np.linspace(0, 1, 5)[:, None]
    sag = np.sin(np.pi * along)
    widest = rng.uniform(65, 92) if is_outflow else rng.uniform(50, 95)
    leaflets = []
    for hinge, inward in ((first, span / width), (second, -span / width)):
        length = np.hypot(*(meeting - hinge)) * rng.uniform(1.0, 1.4)
        angle = np.radians(widest * rng.uniform(0.85, 1.05))
        tip = length * (np.cos(angle) * inward + np.sin(angle) * downstream)
        shut = hinge + along * (meeting - hinge) - rng.uniform(0, 0.08) * width * sag * downstream
        leaflets.append(
            Leaflet(shut, hinge + along * tip + rng.uniform(-0.06, 0.08) * width * sag * inward, is_outflow)
        )
    return leaflets
