"""What a result says besides its frames."""

from typing import NamedTuple


class Notice(NamedTuple):
    """One entry of a result's `warnings`, and its code in `flags`. `docs/results.md` lists every code."""

    flag: str
    """A short code that never changes, so that users can filter on it."""
    text: str
    needs_review: bool = False
    """Whether it casts enough doubt on the frames to need a person. Doubt about times alone never does."""
