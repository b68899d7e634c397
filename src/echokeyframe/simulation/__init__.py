"""Simulated echo cines with exact labels."""

from echokeyframe.simulation.cine import NO_HEART, VIEW_SHARES, Cine, simulate, visible_frames

__all__ = ["NO_HEART", "VIEW_SHARES", "Cine", "simulate", "visible_frames"]
