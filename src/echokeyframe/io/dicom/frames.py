"""The frames that a file really holds, against the number that its header gives."""

from collections.abc import Callable
from dataclasses import dataclass

from echokeyframe.errors import EchoKeyframeError, NotACineError
from echokeyframe.io.stream import Decode
from echokeyframe.notices import Notice

_ROUNDING_SHARE = 0.1
"""A count that was worked out from a duration may be this far out, or one frame."""
_FEWEST_SLICES = 3


@dataclass
class StoredFrames:
    count: int
    decoder: Callable[[int], Decode]
    """Gives the decoder of the frame at an index."""
    notices: list[Notice]
    decodes_in_parallel: bool = False


def check_count(found: int, declared: int, may_be_volume: bool = True) -> list[Notice]:
    """Every frame that is there is read, unless the difference shows a volume or a loss."""
    if found == declared:
        return []
    is_rounding = abs(found - declared) <= max(1, _ROUNDING_SHARE * declared)
    if found < declared and not is_rounding:
        raise EchoKeyframeError(f"it holds fewer frames than its header says: {found:,} and not {declared:,}.")
    if may_be_volume and declared > 1 and found % declared == 0 and found >= _FEWEST_SLICES * declared:
        raise NotACineError(
            f"it holds {found // declared} pictures for each frame in its header, as a 3D volume over time does."
        )
    text = f"The header counts {declared:,} frames, but the file holds {found:,}. All of them were read."
    return [Notice("frame_count", text, needs_review=not is_rounding)]
