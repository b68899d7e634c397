"""From events to scores."""

from echokeyframe.metrics.matching import Comparison, match_events
from echokeyframe.metrics.summary import Figures, bootstrap_intervals, every_eighth_frame, summarize

__all__ = ["Comparison", "Figures", "bootstrap_intervals", "every_eighth_frame", "match_events", "summarize"]
