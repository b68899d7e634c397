"""Pictures of a result. None of them shows the text on a scanner's screen."""

from echokeyframe.plots.figure import plot_curve, plot_result, save_plot
from echokeyframe.plots.frames import (
    COLOURS,
    annotate,
    save_keyframes,
    sector_pictures,
    why_hidden,
    write_annotated_video,
    write_png,
)
from echokeyframe.plots.mask import NoSectorError, SectorMask, find_mask

__all__ = [
    "COLOURS",
    "NoSectorError",
    "SectorMask",
    "annotate",
    "find_mask",
    "plot_curve",
    "plot_result",
    "save_keyframes",
    "save_plot",
    "sector_pictures",
    "why_hidden",
    "write_annotated_video",
    "write_png",
]
