"""Sector crop and scaling: one copy, for training and inference alike."""

from echokeyframe.preprocessing.frames import (
    MIN_PICTURES,
    Prepared,
    around_all,
    has_coherent_motion,
    new_pictures,
    prepare,
    roughness,
)
from echokeyframe.preprocessing.framing import Framing, Preprocessing, find_framing
from echokeyframe.preprocessing.panels import find_panels
from echokeyframe.preprocessing.scenes import find_cuts, split_scenes

__all__ = [
    "MIN_PICTURES",
    "Framing",
    "Prepared",
    "Preprocessing",
    "around_all",
    "find_cuts",
    "find_framing",
    "find_panels",
    "has_coherent_motion",
    "new_pictures",
    "prepare",
    "roughness",
    "split_scenes",
]
