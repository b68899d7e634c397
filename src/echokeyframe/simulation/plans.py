"""The loops of a study: which plane each cuts, and how it lies under the probe."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from numpy.random import Generator

from echokeyframe.simulation import right_heart
from echokeyframe.simulation.anatomy import Anatomy
from echokeyframe.simulation.long_axes import five_chamber, four_chamber, three_chamber, two_chamber
from echokeyframe.simulation.short_axes import aortic_short_axis, short_axis

OTHER_VIEW = "other"
"""A heart in a plane that has no name in `VIEWS`."""

Plane = Callable[[Generator, float], Anatomy]
Window = Literal["apex", "chest", "liver", "oesophagus", "fetus", "volume", "mouse"]

_CARDIAC = {"phased": 0.9, "zoomed": 0.07, "curved": 0.03}
_ABDOMINAL = {"phased": 0.7, "curved": 0.3}
_OBSTETRIC = {"curved": 0.45, "zoomed": 0.55}
_MOUSE = {"linear": 1.0}
_ANY_ANGLE = (0, 360)


class Plan(NamedTuple):
    share: float
    """Among the plans of its view."""
    planes: tuple[Plane, ...]
    window: Window
    """What the probe looks through."""
    degrees: tuple[float, float]
    """The turn from apex-up: its mean and spread."""
    length: tuple[float, float]
    """The range of the left ventricle's length, as a share of the picture's height."""
    probes: Mapping[str, float] = _CARDIAC
    from_behind: bool = False
    """Flips the plane, so that the right ventricle of a PLAX lies nearest the probe."""
    still_views: tuple[str, ...] = ()
    still_share: float = 0.0
    """How often a CAMUS still stands in for the drawing, where there are stills."""


PLANS: dict[str, dict[str, Plan]] = {
    "A4C": {
        "standard": Plan(0.85, (four_chamber,), "apex", (0, 13), (0.36, 0.76), still_views=("A4C",), still_share=0.62),
        "five chambers": Plan(0.15, (five_chamber,), "apex", (0, 13), (0.38, 0.66)),
    },
    "A2C": {"standard": Plan(1, (two_chamber,), "apex", (0, 12), (0.36, 0.8), still_views=("A2C",), still_share=0.8)},
    "A3C": {"standard": Plan(1, (three_chamber,), "apex", (0, 14), (0.42, 0.72), from_behind=True)},
    "PLAX": {
        "standard": Plan(0.92, (three_chamber,), "chest", (-73, 13), (0.38, 0.85), from_behind=True),
        "mouse": Plan(0.08, (three_chamber,), "mouse", (-85, 10), (0.55, 0.95), _MOUSE, from_behind=True),
    },
    "PSAX": {
        "standard": Plan(0.66, (short_axis,), "chest", (0, 22), (0.42, 1.05)),
        "aortic valve": Plan(0.24, (aortic_short_axis,), "chest", (0, 18), (0.45, 0.9)),
        "mouse": Plan(0.1, (short_axis,), "mouse", (0, 30), (0.6, 1.3), _MOUSE),
    },
    "subcostal": {
        "standard": Plan(0.75, (four_chamber,), "liver", (62, 18), (0.3, 0.6), _ABDOMINAL, False, ("A4C",), 0.4),
        "short axis": Plan(
            0.25, (short_axis, short_axis, aortic_short_axis), "liver", (20, 25), (0.36, 0.7), _ABDOMINAL
        ),
    },
    "TEE": {
        "standard": Plan(0.36, (four_chamber, two_chamber, five_chamber), "oesophagus", (170, 20), (0.42, 0.75)),
        "long axis": Plan(0.22, (three_chamber,), "oesophagus", (-120, 20), (0.5, 1.1)),
        "aortic valve": Plan(0.28, (aortic_short_axis,), "oesophagus", (180, 22), (0.55, 1.15)),
        "transgastric": Plan(0.09, (short_axis,), "oesophagus", (160, 30), (0.55, 1.0)),
        "transgastric long axis": Plan(0.05, (two_chamber,), "oesophagus", (-90, 15), (0.5, 0.9)),
    },
    "fetal": {
        "standard": Plan(0.5, (four_chamber,), "fetus", _ANY_ANGLE, (0.17, 0.5), _OBSTETRIC, False, ("A4C",), 0.25),
        "outflow": Plan(0.15, (five_chamber, three_chamber), "fetus", _ANY_ANGLE, (0.18, 0.5), _OBSTETRIC),
        "volume": Plan(0.35, (four_chamber, four_chamber, two_chamber), "volume", (0, 25), (0.4, 0.85), {"zoomed": 1}),
    },
    OTHER_VIEW: {
        "right inflow": Plan(0.55, (right_heart.inflow,), "chest", (-30, 18), (0.42, 0.8)),
        "right outflow": Plan(0.45, (right_heart.outflow,), "chest", (5, 22), (0.42, 0.8)),
    },
}
"""By view and variant. The first variant of a view is its ordinary one."""
