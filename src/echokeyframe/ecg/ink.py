"""Tells a trace's line from whatever lies behind it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames

Ink = NDArray[np.uint8]
"""How surely each pixel belongs to the line, from 0 to 255."""
Series = NDArray[np.float64]

INKED = 110
"""Ink from this level up counts as line."""
_WIDER_THAN_A_LINE = np.ones((7, 7), np.uint8)
_ACROSS_A_BREAK = np.ones((7, 9), np.uint8)
_BASELINE_REACH = 8
_CHROMA = np.array([[0.5, -0.4187, -0.0813], [-0.1687, -0.3313, 0.5]])
"""From RGB to Cr and Cb."""
_HUE_TOLERANCE = 0.8
"""How much of a pixel's chroma across the pen's hue is taken off its chroma along it."""
_FULL_INK = 0.8
"""The share of the pen's own contrast that counts in full. Steep strokes are fainter than level ones."""


@dataclass(frozen=True)
class Pen:
    """What a line looks like where it is level."""

    contrast: float
    """Its luminance above its surroundings."""
    chroma: NDArray[np.float64] | None
    """Its Cr and Cb, or None to go by luminance alone."""

    def ink(self, pictures: Frames) -> Ink:
        """The ink of RGB pictures, (..., H, W, 3)."""
        rows = pictures.reshape(-1, *pictures.shape[-2:])
        grey = cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY)
        ridge = thin_parts(grey)
        brightness = _scaled(ridge, self.contrast)
        if self.chroma is None:
            return brightness.reshape(pictures.shape[:-1])
        tinge, hue = _hue(rows, self.chroma)
        # Compression blurs colour, so luminance gives the sharper line. Over bright tissue, only colour is left.
        sharp = cv2.min(brightness, cv2.convertScaleAbs(cv2.dilate(tinge, None), alpha=3))
        over_tissue = cv2.min(cv2.convertScaleAbs(hue, alpha=0.8), _scaled(grey - ridge, 0.6 * self.contrast))
        return cv2.max(sharp, over_tissue).reshape(pictures.shape[:-1])


def _hue(rows: Frames, chroma: NDArray[np.float64]) -> tuple[Ink, Ink]:
    """Where a thin thing is nearer the given hue than its surroundings are, and where it also has that hue.

    They differ over colour Doppler, which bleeds into the line.
    """
    saturation = float(np.hypot(*chroma))
    along = chroma / saturation
    across = _HUE_TOLERANCE * np.array([-along[1], along[0]])
    # The lesser of these two projections is `along` less the size of `across`. Bytes hold them halved, about 128.
    projections = np.stack([along + across, along - across, along]) @ _CHROMA / 2
    one_side, other_side, _ = cv2.split(cv2.transform(rows, np.column_stack([projections, [128] * 3])))
    tinge = cv2.min(thin_parts(one_side), thin_parts(other_side))
    hue = cv2.min(tinge, cv2.subtract(cv2.min(one_side, other_side), 128))
    return _scaled(tinge, saturation / 2), _scaled(hue, saturation / 2)


def thin_parts(picture: Ink) -> Ink:
    """How far each pixel stands above its surroundings, where it is part of something no wider than a line."""
    return cv2.morphologyEx(picture, cv2.MORPH_TOPHAT, _WIDER_THAN_A_LINE)


def joined_to(ink: Ink, baseline: int) -> NDArray[np.uint8]:
    """1 around the ink that reaches the baseline's row, and 0 over the rules, text and tissue that lie clear of it."""
    blots = cv2.dilate(cv2.compare(ink, INKED, cv2.CMP_GE), _ACROSS_A_BREAK)
    count, labels = cv2.connectedComponents(blots)
    is_kept = np.zeros(count, np.uint8)
    is_kept[labels[max(baseline - _BASELINE_REACH, 0) : baseline + _BASELINE_REACH + 1]] = 1
    is_kept[0] = 0
    return is_kept[labels]


def runs(mask: NDArray[np.bool_]) -> list[list[int]]:
    """The start and stop of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def chroma_of(colours: Frames) -> NDArray[np.float64]:
    """Cr and Cb, about 0, of (..., 3) RGB values."""
    return colours @ _CHROMA.T


def _scaled(values: Ink, level: float) -> Ink:
    return cv2.convertScaleAbs(values, alpha=255 / (_FULL_INK * level))
