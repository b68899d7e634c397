"""Make a trained run the bundled checkpoint: its weights, graph, card, and the stored outputs that pin it.

python scripts/bundle.py NAME RUN DATA

Bundle compact first, since the others are measured with it as their gate. To measure a bundled model again, after a
change to the code or to hub_configs/NAME, give its name as RUN.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import yaml
from measure_real_clips import card_figures

import echokeyframe
from echokeyframe.hub import BUNDLED, DEFAULT_MODEL, model_path
from echokeyframe.models import load_model

ROOT = Path(__file__).parents[1]
LICENSE = "apache-2.0"


def bundle(name: str, run: str, data: Path) -> None:
    model, settings = load_model(run), ROOT / "hub_configs" / name
    if (model.config.card or {}).get("license") not in (None, LICENSE):
        raise SystemExit(f"{run} derives from data with a licence of its own, so it cannot be bundled.")
    # Decoding settings can change without training again.
    model.config.update(json.loads((settings / "config.json").read_text()))
    trained = {key: value for key, value in (model.config.card or {}).items() if key not in ("figures", "verdict")}
    written = yaml.safe_load((settings / "card.yaml").read_text())
    with tempfile.TemporaryDirectory() as staging:
        # Traced anew, so that the graph gains whatever has made the network faster.
        model.export_onnx(staging, reuse=False)
        command = f"echokeyframe train hub_configs/{name}/recipe.yaml"
        figures = card_figures(data, staging, changes=name == DEFAULT_MODEL)
        model.config.card = trained | {"command": command} | written | {"evaluations": figures}
        model.vouch_for_card()
        model.export_onnx(staging)
        model.card(name).save(Path(staging, "README.md"))
        for file in Path(staging).iterdir():
            shutil.copyfile(file, Path(model_path(name), file.name))
    result = echokeyframe.load(name, "cpu")(echokeyframe.example_path(), return_curves=True)
    pinned = {"ed_frames": result["ed_frames"], "es_frames": result["es_frames"], "phase": result["curves"]["phase"]}
    (ROOT / "tests" / "stored_outputs" / f"{name}.json").write_text(json.dumps(pinned) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=BUNDLED)
    parser.add_argument("run", help="a trained folder")
    parser.add_argument("data", type=Path, help="the folder of real clips")
    bundle(**vars(parser.parse_args()))
