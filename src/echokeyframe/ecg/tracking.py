"""Follows "now" across a trace that does not scroll: a cursor, or the front of the line as it is drawn."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Frames
from echokeyframe.ecg.ink import Ink, Series

_WIDER_THAN_A_CURSOR = np.ones((1, 13), np.uint8)
_SHORTEST_CURSOR = 5
"""Pixels in height, which is more than a level line has."""
_LEAST_EVIDENCE = 12
"""Grey levels, just above the noise of compression."""
LEAST_SPEED = 0.3
"""Pixels a frame."""
_JITTER_FRAMES = 1.6
"""A recording of a screen repeats and drops frames, which puts "now" this far from where steady motion would."""
_MOST_JITTER = 14
"""Pixels. With more, a fast enough line fits anything."""
_LEAST_FOLLOWED = 0.55
"""The share of pictures in which "now" must be found where it belongs."""
_LEAST_PICTURES = 5
_AMPLE_PICTURES = 40
"""So many are no accident, whatever their share. In a cropped picture, "now" is often out of sight."""
_SHORT_PASS = 12
"""Speckle can line up by chance in fewer pictures than this."""
_LEAST_TRAVEL = 20
"""Pixels, in the longest pass."""
_CLEARLY_BETTER = 1.15
_STILL_QUANTILE = 0.7


class Pass(NamedTuple):
    """One journey of "now" from left to right. It ends at the screen's edge, or where an export loops."""

    pictures: NDArray[np.intp]
    """Which pictures it was seen in."""
    columns: Series


class Track(NamedTuple):
    passes: list[Pass]
    speed: float
    """Pixels a frame."""
    has_cursor: bool

    @property
    def followed(self) -> int:
        return sum(len(one.pictures) for one in self.passes)


def find_track(strips: Frames, ink: Ink, frames: Series) -> Track | None:
    """The motion of "now", or None if nothing moves steadily to the right.

    Args:
        strips: (pictures, H, W, 3), the trace's band.
        ink: the same band's ink.
        frames: when each picture was shown.
    """
    best = None
    for evidence, has_cursor in _kinds_of_evidence(strips, ink):
        track = _follow(evidence, frames, has_cursor)
        # A cursor comes first, and hides the front. So a later kind must be clearly better to win.
        if track and (best is None or track.followed > _CLEARLY_BETTER * best.followed):
            best = track
        if best and _CLEARLY_BETTER * best.followed >= len(frames):
            break
    return best


def _kinds_of_evidence(strips: Frames, ink: Ink) -> Iterator[tuple[Series, bool]]:
    """Maps of (pictures, W) that may peak at "now", and whether each is of a cursor."""
    arrivals = _arrivals(strips)
    red, green, blue = cv2.split(arrivals.reshape(-1, *strips.shape[2:]))
    most = cv2.max(cv2.max(red, green), blue)
    yield _upright_marks(most, len(strips)), True
    # Moving tissue brightens all three channels alike, and a small coloured cursor does not.
    yield _upright_marks(most - cv2.min(cv2.min(red, green), blue), len(strips)), True
    yield _fronts(ink), False
    # A trace that is wiped with no gap has a front only in what is new.
    fresh = np.zeros_like(ink)
    for earlier, later, out in zip(ink, ink[1:], fresh[1:], strict=False):
        cv2.subtract(later, cv2.dilate(earlier, np.ones((3, 1), np.uint8)), dst=out)
    yield _fronts(fresh), False


def _arrivals(strips: Frames) -> Frames:
    """What each picture adds to the usual one."""
    # Uneven spacing keeps a looped export from showing its cursor at one place in all three.
    first, second, third = (strips[round(share * (len(strips) - 1))] for share in (0.08, 0.45, 0.93))
    usual = cv2.max(cv2.min(first, second), cv2.min(cv2.max(first, second), third))
    added = np.empty_like(strips)
    for strip, out in zip(strips, added, strict=True):
        cv2.subtract(strip, usual, dst=out)
    return added


def _upright_marks(rows: Ink, count: int) -> Series:
    narrow = cv2.morphologyEx(rows, cv2.MORPH_TOPHAT, _WIDER_THAN_A_CURSOR)
    upright = cv2.erode(narrow, np.ones((_SHORTEST_CURSOR, 1), np.uint8)).reshape(count, -1, rows.shape[-1])
    # The peak favours a short, bright tick, and the sum a long, faint bar.
    evidence = upright.max(1) / 2 + upright.sum(1, dtype=np.uint32) / 30
    return cv2.blur(evidence, (3, 1))


def _fronts(ink: Ink) -> Series:
    """Peaks where a stretch of line ends with nothing to its right."""
    present = ink.max(1).astype(float)
    padded = np.pad(present, ((0, 0), (6, 4)), "edge")
    width = present.shape[1]
    behind = np.mean([padded[:, start : start + width] for start in range(6)], axis=0)
    ahead = np.max([padded[:, start : start + width] for start in (8, 9)], axis=0)
    return np.minimum(present, behind) - ahead


def _follow(evidence: Series, frames: Series, has_cursor: bool) -> Track | None:
    # What stays in one column, such as the trace's end or a still mark, is not "now".
    evidence = evidence - np.sort(evidence, axis=0)[int(_STILL_QUANTILE * (len(evidence) - 1))].clip(0)
    columns = evidence.argmax(1).astype(float)
    seen = np.flatnonzero(evidence.max(1) >= _LEAST_EVIDENCE)
    if len(seen) < _LEAST_PICTURES or not (speed := _usual_speed(columns[seen], frames[seen])):
        return None
    passes = [Pass(chain, columns[chain]) for chain in _chains(seen, columns, frames, speed)]
    track = Track(passes, speed, has_cursor)
    if track.followed < max(min(_LEAST_FOLLOWED * len(frames), _AMPLE_PICTURES), _LEAST_PICTURES):
        return None
    longest = max(passes, key=lambda one: len(one.pictures))
    travel = longest.columns[-1] - longest.columns[0]
    if travel < _LEAST_TRAVEL or len(longest.pictures) < _LEAST_PICTURES:
        return None
    return track._replace(speed=travel / np.ptp(frames[longest.pictures]))


def _usual_speed(columns: Series, frames: Series) -> float | None:
    """Measured over at least three frames, since a recording can repeat one."""
    lag = max(1, min(int(np.ceil(3 / np.median(np.diff(frames)))), len(frames) // 4))
    speeds = (columns[lag:] - columns[:-lag]) / (frames[lag:] - frames[:-lag])
    speeds = speeds[speeds >= LEAST_SPEED]
    if not len(speeds):
        return None
    # The commonest speed, to within a quarter.
    alike = np.abs(np.log(speeds[:, None] / speeds)) < 0.25
    return float(np.median(speeds[alike[alike.sum(1).argmax()]]))


def _chains(seen: NDArray[np.intp], columns: Series, frames: Series, speed: float) -> list[NDArray[np.intp]]:
    """Runs of pictures that fit steady motion, in order."""
    chains: list[list[int]] = []
    # In steady motion, every picture puts "now" in the same column at time 0.
    starts = (columns - speed * frames).tolist()
    times = frames.tolist()
    for picture in seen.tolist():

        def fits(chain: list[int], picture: int = picture) -> bool:
            elapsed = times[picture] - times[chain[-1]]
            slack = 2 + min(speed * _JITTER_FRAMES, _MOST_JITTER) + 0.05 * speed * elapsed
            return abs(starts[picture] - median(starts[member] for member in chain[-3:])) <= slack

        if fitting := [chain for chain in chains[-12:] if fits(chain)]:
            max(fitting, key=len).append(picture)
        else:
            chains.append([picture])
    return _real_passes([np.array(chain) for chain in chains if len(chain) > 1], columns, frames, speed)


def _real_passes(
    chains: list[NDArray[np.intp]], columns: Series, frames: Series, speed: float
) -> list[NDArray[np.intp]]:
    """The chains that are no accident of speckle and do not overlap in time, in order."""
    kept: list[NDArray[np.intp]] = []
    near = 3 * speed * (frames[1] - frames[0])
    for chain in sorted(chains, key=len, reverse=True):
        first, last = chain[0], chain[-1]
        is_moving = columns[last] - columns[first] >= 0.6 * speed * (frames[last] - frames[first])
        is_dense = len(chain) > 0.4 * (last - first)
        is_apart = all(last < other[0] or other[-1] < first for other in kept)
        # A short pass must start and stop where the longest one does, unless the clip's own end cuts it off.
        is_in_place = (
            not kept
            or len(chain) >= _SHORT_PASS
            or (
                (first <= 1 or columns[first] <= columns[kept[0][0]] + near)
                and (last >= len(frames) - 2 or columns[last] >= columns[kept[0][-1]] - near)
            )
        )
        if is_moving and is_dense and is_apart and is_in_place:
            kept.append(chain)
    return sorted(kept, key=lambda chain: chain[0])
