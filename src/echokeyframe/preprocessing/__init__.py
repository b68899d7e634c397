"""Sector crop and scaling: one copy, for training and inference alike."""

from echokeyframe.preprocessing.frames import Prepared, Preprocessing, has_coherent_motion, prepare, sector_outlines
from echokeyframe.preprocessing.scenes import split_scenes

__all__ = ["Prepared", "Preprocessing", "has_coherent_motion", "prepare", "sector_outlines", "split_scenes"]
