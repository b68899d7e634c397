"""When each frame of a DICOM cine was taken, and where its R waves fall."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.valuerep import DT, TM

from echokeyframe.clip import Timing
from echokeyframe.io.dicom.header import frame_groups, numbers, positive, values
from echokeyframe.io.stream import Stream
from echokeyframe.notices import Notice

Times = NDArray[np.float64]

_BAD_VECTOR = Notice("bad_frame_times", "The Frame Time Vector does not fit the frames, so it was not used.")
_GROUP_CLOCKS = (
    ("TemporalPositionSequence", "TemporalPositionTimeOffset"),
    ("FrameContentSequence", "FrameReferenceDateTime"),
    ("FrameContentSequence", "FrameAcquisitionDateTime"),
    ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
)
_FEWEST_TO_TELL = 5
"""With fewer steps, ones that grow may be true steps and not a running total."""


def set_times(stream: Stream, header: Dataset, count: int) -> None:
    """Give the stream the header's times for `count` frames, if it has any, and its R waves.

    Recommended Display Frame Rate is only for playback (C.7.6.5), and is not used.
    """
    step, rate = positive(header, "FrameTime"), positive(header, "CineRate")
    vector = _from_vector(numbers(header, "FrameTimeVector"), count)
    choices: dict[Timing, Times | None] = {
        "frame_time_vector": vector,
        "header": _from_groups(header, count),
        "frame_time": np.arange(count) * step / 1000 if step else None,
        "cine_rate": np.arange(count) / rate if rate else None,
    }
    found: dict[Timing, Times] = {timing: times for timing, times in choices.items() if times is not None}
    points_at_step = Tag("FrameTime") in values(header, "FrameIncrementPointer") and "frame_time" in found
    if found:
        stream.timing = "frame_time" if points_at_step else next(iter(found))
        stream.times_s = found[stream.timing]
    is_vector_bad = vector is None and values(header, "FrameTimeVector") and not points_at_step
    if is_vector_bad and _BAD_VECTOR not in stream.notices:
        stream.notices.append(_BAD_VECTOR)
    if stream.times_s is not None and len(stream.times_s) == count:
        stream.r_wave_frames = _r_wave_frames(header, np.asarray(stream.times_s))


def clock_times(items: Sequence[Dataset], keyword: str) -> Times | None:
    """An attribute of each item in seconds, from any origin. None unless every item has it."""
    try:
        return np.array([_seconds(keyword, values(item, keyword)[0]) for item in items])
    except (ValueError, IndexError, AttributeError):
        return None


def advances(times: Times) -> bool:
    """A scanner's clock may give two frames one time, but not most of them."""
    steps = np.diff(times)
    return bool(len(steps) and (steps >= 0).all() and np.median(steps) > 0)


def _seconds(keyword: str, value: str | float) -> float:
    if keyword.endswith("DateTime"):
        moment = DT(value)
        return (moment.replace(tzinfo=None) - DT("20000101")).total_seconds()
    if keyword in ("ContentTime", "AcquisitionTime"):
        # Old files separate the fields with colons.
        time = TM(str(value).replace(":", ""))
        return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    return float(value) / 1000 if "Trigger" in keyword else float(value)


def _from_vector(vector: Times, count: int) -> Times | None:
    """Its first value is 0, and each other is the step from the frame before (C.7.6.5.1.2). Some writers differ."""
    steps = vector[1:] if len(vector) == count else vector
    if len(steps) != count - 1 or not len(steps):
        return None
    is_running_total = len(steps) >= _FEWEST_TO_TELL and (np.diff(steps) > 0.3 * steps[0]).all()
    times = np.array([0, *(steps if is_running_total else np.cumsum(steps))]) / 1000
    return times if advances(times) else None


def _from_groups(header: Dataset, count: int) -> Times | None:
    for group, keyword in _GROUP_CLOCKS:
        times = clock_times(frame_groups(header, group), keyword)
        if times is not None and len(times) == count and advances(times):
            return times - times[0]
    return None


def _r_wave_frames(header: Dataset, times: Times) -> tuple[int, ...] | None:
    """R Wave Time Vector is in milliseconds from the first frame (C.8.5.6), and may reach past the stored frames."""
    waves = numbers(header, "RWaveTimeVector") / 1000
    if not len(waves) or len(times) < 2:
        return None
    times = times - times[0]
    one_frame = 1.001 * np.median(np.diff(times))
    inside = waves[(waves >= -one_frame) & (waves <= times[-1] + one_frame)]
    return tuple(sorted({int(np.abs(times - wave).argmin()) for wave in inside})) or None
