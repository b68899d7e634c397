"""Finds the cines that were saved with one DICOM file for each frame, among the stills and loops of a study."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from echokeyframe.io.containers import may_be_dicom_still, read_head
from echokeyframe.io.dicom.header import OTHER_MODALITIES, numbers, quietly
from echokeyframe.io.dicom.times import Times, advances, clock_times
from echokeyframe.io.pictures import MIN_SERIES

_SHARED = ("SeriesInstanceUID", "Rows", "Columns", "PhotometricInterpretation", "ImagePositionPatient", "SliceLocation")
"""What the frames of one cine have in common. The slices of a volume differ in the last two."""
_CLOCKS = ("ContentTime", "AcquisitionDateTime", "AcquisitionTime", "TriggerTime")
_KEYWORDS = [*_SHARED, *_CLOCKS, "Modality", "NumberOfFrames", "InstanceNumber"]
_PAUSE_S = 1.5
"""A longer wait between two files starts a new acquisition. A clock of whole seconds steps by less."""
_SLOWEST_STEP_S = 0.5


@dataclass(frozen=True, eq=False)
class FrameSeries:
    names: list[str]
    """The files, in the order of their frames."""
    times_s: Times | None
    has_gaps: bool


def find_series(folder: str | os.PathLike, names: Iterable[str]) -> list[FrameSeries]:
    """The cines among the named files of a folder. Whether their pictures belong together is checked on reading."""
    groups: dict[tuple[str, ...], dict[str, Dataset]] = defaultdict(dict)
    with quietly():
        for name in names:
            if header := _header_of_still(Path(folder, name)):
                groups[tuple(str(header.get(keyword)) for keyword in _SHARED)][name] = header
        return [series for group in groups.values() if len(group) >= MIN_SERIES for series in _runs(group)]


def series_in(folder: Path) -> list[FrameSeries]:
    folder = folder.resolve()
    return _series_in(folder, folder.stat().st_mtime_ns)


def series_holding(path: Path) -> FrameSeries | None:
    try:
        return next((series for series in series_in(path.parent) if path.name in series.names), None)
    except OSError:
        # A file may be readable in a folder that cannot be listed.
        return None


@lru_cache(maxsize=8)
def _series_in(folder: Path, _changed_at: int) -> list[FrameSeries]:
    """Kept, since each still in a folder asks."""
    return find_series(folder, [path.name for path in sorted(folder.iterdir()) if may_be_dicom_still(read_head(path))])


def _header_of_still(path: Path) -> Dataset | None:
    try:
        header = pydicom.dcmread(path, stop_before_pixels=True, force=True, specific_tags=_KEYWORDS)
        is_still = (
            all(header.get(keyword) for keyword in ("SeriesInstanceUID", "Rows"))
            and not (numbers(header, "NumberOfFrames") > 1).any()
        )
        return header if is_still and header.get("Modality") not in OTHER_MODALITIES else None
    except Exception:
        # It is then read alone, which gives the reason.
        return None


def _runs(group: dict[str, Dataset]) -> Iterator[FrameSeries]:
    """A scanner puts all of a study's stills in one series too, but they are seconds apart."""
    names, headers = np.array(list(group)), list(group.values())
    clocks = (clock_times(headers, keyword) for keyword in _CLOCKS)
    times = next((clock for clock in clocks if clock is not None and np.ptp(clock) > 0), None)
    places = np.array([next(iter(numbers(header, "InstanceNumber")), 0) for header in headers])
    if len(set(places)) == len(places):
        order = np.argsort(places)
    elif times is not None:
        order = np.lexsort((places, times))
    else:
        return

    waits = np.zeros(0) if times is None else np.abs(np.diff(times[order]))
    for run in np.split(order, np.flatnonzero(waits > _PAUSE_S) + 1):
        if len(run) < MIN_SERIES or (times is not None and np.ptp(times[run]) / (len(run) - 1) > _SLOWEST_STEP_S):
            continue
        times_s = times[run] - times[run[0]] if times is not None and advances(times[run]) else None
        yield FrameSeries(names[run].tolist(), times_s, has_gaps=len(set(np.diff(places[run]))) > 1)
