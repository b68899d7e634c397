"""What a reproduction gives: tables of text, and pictures."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from echokeyframe.metrics import Comparison, every_eighth_frame, summarize

PUBLISHED, THIS_RUN = "published", "this run"
SIMULATED_NOTE = (
    "This run used small models and simulated clips. It shows that the experiment runs, and its figures cannot be "
    "compared with the published ones."
)
_CHECKS = {
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "ED bias": "ed_bias_frames",
    "ES bias": "es_bias_frames",
    "ED p95": "ed_p95_frames",
    "ES p95": "es_p95_frames",
    "Refused": "hearts_refused",
    "MAE": "pooled_gt_mae_frames",
}


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]
    """The first is the header."""
    note: str = ""


@dataclass
class Report:
    folder: Path
    note: str = ""
    tables: list[Table] = field(default_factory=list)
    pictures: list[Path] = field(default_factory=list)

    def add_picture(self, name: str, figure: Figure) -> None:
        if self.note:
            figure.supxlabel("Small models on simulated clips: not the paper's figures.", fontsize="small")
        self.pictures.append(self.folder / f"{name}.png")
        figure.savefig(self.pictures[-1], dpi=130)

    def save(self) -> None:
        content = {"note": self.note, "tables": [asdict(table) for table in self.tables]}
        (self.folder / "tables.json").write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def number(value: float | None, decimals: int = 3) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def checks_table(runs: Mapping[str, Sequence[Comparison]]) -> Table:
    """The papers' distance to the nearest prediction ignores false events, so it never stands without these."""
    baseline = [every_eighth_frame(clip) for clip in next(iter(runs.values()))]
    rows = [["Run", "Clips", *_CHECKS]]
    for name, clips in {**runs, "Every 8th frame": baseline}.items():
        figures = summarize(clips)
        rows.append([name, str(len(clips)), *(number(figures[key], 2) for key in _CHECKS.values())])
    note = (
        "Events are matched one to one, within a tenth of the cycle. Errors are in frames. The last row calls every "
        "8th frame of the first row's clips both ED and ES, which shows how little MAE says alone."
    )
    return Table("Beside the paper's metrics", rows, note)
