"""Events from frames that come one at a time, from a probe or a capture card. No torch."""

from echokeyframe.live.feed import LiveFeed

__all__ = ["LiveFeed"]
