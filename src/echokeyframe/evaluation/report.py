"""The report that `evaluate` and `compare` both give. `docs/evaluation.md` describes its layout."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from echokeyframe.metrics import Comparison, bootstrap_intervals, every_eighth_frame, summarize
from echokeyframe.tables import csv_text

Report = dict[str, Any]
UNKNOWN_VIEW = "unknown view"

_FORMAT_VERSION = 1
"""Keys have only been added since."""
_OWN_OPENINGS = ('{\n  "format_version"', "source,view,fps,ed_frames,es_frames,reference_", "source,view,type,frame,")
_TELLING_LENGTH = 4096
_PAIR_COLUMNS = ("source", "view", "type", "frame", "reference_frame", "difference_frames", "difference_ms")


class Scored(NamedTuple):
    source: str
    comparison: Comparison


def build_report(clips: Sequence[Scored], skipped: Mapping[str, int], split: str = "all", **facts: Any) -> Report:
    """Figures for all clips and for each view, a row for each clip, and every matched pair."""
    return {
        "format_version": _FORMAT_VERSION,
        **facts,
        "split": split,
        "skipped": dict(+Counter(skipped)),
        "views": figures_by_view([clip.comparison for clip in clips]),
        "clips": [_clip_row(clip) for clip in clips],
        "pairs": [pair for clip in clips for pair in _pair_rows(clip)],
    }


def figures_by_view(comparisons: Sequence[Comparison], resamples: int = 500) -> dict[str, Any]:
    """For all clips and for each view: the figures, their 95 % intervals, and the every-8th-frame baseline."""
    baselines = [every_eighth_frame(comparison) for comparison in comparisons]
    members = {"all": list(range(len(comparisons)))}
    for index in sorted(members["all"], key=lambda index: comparisons[index].view or ""):
        view = comparisons[index].view or UNKNOWN_VIEW
        members.setdefault("all (a view's name)" if view == "all" else view, []).append(index)
    return {
        name: {
            "clips": len(indices),
            "figures": summarize([comparisons[index] for index in indices]),
            "intervals": bootstrap_intervals([comparisons[index] for index in indices], resamples),
            "every_8th_frame": summarize([baselines[index] for index in indices]),
        }
        for name, indices in members.items()
    }


def may_replace(path: Path) -> bool:
    """Whether a report may be saved here. It may not go over results, labels or decisions."""
    if not path.is_file():
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(_TELLING_LENGTH)
    is_table = path.suffix.lower() in (".csv", ".jsonl") or "ed_frames" in start
    return not start or not is_table or start.startswith(_OWN_OPENINGS)


def save_report(report: Report, path: Path) -> None:
    """The whole report, as JSON."""
    _save(json.dumps(report, indent=2) + "\n", path)


def save_rows(report: Report, key: str, path: Path) -> None:
    """The report's `clips` or `pairs`, as CSV."""
    rows = [
        {column: " ".join(map(str, value)) if isinstance(value, list) else value for column, value in row.items()}
        for row in report[key]
    ]
    _save(csv_text(rows, rows[0] if rows else _PAIR_COLUMNS, with_header=True), path)


def _save(text: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="surrogateescape", newline="")


def _clip_row(clip: Scored) -> dict[str, Any]:
    comparison = clip.comparison
    row: dict[str, Any] = {
        "source": clip.source,
        "view": comparison.view,
        "fps": comparison.fps and round(comparison.fps, 3),
        "ed_frames": list(map(int, comparison.predicted_ed)),
        "es_frames": list(map(int, comparison.predicted_es)),
        "reference_ed_frames": list(map(int, comparison.true_ed)),
        "reference_es_frames": list(map(int, comparison.true_es)),
    }
    for count in ("hits", "misses", "extras"):
        row[count] = sum(getattr(errors, count) for errors in comparison.errors.values())
    for kind, errors in comparison.errors.items():
        differences = [int(frame - reference) for reference, frame in errors.pairs]
        row[f"{kind}_bias_frames"] = round(sum(differences) / len(differences), 2) if differences else None
    return row


def _pair_rows(clip: Scored) -> Iterator[dict[str, Any]]:
    fps = clip.comparison.fps
    for kind, errors in clip.comparison.errors.items():
        for reference, frame in errors.pairs:
            difference = int(frame - reference)
            in_ms = round(1000 * difference / fps, 1) if fps else None
            cells = (clip.source, clip.comparison.view, kind.upper(), int(frame), int(reference), difference, in_ms)
            yield dict(zip(_PAIR_COLUMNS, cells, strict=True))
