"""Sector crop and scaling: one copy, for training and inference alike."""

from echokeyframe.preprocessing.frames import Prepared, Preprocessing, has_coherent_motion, prepare, sector_outline

__all__ = ["Prepared", "Preprocessing", "has_coherent_motion", "prepare", "sector_outline"]
