"""The outline of a heart in one plane, and the parts that planes share.

Lengths are in left-ventricle lengths. Long-axis planes have the apex at (0, 0) and the mitral valve at y = 1.
Short-axis planes are centred on (0, 0).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.noise import rotation
from echokeyframe.simulation.phantom import Leaflet, Points
from echokeyframe.simulation.rhythm import smoothstep

TO_APEX = np.array([0.0, -1.0])
_STRAINED_CHANCE = 0.16


@dataclass(frozen=True)
class Chamber:
    outline: Points
    wall: float
    squeeze: tuple[float, float] = (0.0, 0.0)
    """The share by which it narrows in x and y from ED to ES. Atria swell, so theirs is negative."""
    is_right_ventricle: bool = False
    is_artery: bool = False


@dataclass(frozen=True)
class Anatomy:
    chambers: list[Chamber]
    centre: tuple[float, float]
    shift: Callable[[Points], Points]
    """Motion from ED to ES besides each chamber's squeeze."""
    leaflets: list[Leaflet] = field(default_factory=list)
    muscles: list[Points] = field(default_factory=list)
    """Outlines of muscle that stands inside a cavity."""
    channels: list[Points] = field(default_factory=list)
    """Outlines of blood that cuts through walls, at the valves."""
    landmarks: list[tuple[float, float]] = field(default_factory=list)
    """What a sonographer might zoom in on, besides the centre."""

    def motion(self, points: Points, has_tamponade: bool = False) -> Points:
        """From ED to ES. In tamponade the right ventricle collapses in diastole, against the left."""
        motion = self.shift(points)
        for chamber in self.chambers:
            low, high = chamber.outline.min(0), chamber.outline.max(0)
            offset = points - (low + high) / 2
            reach = np.maximum(((offset / ((high - low) / 2)) ** 2).sum(-1, keepdims=True), 1)
            # Muscle keeps its volume, so the outer wall follows the cavity only part of the way.
            sign = -1.3 if has_tamponade and chamber.is_right_ventricle else 1
            motion = motion - sign * offset * chamber.squeeze / reach * np.exp((1 - reach) / 3)
        return motion


def ellipse(x: float, y: float, half_width: float, half_height: float, degrees: float = 0.0) -> Points:
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    return np.stack([half_width * np.cos(angles), half_height * np.sin(angles)], -1) @ rotation(degrees).T + (x, y)


def narrowing(ejection_fraction: float) -> float:
    """Narrowing of the cavity, as a share of its half-way width."""
    left = (1 - ejection_fraction) ** 0.42
    return 2 * (1 - left) / (1 + left)


def bump(points: Points, x: float, y: float, radius: float) -> Points:
    return np.exp(-((points - (x, y)) ** 2).sum(-1, keepdims=True) / radius**2)


def valve_descent(rng: Generator, ejection_fraction: float, roof: float, left: float) -> Callable[[Points], Points]:
    """The valve plane moves toward a nearly still apex, stretching the atria under a still roof."""
    travel = 0.26 * ejection_fraction * rng.uniform(0.5, 1.3)
    tilt, apex, sway = rng.uniform(-0.7, 0.3), rng.uniform(-0.25, 0.15), rng.normal(0, 0.02)

    def shift(points: Points) -> Points:
        x, y = points[..., 0], points[..., 1]
        lengthwise = np.interp(y, [-0.4, 0, 1, roof, roof + 0.4], [0, apex, 1, 0.15, 0])
        sideways = smoothstep((x - left + 0.35) / 0.3) * smoothstep((0.75 - x) / 0.35)
        return np.stack(
            [sway * bump(points, 0, 0.5, 0.8)[..., 0], -travel * lengthwise * sideways * (1 + tilt * x)], -1
        )

    return shift


def wall_thickness(rng: Generator) -> float:
    return float(np.clip(rng.lognormal(np.log(0.12), 0.3), 0.06, 0.26))


def ventricle_sizes(rng: Generator) -> tuple[float, float]:
    """The widths of the left and right ventricles, as shares of the usual. A swollen right one starves the left."""
    if rng.random() < _STRAINED_CHANCE:
        return rng.uniform(0.5, 0.9), rng.uniform(1.2, 2)
    return 1.0, 1.0
