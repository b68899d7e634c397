"""The runs of one paper, which share a folder and a cache of prepared clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate import PartialState

from echokeyframe.data.cache import prepare_examples
from echokeyframe.data.example_set import ExampleSet
from echokeyframe.data.schema import has_labels
from echokeyframe.data.sources import DataSource, load_sources
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.evaluation.scoring import compare
from echokeyframe.io import usable_cores
from echokeyframe.metrics import Comparison
from echokeyframe.models import load_model
from echokeyframe.training import Recipe, load_recipe, train
from echokeyframe.training.setup import build_model

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the recipes inside the package. A checkout has them at its top.
_RECIPES = _PACKAGE / "hub_configs" if (_PACKAGE / "hub_configs").is_dir() else _PACKAGE.parents[1] / "hub_configs"


@dataclass(frozen=True)
class Study:
    folder: Path
    settings: Mapping[str, Any]
    """Changes to every recipe."""

    def recipe(self, name: str, data: Sequence[DataSource], changes: Mapping[str, Any] | None = None) -> Recipe:
        """`name` is a file in hub_configs. `changes` make one row of a table, and so win over `settings`."""
        shared = {"data": [source.model_dump() for source in data], "cache": str(self.folder / "cache"), "onnx": False}
        return load_recipe(_RECIPES / name, {**shared, **self.settings, **(changes or {})})

    def train(self, name: str, recipe: Recipe) -> Path:
        """Train, or go on from where the run stopped. Returns its folder."""
        print(f"Run: {name}")
        train(recipe, self.folder / name)
        return self.folder / name

    def test_clips(self, recipe: Recipe, whole: bool = False) -> ExampleSet:
        """The labelled clips of the recipe's test split or, with `whole`, all of them.

        Raises:
            EchoKeyframeError: there are none. It is better to learn that before training than after.
        """
        cache = Path(recipe.cache or self.folder)
        rows, _ = load_sources(recipe.sources, cache)
        rows = rows.select([i for i, row in enumerate(rows) if has_labels(row) and (whole or row["split"] == "test")])
        settings = build_model(recipe).config.preprocessing
        if not len(rows) or not (examples := prepare_examples(rows, settings, cache, usable_cores()).examples):
            where = "" if whole else " in a test split"
            raise EchoKeyframeError(f"There is nothing to test on: the data has no readable, labelled clip{where}.")
        return examples


def predict(run: Path, examples: ExampleSet) -> list[Comparison]:
    model = load_model(run).to(PartialState().device)
    return [compare(model, example) for example in examples]
