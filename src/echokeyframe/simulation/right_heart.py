"""Planes through the right ventricle alone. Its valve lies at y = 1, like the mitral valve of a long axis."""

import numpy as np
from numpy.random import Generator

from echokeyframe.simulation.anatomy import (
    TO_APEX,
    Anatomy,
    Chamber,
    bump,
    ellipse,
    narrowing,
    valve_descent,
    wall_thickness,
)
from echokeyframe.simulation.phantom import hinged_valve


def inflow(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The right ventricle, the tricuspid valve and the right atrium."""
    half, tip = rng.uniform(0.2, 0.33), rng.uniform(0.05, 0.4)
    corners = [(-0.9, tip), (0.6, tip), (1.2, 0.65), (0.95, 1.0), (-0.95, 1.0), (-1.3, 0.6)]
    squeeze = rng.uniform(0.1, 0.7) * ejection_fraction
    length, swell = rng.uniform(0.24, 0.4), -rng.uniform(0, 0.4) * ejection_fraction
    atrium = ellipse(rng.normal(0, 0.05), 1.02 + length, half * rng.uniform(1, 1.3), length)
    return Anatomy(
        [
            Chamber(np.array(corners) * (half, 1), rng.uniform(0.05, 0.12), (squeeze, 0), is_right_ventricle=True),
            Chamber(atrium, 0.04, (swell, 0)),
        ],
        centre=(0, 0.95),
        shift=valve_descent(rng, ejection_fraction, atrium[:, 1].max(), -0.45),
        leaflets=hinged_valve(rng, np.array([0.9 * half, 1]), np.array([-0.9 * half, 1]), TO_APEX),
        channels=[ellipse(0, 1.02, 0.8 * half, 0.18)],
        landmarks=[(0, 1)],
    )


def outflow(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The outflow tract, the pulmonary valve and its artery, beside the left ventricle or the aortic root."""
    artery = rng.uniform(0.11, 0.18)
    squeeze = rng.uniform(0.2, 0.8) * ejection_fraction
    tract = np.array([(-0.55, 0.45), (0.1, 0.4), (artery + 0.1, 0.7), (artery, 1.0), (-artery, 1.0), (-0.25, 0.75)])
    trunk = ellipse(-0.03, 1.4, artery * 1.15, 0.45, rng.normal(8, 8))
    radius = rng.uniform(0.15, 0.24)
    if rng.random() < 0.5:
        neighbour = Chamber(ellipse(-artery - radius - 0.07, 1.05, radius, radius), 0.04, is_artery=True)
    else:
        ventricle = ellipse(-artery - radius - 0.22, 1.15, 1.3 * radius, radius, 30)
        neighbour = Chamber(ventricle, wall_thickness(rng), (narrowing(ejection_fraction),) * 2)
    travel = rng.normal((0, -0.14), 0.04) * ejection_fraction
    return Anatomy(
        [
            Chamber(tract, 0.06, (0.6 * squeeze, squeeze), is_right_ventricle=True),
            Chamber(trunk, 0.04, (-rng.uniform(0, 0.1), 0), is_artery=True),
            neighbour,
        ],
        centre=(-0.15, 1.0),
        shift=lambda points: travel * bump(points, -0.1, 1.0, 0.45),
        leaflets=hinged_valve(rng, np.array([-artery, 1]), np.array([artery, 1]), -TO_APEX, True),
        channels=[ellipse(0, 1.0, 0.85 * artery, 0.2)],
        landmarks=[(0, 1)],
    )
