"""Planes across the ventricles and the aortic root."""

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import (
    TO_APEX,
    Anatomy,
    Chamber,
    bump,
    ellipse,
    narrowing,
    ventricle_sizes,
    wall_thickness,
)
from echokeyframe.simulation.noise import rotation
from echokeyframe.simulation.phantom import Leaflet, hinged_valve


def short_axis(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The ventricles at the level of the mitral valve, the papillary muscles or the apex."""
    level = rng.choice(["mitral", "papillary", "apex"], p=[0.3, 0.55, 0.15])
    left_size, right_size = ventricle_sizes(rng)
    radius = (rng.uniform(0.15, 0.32) + 0.12 * (0.6 - ejection_fraction)) * (0.7 if level == "apex" else left_size)
    wall, squeeze = wall_thickness(rng), narrowing(ejection_fraction) * rng.uniform(0.85, 1.15)
    flattening = rng.uniform(0.7, 0.9) if right_size > 1.4 or rng.random() < 0.1 else rng.uniform(0.9, 1.1)
    ventricle = Chamber(
        ellipse(0, 0, radius * flattening, radius, 35), wall, (squeeze, squeeze * rng.uniform(0.85, 1.15))
    )
    angles = np.radians(np.linspace(rng.uniform(140, 175), rng.uniform(255, 295), 6))
    arc = np.stack([np.cos(angles), np.sin(angles)], -1)
    bulge = rng.uniform(0.1, 0.32) * right_size * np.sin(np.linspace(0.35, np.pi - 0.35, 6))[:, None]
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
        shift=lambda points: (points @ twist.T + travel) * bump(points, 0, 0, 0.65),
        leaflets=leaflets,
        muscles=muscles,
        landmarks=[(0, 0)],
    )


def aortic_short_axis(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The aortic valve, ringed by the atria and by the right ventricle from its inflow to its outflow."""
    root, swell = rng.uniform(0.13, 0.21), -rng.uniform(0.05, 0.4) * ejection_fraction
    depth, squeeze = rng.uniform(0.09, 0.2) * ventricle_sizes(rng)[1], rng.uniform(0.15, 0.7) * ejection_fraction
    outflow = ellipse(0.02, -root - 0.04 - depth, rng.uniform(0.35, 0.55), depth, rng.normal(0, 8))
    right_atrium = ellipse(-root - 0.22, 0.17, rng.uniform(0.16, 0.24), rng.uniform(0.2, 0.3))
    left_atrium = ellipse(0.03, root + 0.25, rng.uniform(0.2, 0.38), rng.uniform(0.17, 0.24))
    leaflets = _aortic_cusps(rng, root)
    if rng.random() < 0.75:
        leaflets += hinged_valve(rng, np.array([-root - 0.38, -0.06]), np.array([-root - 0.03, -0.04]), TO_APEX)
    if rng.random() < 0.6:
        leaflets += hinged_valve(rng, np.array([root + 0.05, -0.06]), np.array([root + 0.27, -0.1]), -TO_APEX, True)
    travel = rng.normal((0.02, -0.13), 0.065) * ejection_fraction
    return Anatomy(
        [
            Chamber(outflow, 0.05, (0.3 * squeeze, squeeze)),
            Chamber(ellipse(root + 0.17, 0.03, rng.uniform(0.09, 0.14), 0.32, 10), 0.035, is_artery=True),
            Chamber(right_atrium, 0.035, (swell, swell)),
            Chamber(left_atrium, 0.035, (swell / 2, swell)),
            Chamber(ellipse(0, 0, root, root * rng.uniform(0.9, 1.15)), rng.uniform(0.03, 0.06), is_artery=True),
        ],
        centre=(0, 0.0),
        shift=lambda points: travel * (bump(points, 0, 0, 0.38) + 0.7 * bump(points, -0.45, -0.05, 0.25)),
        leaflets=leaflets,
        channels=[ellipse(-root - 0.2, -0.13, 0.14, 0.22, 25), ellipse(root + 0.16, -0.2, 0.1, 0.16, -25)],
        landmarks=[(0, 0)],
    )


def _aortic_cusps(rng: Generator, root: float) -> list[Leaflet]:
    """Three cusps, or two, which meet in the middle when shut and lie near the wall when open."""
    arc = 180 if rng.random() < 0.1 else 120
    gape = rng.uniform(0.45, 0.85)
    cusps = []
    for degrees in np.arange(0, 360, arc) + rng.normal(90, 25):
        rim = np.stack([rotation(degrees + step) @ (root, 0) for step in np.linspace(0, arc, 5)])
        shut = np.stack([rim[0], rim[0] / 2, np.zeros(2), rim[4] / 2, rim[4]])
        cusps.append(Leaflet(shut, rim * np.array([1, gape + 0.06, gape, gape + 0.06, 1])[:, None], True))
    return cusps
