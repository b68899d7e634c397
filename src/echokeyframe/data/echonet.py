"""EchoNet-Dynamic, -LVH and -Pediatric, as downloaded. Each labels about one beat of a clip."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import mean

import numpy as np

from echokeyframe.data.downloads import find_below
from echokeyframe.data.schema import Rows
from echokeyframe.tables import split_name
from echokeyframe.tables.sheets import read_sheet

_TRACING_ROWS = 21
"""One long axis and 20 chords."""
_PEDIATRIC_FOLDS = {"8": "validation", "9": "test"}
_SHORTEST_HALF_BEAT_S, _LONGEST_HALF_BEAT_S = 0.08, 1.2
_SHORTEST_BEAT_S = 0.25


def dynamic_rows(root: Path) -> Rows:
    folder = find_below(root, "FileList.csv", "EchoNet-Dynamic's FileList.csv, VolumeTracings.csv and Videos")[0].parent
    chords: dict[str, dict[int, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for _, cells in read_sheet(folder / "VolumeTracings.csv", ["FileName", "X1", "Y1", "X2", "Y2", "Frame"]):
        chords[_stem(cells["filename"])][int(cells["frame"])].append(
            [float(cells[key]) for key in ("x1", "y1", "x2", "y2")]
        )
    rows = Rows()
    for _, cells in read_sheet(folder / "FileList.csv", ["FileName", "Split"]):
        stem = _stem(cells["filename"])
        areas = {frame: _chord_area(lines) for frame, lines in chords.pop(stem, {}).items()}
        if len(areas) < 2:
            rows.skip("it does not have two traced frames")
            continue
        rows.add(
            folder / "Videos" / f"{stem}.avi",
            *_by_area(areas),
            view="A4C",
            patient=stem,
            split=split_name(cells["split"]),
        )
    for _ in chords:
        rows.skip("it is traced but not in FileList.csv")
    return rows


def lvh_rows(root: Path) -> Rows:
    listing = find_below(root, "MeasurementsList.csv", "EchoNet-LVH's MeasurementsList.csv and Batch folders")[0]
    videos = {path.stem: path for path in listing.parent.rglob("*.avi")}
    measurements = defaultdict(list)
    for _, cells in read_sheet(listing, ["HashedFileName", "Calc", "Frame", "Frames", "FPS", "split"]):
        measurements[_stem(cells["hashedfilename"])].append(cells)
    rows = Rows()
    for stem, measured in measurements.items():
        clip = measured[0]
        try:
            # Whatever its name says, this column holds the milliseconds of one frame.
            fps, count = 1000 / float(clip["fps"]), float(clip["frames"])
            ed, es = (_measured_frames(measured, name, fps) for name in ("LVIDd", "LVIDs"))
        except (ValueError, ZeroDivisionError):
            rows.skip("its Frame, Frames or FPS is not a number")
            continue
        gaps_s = [abs(one_es - one_ed) / fps for one_ed in ed for one_es in es]
        if not ed and not es:
            rows.skip("it has neither LVIDd nor LVIDs")
        elif not all(0 <= frame <= count for frame in ed + es):
            rows.skip("a labelled frame is outside the clip")
        elif gaps_s and not _SHORTEST_HALF_BEAT_S <= min(gaps_s) <= _LONGEST_HALF_BEAT_S:
            rows.skip("its ED and ES cannot be from one beat")
        else:
            path = videos.get(stem, listing.with_name(f"{stem}.avi"))
            rows.add(path, ed, es, view="PLAX", patient=stem, split=split_name(clip["split"]), fps=fps)
    return rows


def _measured_frames(measured: list[dict[str, str]], name: str, fps: float) -> list[int]:
    """A clip may be measured in several beats, and twice in one. Each beat keeps its earliest frame."""
    frames = sorted({round(float(cells["frame"])) for cells in measured if cells["calc"] == name})
    return [*frames[:1], *(later for earlier, later in pairwise(frames) if later - earlier > _SHORTEST_BEAT_S * fps)]


def pediatric_rows(root: Path) -> Rows:
    rows = Rows()
    for listing in find_below(root, "FileList.csv", "EchoNet-Pediatric's A4C and PSAX folders, each with FileList.csv"):
        folder = listing.parent
        contours: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        for _, cells in read_sheet(folder / "VolumeTracings.csv", ["FileName", "X", "Y", "Frame"]):
            points = contours[_stem(cells["filename"])][cells["frame"]]
            if not cells["frame"].startswith("No"):
                points.append([float(cells["x"]), float(cells["y"])])
        view = next((part for part in folder.resolve().parts[::-1] if part in ("A4C", "PSAX")), None)
        for _, cells in read_sheet(listing, ["FileName", "Split"]):
            stem = _stem(cells["filename"])
            traced = contours.get(stem, {})
            areas = {round(float(frame)): _area(np.array(points)) for frame, points in traced.items() if points}
            if len(areas) >= 2:
                ed, es = _by_area(areas)
            elif len(areas) == 1 and len(traced) == 2:
                ed, es = (list(areas), []) if "No Systolic" in traced else ([], list(areas))
            else:
                rows.skip("it has no usable tracing")
                continue
            split = _PEDIATRIC_FOLDS.get(cells["split"], "train")
            rows.add(folder / "Videos" / f"{stem}.avi", ed, es, view=view, patient=stem.split("-")[0], split=split)
    return rows


def _stem(name: str) -> str:
    return name.removesuffix(".avi")


def _by_area(areas: dict[int, float]) -> tuple[list[int], list[int]]:
    """Nothing marks which tracing is which, and neither row order nor time order is safe. The larger one is ED."""
    return [max(areas, key=areas.__getitem__)], [min(areas, key=areas.__getitem__)]


def _area(contour: np.ndarray) -> float:
    x, y = contour.T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2


def _chord_area(lines: list[list[float]]) -> float:
    """The mean area of the tracings that are stacked on one frame."""
    tracings = np.array_split(np.array(lines), max(round(len(lines) / _TRACING_ROWS), 1))
    return mean(_area(np.concatenate([tracing[1:, :2], tracing[:0:-1, 2:]])) for tracing in tracings)
