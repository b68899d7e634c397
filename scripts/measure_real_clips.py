"""Measure a model on a labelled folder of real clips, with that folder's own scorer.

    python scripts/measure_real_clips.py DATA [--model compact]

DATA holds clips.jsonl, clips/ and score.py. The figures in the docs and cards come from this script.
"""

import argparse
import json
import math
import runpy
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import echokeyframe
from echokeyframe.clip import Clip
from echokeyframe.hub import Evaluation
from echokeyframe.io import read_clip
from echokeyframe.metrics import match_events

Label = dict[str, Any]
TURNS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "90": lambda frames: np.rot90(frames, 1, (1, 2)),
    "180": lambda frames: np.rot90(frames, 2, (1, 2)),
    "mirror": lambda frames: frames[..., ::-1],
}
SCORE_BANDS = (0, 0.4, 0.6, 0.8, 1.001)
GROUPS = {"all": "All", "apical": "Apical", "plax": "PLAX", "psax": "PSAX", "fetal": "Fetal", "other": "TEE"}
METHOD = """Measured by `scripts/measure_real_clips.py` on real clips from many scanners, none of which was trained on.
Their labels are model-labelled, and **these clips guided the design**, so expect less on new ones. One clip moves the
overall F1 by up to 0.04. Events are matched one to one within a tenth of the cycle, and F1 is the mean over clips."""


def tolerance(label: Label) -> int:
    return math.ceil(label["cycle"] / 10)


def turned(clip: Clip, turn: Callable[[np.ndarray], np.ndarray]) -> Clip:
    frames = np.ascontiguousarray(turn(clip.frames))
    return replace(clip, frames=frames, source_size=(frames.shape[2], frames.shape[1]), region=None)


def is_right(label: Label, event: dict[str, Any], offset: int = 0) -> bool | None:
    """None where the labels cannot judge the event."""
    frame = event["frame"] + offset
    if match_events(label[event["type"].lower()], [frame], tolerance(label)):
        return True
    is_unsure = any(abs(frame - spot) <= tolerance(label) for spot in [*label["span"], *label["unsure"]])
    return None if is_unsure or not label["span"][0] <= frame <= label["span"][1] else False


def edge_figures(detect: Any, scored: list[tuple[Label, Clip]]) -> dict[str, list[int]]:
    """Each whole labelled beat is cut out twice: from ED to ED, and from mid-systole to the next mid-systole."""
    both_found, nothing_invented = [], []
    for label, clip in scored:
        for first, last in pairwise(label["ed"]):
            if last - first < 1.5 * label["cycle"]:
                events = detect(clip.frames[first : last + 1])["events"]
                found = [event["frame"] for event in events if event["type"] == "ED"]
                both_found.append(len(match_events([0, last - first], found, tolerance(label))) == 2)
        systoles = [(ed, es) for ed in label["ed"] for es in label["es"] if 0 < es - ed < 0.7 * label["cycle"]]
        for first, last in pairwise((ed + es) // 2 for ed, es in systoles):
            events = detect(clip.frames[first : last + 1])["events"]
            nothing_invented.append(all(is_right(label, event, first) is not False for event in events))
    return {
        "ed_to_ed": [sum(both_found), len(both_found)],
        "mid_systole": [sum(nothing_invented), len(nothing_invented)],
    }


def reliability(hearts: list[tuple[Label, Any]]) -> dict[str, list[int]]:
    judged = [
        (event["score"], right)
        for label, result in hearts
        for event in result["events"]
        if (right := is_right(label, event)) is not None
    ]
    bands = {
        f"{low}-{min(high, 1)}": [right for score, right in judged if low <= score < high]
        for low, high in pairwise(SCORE_BANDS)
    }
    return {band: [sum(rights), len(rights)] for band, rights in bands.items()}


def view_figures(hearts: list[tuple[Label, Any]]) -> Counter[str]:
    return Counter(
        "not given" if not result["view"] else "right" if label["view"].startswith(result["view"]) else "wrong"
        for label, result in hearts
    )


def measure(data: Path, model: str) -> dict[str, Any]:
    score = runpy.run_path(str(data / "score.py"))["score"]
    labels = [json.loads(line) for line in (data / "clips.jsonl").read_text().splitlines()]
    clips = [read_clip(data / label["path"]) for label in labels]
    detect = echokeyframe.load(model)
    results = detect(clips)
    report = score(labels, results)
    hearts = [(label, result) for label, result in zip(labels, results, strict=True) if label["group"] != "no_heart"]
    scored = [
        (label, clip) for label, clip in zip(labels, clips, strict=True) if label.get("confidence", "low") != "low"
    ]
    return {
        "groups": report["groups"],
        "no_heart": report["no_heart"],
        "hearts_refused": {label["path"]: label["confidence"] for label, result in hearts if result["status"] != "ok"},
        "turned_f1": {
            name: score(labels, detect([turned(clip, turn) for clip in clips]))["groups"]["all"]["f1"]
            for name, turn in TURNS.items()
        },
        "low_confidence_too_f1": score([label | {"confidence": "high"} for label in labels], results)["groups"]["all"][
            "f1"
        ],
        "edges": edge_figures(detect, scored),
        "reliability": reliability(hearts),
        "view": view_figures(hearts),
    }


def card_figures(data: Path, model: str) -> list[Evaluation]:
    """What `bundle.py` writes into a model's card."""
    figures = measure(data, model)

    def share(counts: list[int]) -> str:
        return f"{counts[0]} of {counts[1]}"

    view, no_heart, refused = figures["view"], figures["no_heart"], list(figures["hearts_refused"].values())
    checks = [
        ["Clips with no heart refused", share([no_heart["refused"], no_heart["clips"]])],
        [
            "Hearts refused: scored clips / clips with low-confidence labels",
            f"{len(refused) - refused.count('low')} / {refused.count('low')}",
        ],
        ["F1 if the clips with low-confidence labels are scored too", figures["low_confidence_too_f1"]],
        ["F1 turned by 90 degrees / by 180 / mirrored", " / ".join(map(str, figures["turned_f1"].values()))],
        ["Beats cut from ED to ED: both found", share(figures["edges"]["ed_to_ed"])],
        ["Beats cut mid-systole: nothing invented", share(figures["edges"]["mid_systole"])],
        ["View right / wrong / not given", f"{view['right']} / {view['wrong']} / {view['not given']}"],
    ]
    groups = [[title, *figures["groups"][name].values()] for name, title in GROUPS.items()]
    bands = [[band, share(counts)] for band, counts in figures["reliability"].items()]
    tables = [
        [["View", "Clips", "F1", "ED error (frames)", "ES error (frames)"], *groups],
        [["Check", "Result"], *checks],
        [["Event score", "Events that are right, in all labelled clips"], *bands],
    ]
    return [
        Evaluation(dataset="Real clips, model-labelled", method=METHOD, metrics=figures["groups"]["all"], tables=tables)
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="compact")
    arguments = parser.parse_args()
    for name, figures in measure(arguments.data, arguments.model).items():
        print(name, json.dumps(figures))
