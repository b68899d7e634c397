"""Planes along the left ventricle."""

from dataclasses import replace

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
    ventricle_sizes,
    wall_thickness,
)
from echokeyframe.simulation.phantom import Points, hinged_valve


def _left_heart(rng: Generator, ejection_fraction: float, size: float) -> tuple[Chamber, Chamber, list[Points], float]:
    """The left ventricle, the left atrium, a papillary muscle if the plane cuts one, and the half-width."""
    half = size * (rng.uniform(0.16, 0.31) + 0.1 * (0.6 - ejection_fraction))
    taper = rng.uniform(0.5, 0.9)
    side = np.array([(0.3 * taper, 0), (taper, 0.18), (1.05, 0.5), (1.05, 0.8), (0.85, 1.0)]) * (half, 1)
    ventricle = Chamber(
        np.concatenate([side, side[::-1] * (-1, 1)]),
        wall=wall_thickness(rng),
        squeeze=(narrowing(ejection_fraction) * rng.uniform(0.75, 1.1), 0.0),
    )
    length = rng.uniform(0.19, 0.38)
    atrium = Chamber(
        ellipse(0.02, 1.02 + length, rng.uniform(0.19, 0.3), length),
        0.035,
        (-rng.uniform(0, 0.35) * ejection_fraction, 0),
    )
    papillary = ellipse(half * rng.uniform(0.5, 1), rng.uniform(0.4, 0.6), rng.uniform(0.035, 0.07), 0.15, -15)
    return ventricle, atrium, [papillary] if rng.random() < 0.5 else [], half


def two_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    ventricle, atrium, muscles, half = _left_heart(rng, ejection_fraction, ventricle_sizes(rng)[0])
    return Anatomy(
        [ventricle, atrium],
        centre=(0, 0.75),
        shift=valve_descent(rng, ejection_fraction, atrium.outline[:, 1].max(), -0.35),
        leaflets=hinged_valve(rng, np.array([0.85 * half, 1]), np.array([-0.85 * half, 1]), TO_APEX),
        muscles=muscles,
        channels=[ellipse(0, 1.02, 0.75 * half, 0.16)],
        landmarks=[(0, 0.5), (0, 1)],
    )


def four_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    left_size, right_size = ventricle_sizes(rng)
    ventricle, atrium, muscles, half = _left_heart(rng, ejection_fraction, left_size)
    septum = -half - ventricle.wall
    is_dilated = right_size > 1 or rng.random() < 0.12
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
        shift=valve_descent(rng, ejection_fraction, atrium.outline[:, 1].max(), septum - width),
        leaflets=mitral + tricuspid,
        muscles=muscles,
        channels=[ellipse(0, 1.02, 0.75 * half, 0.16), ellipse(septum - 0.45 * width, 0.98, 0.38 * width, 0.16)],
        landmarks=[(0, 0.5), (0, 0.6), (0, 1), (septum - 0.4 * width, 0.8)],
    )


def five_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    """A four-chamber plane tilted forward, so that the aortic root opens where the four chambers meet."""
    heart = four_chamber(rng, ejection_fraction)
    root = rng.uniform(0.09, 0.14)
    x = heart.chambers[2].outline[:, 0].min() + rng.uniform(-0.05, 0.03)
    aorta = Chamber(ellipse(x - 0.03, 1.12, root, root * rng.uniform(1.2, 2), 20), 0.04, is_artery=True)
    aortic = hinged_valve(rng, np.array([x - root, 1.02]), np.array([x + root, 1.06]), -TO_APEX, True)
    return replace(
        heart,
        chambers=[*heart.chambers, aorta],
        leaflets=heart.leaflets + aortic,
        channels=[*heart.channels, ellipse(x + 0.05, 0.95, 0.8 * root, 0.17, 20)],
        landmarks=[(x, 1.0)],
    )


def three_chamber(rng: Generator, ejection_fraction: float) -> Anatomy:
    """The plane of A3C and PLAX. The septum, right ventricle and aorta lie on the side of negative x."""
    left_size, right_size = ventricle_sizes(rng)
    ventricle, _, muscles, half = _left_heart(rng, ejection_fraction, left_size)
    root, lean = rng.uniform(0.12, 0.2), rng.uniform(0, 0.35)
    junction = -half * rng.uniform(0, 0.35)
    front = junction - 2 * root
    aorta = np.array([(0, 1.0), (0, 1.1), (0.02, 1.3), (0, 1.9), (0, 2.1)])
    aorta = np.concatenate([np.add(aorta, (junction - 0.02, 0)), (aorta * (-1, 1) + (front, 0))[::-1]])
    aorta[:, 0] -= lean * (aorta[:, 1] - 1)
    across, length = rng.uniform(0.17, 0.28), rng.uniform(0.26, 0.4)
    atrium = ellipse(junction + across + 0.03 - 0.3 * lean, 1.03 + length, across, length, 40 * lean)
    septum, width = -half - ventricle.wall, rng.uniform(0.14, 0.36) * right_size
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
    descent = valve_descent(rng, ejection_fraction, 1.9, outer - 0.5 * width)
    lift = rng.uniform(0.06, 0.2) * ejection_fraction
    wall_bias = rng.uniform(-0.02, 0.1) * ejection_fraction

    def shift(points: Points) -> Points:
        # The aortic root and the back wall move toward the chest in systole.
        forward = lift * bump(points, junction - root, 1.3, 0.42) + wall_bias * bump(points, 0.1, 0.6, 0.55)
        return descent(points) - forward * (1, 0)

    mitral = hinged_valve(rng, np.array([junction, 1.06]), np.array([half, 1.0]), TO_APEX)
    aortic = hinged_valve(rng, np.array([junction - 0.04, 1.13]), np.array([front - 0.01, 1.1]), -TO_APEX, True)
    return Anatomy(
        [
            Chamber(right, 0.05, (rng.uniform(0.05, 0.35), 0), is_right_ventricle=True),
            Chamber(atrium, 0.035, (-rng.uniform(0, 0.25) * ejection_fraction, 0)),
            Chamber(aorta, 0.04, is_artery=True),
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
        landmarks=[(junction - root, 1.15), (junction - root, 1.1), (junction, 1.0), (0, 0.6)],
    )
