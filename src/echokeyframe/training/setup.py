"""Builds the model and the data that a recipe names."""

import dataclasses
from collections import Counter
from functools import partial
from pathlib import Path

import torch
from datasets import Dataset
from transformers import AutoModel

from echokeyframe.data.cache import digest, prepare_examples
from echokeyframe.data.example_set import ExampleSet
from echokeyframe.data.schema import FEATURES, Row, has_labels
from echokeyframe.data.sources import describe_skipped, load_sources
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import CAMUS_LICENSE, CardFacts
from echokeyframe.io import usable_cores
from echokeyframe.models import MODELS, FrameOneModel, KeyframeModel, load_model
from echokeyframe.training.recipe import Recipe
from echokeyframe.training.verdict import ENOUGH_PATIENTS


def build_model(recipe: Recipe) -> KeyframeModel:
    """The model that the run starts from.

    Raises:
        EchoKeyframeError: the config has an unknown key, or the starting weights do not load or do not fit it.
    """
    torch.manual_seed(recipe.seed)
    start = load_model(recipe.start_from) if recipe.start_from else None
    settings = dict(recipe.config)
    classes = {config.model_type: config for config in MODELS}
    model_type = settings.pop("model_type", start.config.model_type if start else None)
    if model_type not in classes:
        raise EchoKeyframeError(
            f"Give a model to start from, or a config whose model_type is one of: {', '.join(classes)}."
        )
    if unknown := sorted(settings.keys() - {field.name for field in dataclasses.fields(classes[model_type])}):
        raise EchoKeyframeError(f"config.{unknown[0]}: unknown key for {model_type}.")
    inherited = start.config.to_diff_dict() if start and start.config.model_type == model_type else {}
    model = AutoModel.from_config(classes[model_type](**inherited | settings))
    if start:
        try:
            model.load_state_dict(start.state_dict())
        except RuntimeError:
            raise EchoKeyframeError(f"{recipe.start_from}: its weights do not fit the recipe's config.") from None
    if recipe.imagenet_weights:
        if not isinstance(model, FrameOneModel):
            raise EchoKeyframeError("imagenet_weights is for FrameONE only.")
        model.load_imagenet_weights(recipe.imagenet_weights)
    return model.eval()


def planned_card(recipe: Recipe, start: KeyframeModel) -> CardFacts:
    """What is known of the trained model before training. It names no path, since it may be published."""
    inherited = start.config.card or CardFacts()
    sources = [*recipe.data, recipe.rehearsal] if recipe.rehearses else recipe.data
    return {
        "license": CAMUS_LICENSE if any(source.uses_camus for source in sources) else inherited.get("license"),
        "data": [*inherited.get("data", []), *(source.description for source in sources)],
    }


@dataclasses.dataclass(frozen=True)
class RunData:
    train: ExampleSet
    held_out: ExampleSet
    simulated: ExampleSet | None
    """The clips to rehearse, and those on which other hearts are checked."""
    skipped: Counter[str]
    checksum: str
    """Of every picture, label, patient and split."""


def build_data(recipe: Recipe, model: KeyframeModel, cache: Path) -> RunData:
    """Load and prepare all that the recipe trains and validates on.

    Raises:
        EchoKeyframeError: a source cannot be read, or no clip is left to train on.
    """
    if not recipe.data:
        raise EchoKeyframeError("There is nothing to train on. Give --data, or a recipe with data.")
    # Patients too few to judge by are better trained on, and judged by cross-validation.
    fewest_held_out = ENOUGH_PATIENTS if recipe.is_fine_tuning and recipe.folds else 1
    loaded, skipped = load_sources(recipe.sources, cache, recipe.validation_share, fewest_held_out)
    rows = [row for row in loaded.to_list() if row["split"] != "test"]
    if model.needs_labels:
        skipped += Counter("it has no labels, which this model needs" for row in rows if not has_labels(row))
        rows = list(filter(has_labels, rows))
    else:
        # Neither the order of a label file nor a bad label in it may change what is learnt.
        rows.sort(key=lambda row: row["path"] or "")
    _require_training_clips(any(row["split"] == "train" for row in rows), skipped)

    prepare = partial(prepare_examples, settings=model.config.preprocessing, folder=cache, workers=usable_cores())
    examples, unusable, checksum = prepare(Dataset.from_list(_as_read_by(model, rows), FEATURES))
    skipped += unusable
    if recipe.only_views:
        examples = examples.of_views(recipe.only_views)
    _require_training_clips(len(examples.in_split("train")) > 0, skipped)
    simulated = prepare(recipe.rehearsal.rows(cache).to_dataset()).examples if recipe.rehearses else None
    return RunData(
        train=examples.in_split("train") if model.needs_labels else examples.in_split("train").without_labels(),
        held_out=examples.in_split("validation"),
        simulated=simulated,
        skipped=skipped,
        checksum=digest([checksum, _groups(examples)]),
    )


def _as_read_by(model: KeyframeModel, rows: list[Row]) -> list[Row]:
    if model.needs_labels:
        return rows
    no_labels = {"ed_frames": [], "es_frames": [], "complete": False, "view": None}
    return [row | no_labels if row["split"] == "train" and row["path"] else row for row in rows]


def _groups(examples: ExampleSet) -> list[tuple[int, str]]:
    """Each example's patient, by number since a name may be a path, and its split."""
    numbers = {patient: number for number, patient in enumerate(dict.fromkeys(examples.patients))}
    return [(numbers[member.patient], member.split) for member in examples.members]


def _require_training_clips(has_some: bool, skipped: Counter[str]) -> None:
    if not has_some:
        raise EchoKeyframeError(f"No clip is left to train on. {describe_skipped(skipped)}".strip())
