"""From events to scores."""

from echokeyframe.metrics.matching import Comparison, EventErrors, match_events, with_mean_cycle
from echokeyframe.metrics.summary import Figures, bootstrap_intervals, every_eighth_frame, summarize

__all__ = [
    "Comparison",
    "EventErrors",
    "Figures",
    "bootstrap_intervals",
    "every_eighth_frame",
    "match_events",
    "summarize",
    "with_mean_cycle",
]
