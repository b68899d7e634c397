"""Outlines of the heart in each plane.

Lengths are in left-ventricle lengths. Long-axis planes have the apex at (0, 0) and the mitral valve at y = 1.
Short-axis planes are centred on (0, 0).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.noise import rotation
from echokeyframe.simulation.rhythm import smoothstep
from echokeyframe.simulation.scene import Leaflet, Points, hinged_valve

TO_APEX = np.array([0.0, -1.0])


@dataclass(frozen=True)
class Chamber:
    outline: Points
    wall: float
    squeeze: tuple[float, float] = (0.0, 0.0)
    """The share by which it narrows in x and y from ED to ES. Atria swell, so theirs is negative."""
    is_right_ventricle: bool = False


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


def _squeeze(ejection_fraction: float) -> float:
    """Narrowing of the cavity, as a share of its half-way width."""
    left = (1 - ejection_fraction) ** 0.42
    return 2 * (1 - left) / (1 + left)


def _bump(points: Points, x: float, y: float, radius: float) -> Points:
    return np.exp(-((points - (x, y)) ** 2).sum(-1, keepdims=True) / radius**2)


def _descent(rng: Generator, ejection_fraction: float, roof: float, left: float) -> Callable[[Points], Points]:
    """The valve plane moves toward a nearly still apex, stretching the atria under a still roof."""
    travel = 0.26 * ejection_fraction * rng.uniform(0.5, 1.3)
    tilt, apex, sway = rng.uniform(-0.7, 0.3), rng.uniform(-0.25, 0.15), rng.normal(0, 0.02)

    def shift(points: Points) -> Points:
        x, y = points[..., 0], points[..., 1]
        lengthwise = np.interp(y, [-0.4, 0, 1, roof, roof + 0.4], [0, apex, 1, 0.15, 0])
        sideways = smoothstep((x - left + 0.35) / 0.3) * smoothstep((0.75 - x) / 0.35)
        return np.stack(
            [sway * _bump(points, 0, 0.5, 0.8)[..., 0], -travel * lengthwise * sideways * (1 + tilt * x)], -1
        )

    return shift


def _left_heart(rng: Generator, ejection_fraction: float) -> tuple[Chamber, Chamber, list[Points], float]:
    """The left ventricle, the left atrium, a papillary muscle if the plane cuts one, and the half-width."""
    half = rng.uniform(0.15, 0.27) + 0.1 * (0.6 - ejection_fraction)
    taper = rng.uniform(0.5, 0.9)
    side = np.array([(0.3 * taper, 0), (taper, 0.18), (1.05, 0.5), (1.05, 0.8), (0.85, 1.0)]) * (half, 1)
    ventricle = Chamber(
        np.concatenate([side, side[::-1] * (-1, 1)]),
        wall=_wall_thickness(rng),
        squeeze=(_squeeze(ejection_fraction) * rng.uniform(0.75, 1.1), 0.0),
    )
    length = rng.uniform(0.22, 0.38)
    atrium = Chamber(
        ellipse(0.02, 1.02 + length, rng.uniform(0.19, 0.3), length),
        0.035,
        (-rng.uniform(0, 0.35) * ejection_fraction, 0),
    )
    papillary = [ellipse(half * rng.uniform(0.6, 1), rng.uniform(0.45, 0.6), 0.05, 0.15, -15)] * int(rng.random() < 0.5)
    return ventricle, atrium, papillary, half


def _wall_thickness(rng: Generator) -> float:
    return float(np.clip(rng.lognormal(np.log(0.12), 0.26), 0.07, 0.23))


def two_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    ventricle, atrium, muscles, half = _left_heart(rng, ejection_fraction)
    return Anatomy(
        [ventricle, atrium],
        centre=(0, 0.75),
        shift=_descent(rng, ejection_fraction, atrium.outline[:, 1].max(), -0.35),
        leaflets=hinged_valve(rng, np.array([0.85 * half, 1]), np.array([-0.85 * half, 1]), TO_APEX),
        muscles=muscles,
        channels=[ellipse(0, 1.02, 0.75 * half, 0.16)],
    )


def four_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    ventricle, atrium, muscles, half = _left_heart(rng, ejection_fraction)
    septum = -half - ventricle.wall
    is_dilated = rng.random() < 0.25
    width = rng.uniform(0.42, 0.62) if is_dilated else rng.uniform(0.24, 0.42)
    tip = rng.uniform(0, 0.15) if is_dilated else rng.uniform(0.15, 0.35)
    corners = [(-0.1, tip), (0, 0.55), (-0.05, 0.95), (0.9, 0.97), (1.05, 0.75), (0.75, 0.4), (0.25, tip)]
    right = np.array(corners) * (-width, 1) + (septum, 0)
    right_atrium = ellipse(septum - 0.4 * width, 1.25, 0.5 * width + 0.07, rng.uniform(0.22, 0.34))
    mitral = hinged_valve(rng, np.array([-0.9 * half, 1]), np.array([0.85 * half, 1.02]), TO_APEX)
    tricuspid = hinged_valve(rng, np.array([septum - 0.9 * width, 0.97]), np.array([septum + 0.02, 0.93]), TO_APEX)
    return Anatomy(
        [
            Chamber(right, 0.05, (rng.uniform(0.05, 0.3), 0), is_right_ventricle=True),
            Chamber(right_atrium, 0.035, (-rng.uniform(0, 0.2), 0)),
            ventricle,
            atrium,
        ],
        centre=(-0.2, 0.75),
        shift=_descent(rng, ejection_fraction, atrium.outline[:, 1].max(), septum - width),
        leaflets=mitral + tricuspid,
        muscles=muscles,
        channels=[ellipse(0, 1.02, 0.75 * half, 0.16), ellipse(septum - 0.45 * width, 0.98, 0.38 * width, 0.16)],
    )


def three_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The plane of A3C and PLAX. The septum, right ventricle and aorta lie on the side of negative x."""
    ventricle, _, muscles, half = _left_heart(rng, ejection_fraction)
    root, lean = rng.uniform(0.12, 0.17), rng.uniform(0, 0.3)
    junction = -half * rng.uniform(0, 0.35)
    front = junction - 2 * root
    aorta = np.array([(0, 1.0), (0, 1.1), (0.02, 1.3), (0, 1.9), (0, 2.1)])
    aorta = np.concatenate([np.add(aorta, (junction - 0.02, 0)), (aorta * (-1, 1) + (front, 0))[::-1]])
    aorta[:, 0] -= lean * (aorta[:, 1] - 1)
    across, length = rng.uniform(0.17, 0.28), rng.uniform(0.26, 0.4)
    atrium = ellipse(junction + across + 0.03 - 0.3 * lean, 1.03 + length, across, length, 40 * lean)
    septum, width = -half - ventricle.wall, rng.uniform(0.14, 0.4)
    outer = min(septum, front - 0.05)
    right = np.array(
        [
            (septum + 0.03, rng.uniform(0.1, 0.45)),
            (septum, 0.75),
            (outer, 1.05),
            (outer - 0.4 * lean, 1.45),
            (outer - width - 0.1, 1.35),
            (outer - width, 0.9),
            (septum - 0.5 * width, 0.5),
        ]
    )
    descent = _descent(rng, ejection_fraction, 1.9, outer - 0.5 * width)
    lift = rng.uniform(0.06, 0.2) * ejection_fraction
    wall_bias = rng.uniform(-0.02, 0.1) * ejection_fraction

    def shift(points: Points) -> Points:
        # The aortic root and the back wall move toward the chest in systole.
        forward = lift * _bump(points, junction - root, 1.3, 0.42) + wall_bias * _bump(points, 0.1, 0.6, 0.55)
        return descent(points) - forward * (1, 0)

    mitral = hinged_valve(rng, np.array([junction, 1.06]), np.array([half, 1.0]), TO_APEX)
    aortic = hinged_valve(rng, np.array([junction - 0.04, 1.13]), np.array([front - 0.01, 1.1]), -TO_APEX, True)
    return Anatomy(
        [
            Chamber(right, 0.05, (rng.uniform(0.05, 0.35), 0), is_right_ventricle=True),
            Chamber(atrium, 0.035, (-rng.uniform(0, 0.25) * ejection_fraction, 0)),
            Chamber(aorta, 0.04),
            ventricle,
        ],
        centre=(-0.1, 0.88),
        shift=shift,
        leaflets=mitral + aortic,
        muscles=muscles,
        channels=[
            ellipse((junction + half) / 2, 1.04, 0.42 * (half - junction), 0.17),
            ellipse(junction - 0.85 * root, 0.98, 0.75 * root, 0.2, 20),
        ],
    )


def short_axis(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The ventricles at the level of the mitral valve, the papillary muscles or the apex."""
    level = rng.choice(["mitral", "papillary", "apex"], p=[0.3, 0.55, 0.15])
    radius = (rng.uniform(0.15, 0.28) + 0.12 * (0.6 - ejection_fraction)) * (0.7 if level == "apex" else 1)
    wall, squeeze = _wall_thickness(rng), _squeeze(ejection_fraction) * rng.uniform(0.85, 1.15)
    flattening = rng.uniform(0.7, 0.9) if rng.random() < 0.2 else rng.uniform(0.9, 1.1)
    ventricle = Chamber(
        ellipse(0, 0, radius * flattening, radius, 35), wall, (squeeze, squeeze * rng.uniform(0.85, 1.15))
    )
    angles = np.radians(np.linspace(rng.uniform(140, 175), rng.uniform(255, 295), 6))
    arc = np.stack([np.cos(angles), np.sin(angles)], -1)
    bulge = rng.uniform(0.08, 0.3) / flattening**2 * np.sin(np.linspace(0.35, np.pi - 0.35, 6))[:, None]
    right = np.concatenate([arc * (radius + wall), (arc * (radius + wall + bulge))[::-1]])
    muscles, leaflets = [], []
    if level == "papillary":
        for degrees in (rng.uniform(0, 45), rng.uniform(110, 155)):
            x, y = rotation(degrees) @ (radius * rng.uniform(0.65, 0.95), 0)
            muscles.append(ellipse(x, y, rng.uniform(0.045, 0.09), rng.uniform(0.04, 0.07), degrees))
    if level == "mitral":
        x = np.linspace(-0.8, 0.8, 5)
        lips = [
            np.stack([x, 0.1 + gape * (1 - (x / 0.8) ** 2) ** 0.6], -1) * radius for gape in (0.25, -0.7, 0.35, 0.65)
        ]
        leaflets = [Leaflet(lips[0], lips[1]), Leaflet(lips[2], lips[3])]
    twist = rotation(rng.normal(0, 10) * ejection_fraction) - np.eye(2)
    travel = rng.normal((0, -0.03), 0.045) * ejection_fraction
    right_squeeze = rng.uniform(0.05, 0.3)
    return Anatomy(
        [Chamber(right, 0.045, (right_squeeze, right_squeeze), is_right_ventricle=True), ventricle],
        centre=(-0.05, -0.05),
        shift=lambda points: (points @ twist.T + travel) * _bump(points, 0, 0, 0.65),
        leaflets=leaflets,
        muscles=muscles,
    )


def aortic_short_axis(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The aortic valve, ringed by the atria and the right ventricle's outflow."""
    root, swell = rng.uniform(0.13, 0.18), -rng.uniform(0.1, 0.4) * ejection_fraction
    outflow = Chamber(ellipse(0.02, -root - 0.15, 0.45, rng.uniform(0.1, 0.17)), 0.04, (0.1, rng.uniform(0.15, 0.45)))
    cusps = []
    for degrees in np.array([90, 210, 330]) + rng.uniform(-25, 25):
        rim = np.stack([rotation(degrees + step) @ (root, 0) for step in np.linspace(0, 120, 5)])
        shut = np.stack([rim[0], rim[0] / 2, 0 * rim[0], rim[4] / 2, rim[4]])
        cusps.append(Leaflet(shut, rim * np.array([1, 0.8, 0.75, 0.8, 1])[:, None], True))
    tricuspid = hinged_valve(rng, np.array([-root - 0.36, -0.06]), np.array([-root - 0.03, -0.04]), TO_APEX)
    travel = rng.normal((0.03, -0.14), 0.03) * ejection_fraction
    return Anatomy(
        [
            outflow,
            Chamber(ellipse(root + 0.17, 0, 0.11, 0.3, 10), 0.035),
            Chamber(ellipse(-root - 0.21, 0.17, 0.18, 0.24), 0.035, (swell, swell)),
            Chamber(ellipse(0.03, root + 0.24, rng.uniform(0.2, 0.3), 0.2), 0.035, (swell / 2, swell)),
            Chamber(ellipse(0, 0, root, root), 0.04),
        ],
        centre=(0, 0.03),
        shift=lambda points: travel * (_bump(points, 0, 0, 0.35) + _bump(points, -0.42, -0.05, 0.25)),
        leaflets=cusps + tricuspid,
        channels=[ellipse(-root - 0.18, -0.13, 0.13, 0.2, 25), ellipse(root + 0.15, -0.2, 0.09, 0.14, -25)],
    )
