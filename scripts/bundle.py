"""Make a trained run the bundled checkpoint, with its card and the stored outputs that pin it.

python scripts/bundle.py NAME RUN DATA
"""

import argparse
import json
from pathlib import Path
from typing import Any

import yaml
from measure_real_clips import measure

import echokeyframe
from echokeyframe.hub import BUNDLED, locate_model

ROOT = Path(__file__).parents[1]
GROUPS = {"all": "All", "apical": "Apical", "plax": "PLAX", "psax": "PSAX", "fetal": "Fetal", "other": "TEE"}
METHOD = """Measured by `scripts/measure_real_clips.py` on real clips from many scanners, none of which was trained on.
Their labels are model-labelled, and **these clips guided the design**, so expect less on new ones. One clip moves the
overall F1 by up to 0.04. Events are matched one to one within a tenth of the cycle, and F1 is the mean over clips."""


def table(header: list[str], rows: list[list[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join('-' if cell is None else str(cell) for cell in line)} |" for line in lines)


def describe(figures: dict[str, Any]) -> str:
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
    return "\n\n".join(
        [
            METHOD,
            table(["View", "Clips", "F1", "ED error (frames)", "ES error (frames)"], groups),
            table(["Check", "Result"], checks),
            table(["Event score", "Events that are right, in all labelled clips"], bands),
        ]
    )


def bundle(name: str, run: str, data: Path) -> None:
    model, folder = echokeyframe.load(run, "cpu").model, Path(locate_model(name))
    settings = ROOT / "hub_configs" / name
    # Decoding settings can change without training again.
    model.config.update(json.loads((settings / "config.json").read_text()))
    model.save_pretrained(folder)
    facts = yaml.safe_load((settings / "card.yaml").read_text()) | {"figures": describe(measure(data, name))}
    facts["command"] = f"echokeyframe train hub_configs/{name}/recipe.yaml --stills camus_stills.zip"
    model.config.card = (model.config.card or {}) | facts
    model.stage_for_hub(folder, name)
    result = echokeyframe.load(name, "cpu")(echokeyframe.example_path(), return_curves=True)
    pinned = {"ed_frames": result["ed_frames"], "es_frames": result["es_frames"], "phase": result["curves"]["phase"]}
    (ROOT / "tests" / "stored_outputs" / f"{name}.json").write_text(json.dumps(pinned) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=BUNDLED)
    parser.add_argument("run")
    parser.add_argument("data", type=Path)
    bundle(**vars(parser.parse_args()))
