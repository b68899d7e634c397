"""Pictures of a result."""

from echokeyframe.plots.figure import plot_curve, plot_result
from echokeyframe.plots.frames import annotate, save_keyframes, sector_pictures, write_annotated_video

__all__ = ["annotate", "plot_curve", "plot_result", "save_keyframes", "sector_pictures", "write_annotated_video"]
