"""Measure a model on a labelled folder of real clips, with that folder's own scorers.

    python scripts/measure_real_clips.py DATA [--model compact] [--changes]

DATA holds clips.jsonl, hard.jsonl, their clips, score.py and trust.py. It gives the cards' figures.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import Any

import echokeyframe
from echokeyframe.ecg import agreement
from echokeyframe.hub import Evaluation

Row = dict[str, Any]
"""What the scorer says of one clip, with its `label` and its `result`."""

LISTS = ("clips.jsonl", "hard.jsonl")
GROUPS = {
    "apical": "Apical",
    "plax": "PLAX",
    "psax": "PSAX",
    "subcostal": "Subcostal",
    "tee": "TEE",
    "fetal": "Fetal",
    "other": "Other views",
    "panels": "Several panels",
}
APICAL_VIEWS = ("A4C", "A2C", "A3C")
CONFIDENCE_BANDS = (0, 0.5, 0.85, 0.95, 1)
METHOD = (
    "Measured by `scripts/measure_real_clips.py` on real clips from many scanners, none of which was trained on. "
    "**They guided the design**, so expect less on new ones. The CAMUS clips were labelled by the CAMUS cardiologists, "
    "and the fetal clips from 4D scans by the FeEcho4D authors' contours. All the others are model-labelled. "
    "Events are matched one to one within a tenth of the cycle, and F1 is the mean over clips. A result is wrong if "
    "its F1 is under 0.8, or if it gives beats where there is no heart. Errors are in frames."
)
ECG_METHOD = (
    "The real clips with beats and a readable ECG. An ED agrees if an R wave is within a tenth of a cycle. "
    "No label is used."
)
CHANGES_METHOD = "The shorter real hearts, changed in made-up ways, and scored against the same labels."


def scorer(data: Path) -> ModuleType:
    sys.path.insert(0, str(data))
    return import_module("trust")


def judge(data: Path, model: str, changes: bool = False, ecg: bool = False) -> list[Row]:
    trust, detect = scorer(data), echokeyframe.load(model)
    clips = trust.load_clips(*(data / name for name in LISTS))
    return [
        row | {"label": case[-1]}
        for case in trust.trials(clips, trust.CHANGES if changes else ())
        for row in trust.judge(lambda sources: detect(sources, ecg=ecg), [case])
    ]


def figures(data: Path, rows: Sequence[Row]) -> dict[str, Any]:
    hearts = [row for row in rows if row["kind"] != "no_heart"]
    others = [row for row in rows if row["kind"] == "no_heart"]
    in_list = {
        name: [row for row in hearts if Path(row["label"]["path"]).parent.name == name] for name in ("clips", "hard")
    }
    return {
        "f1": mean(row["f1"] for row in hearts),
        **{f"f1_{name}": mean(row["f1"] for row in some) for name, some in in_list.items()},
        **timing(data, hearts),
        "hearts": len(hearts),
        "hearts_wrong": sum(row["wrong"] for row in hearts),
        "hearts_right_but_flagged": sum(row["alarm"] for row in hearts),
        "no_heart": len(others),
        "no_heart_with_beats": sum(row["wrong"] for row in others),
        "no_heart_right_but_flagged": sum(row["alarm"] for row in others),
        "wrong_and_not_flagged": sum(row["silent"] for row in rows),
        **views(hearts),
    }


def timing(data: Path, rows: Sequence[Row]) -> dict[str, float | None]:
    scores = [scorer(data).score_clip(row["label"], row["result"]) for row in rows if "cycle" in row["label"]]
    errors = {kind: [error for score in scores for error in score[kind]] for kind in ("ed", "es")}
    sizes = {f"{kind}_mae_frames": mean(map(abs, some)) for kind, some in errors.items()}
    return sizes | {f"{kind}_bias_frames": mean(some) for kind, some in errors.items()}


def views(rows: Sequence[Row]) -> dict[str, int]:
    def verdict(row: Row) -> str:
        view = row["result"]["view"]
        if view is None:
            return "view_not_given"
        return "view_right" if ("apical" if view in APICAL_VIEWS else view.lower()) == row["kind"] else "view_wrong"

    counts = Counter(verdict(row) for row in rows if row["kind"] != "panels")
    return {name: counts[name] for name in ("view_right", "view_wrong", "view_not_given")}


def ecg_figures(rows: Sequence[Row]) -> dict[str, float | None]:
    """These rest on no labels."""
    found = [each for row in rows if row["result"]["events"] and (each := agreement(row["result"]))]
    offsets = [ed - r_wave for each in found for r_wave, ed in each.pairs]
    eds = len(offsets) + sum(len(each.lone_eds) for each in found)
    return {"clips": len(found), "eds": eds, "eds_on_an_r_wave": len(offsets), "ed_minus_r_frames": mean(offsets)}


def by_kind(data: Path, rows: Sequence[Row], titles: dict[str, str]) -> list[list[Any]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["kind"]].append(row)
    table: list[list[Any]] = [["Clips", "Count", "F1", "ED error", "ES error", "Wrong", "Wrong and not flagged"]]
    for kind, title in titles.items():
        some, errors = groups[kind], timing(data, groups[kind])
        counts = [sum(row[key] for row in some) for key in ("wrong", "silent")]
        f1 = mean(row["f1"] for row in some)
        table.append([title, len(some), f1, errors["ed_mae_frames"], errors["es_mae_frames"], *counts])
    return table


def calibration(rows: Sequence[Row]) -> list[list[Any]]:
    table: list[list[Any]] = [["Confidence", "Results", "Mean confidence", "Share that is right"]]
    for low, high in pairwise(CONFIDENCE_BANDS):
        some = [row for row in rows if low <= min(row["result"]["confidence"], 0.9999) < high]
        stated, right = mean(row["result"]["confidence"] for row in some), mean(not row["wrong"] for row in some)
        table.append([f"{low} to {high}", len(some), stated, right])
    return table


def mean(values: Any) -> float | None:
    values = list(values)
    return round(fmean(values), 3) if values else None


def card_figures(data: Path, model: str, changes: bool = False) -> list[Evaluation]:
    """What `bundle.py` writes into a model's card."""
    rows = judge(data, model)
    overall = figures(data, rows)
    checks = [
        ["Check", "Result"],
        ["F1: all hearts / ordinary clips / hard clips", "{f1} / {f1_clips} / {f1_hard}".format_map(overall)],
        ["Clips with no heart that get beats", "{no_heart_with_beats} of {no_heart}".format_map(overall)],
        ["Wrong and not flagged", f"{overall['wrong_and_not_flagged']} of {len(rows)}"],
        [
            "Right but flagged: hearts / others",
            "{hearts_right_but_flagged} / {no_heart_right_but_flagged}".format_map(overall),
        ],
        ["Mean signed error: ED / ES", "{ed_bias_frames} / {es_bias_frames}".format_map(overall)],
        [
            "View's group: right / wrong / not given",
            "{view_right} / {view_wrong} / {view_not_given}".format_map(overall),
        ],
    ]
    headline = {name: overall[name] for name in ("f1", "ed_mae_frames", "es_mae_frames")}
    tables = [checks, by_kind(data, rows, GROUPS), calibration(rows)]
    evaluations = [
        Evaluation(dataset="Real clips, mostly model-labelled", method=METHOD, metrics=headline, tables=tables)
    ]
    if changes:
        changed = judge(data, model, changes=True)
        table = by_kind(data, changed, {row["kind"]: row["kind"].replace("_", " ").capitalize() for row in changed})
        metrics = {"f1": mean(row["f1"] for row in changed)}
        evaluations.append(
            Evaluation(dataset="Real clips, changed", method=CHANGES_METHOD, metrics=metrics, tables=[table])
        )
        metrics = ecg_figures(judge(data, model, ecg=True))
        evaluations.append(Evaluation(dataset="Real clips, against their ECG", method=ECG_METHOD, metrics=metrics))
    return evaluations


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="compact")
    parser.add_argument("--changes", action="store_true", help="also measure the changed clips, and against the ECG")
    print(json.dumps(card_figures(**vars(parser.parse_args())), indent=2))
