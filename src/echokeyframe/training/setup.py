"""Builds the model and the data that a recipe names."""

import dataclasses
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import AutoModel

from echokeyframe.data.labelling import prepare_examples
from echokeyframe.data.schema import has_labels
from echokeyframe.data.sources import describe_skipped, load_sources
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import CAMUS_LICENSE
from echokeyframe.io import usable_cores
from echokeyframe.models import MODELS, FrameOneModel, KeyframeModel, load_model
from echokeyframe.training.recipe import Recipe


def build_model(recipe: Recipe) -> KeyframeModel:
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
    model.config.card = _card(recipe, (start.config.card if start else None) or {})
    return model


def build_data(recipe: Recipe, model: KeyframeModel, cache: Path) -> tuple[Dataset, Dataset, Counter[str]]:
    """Training and validation examples, and a count of the skipped rows by reason."""
    if not recipe.data:
        raise EchoKeyframeError("There is nothing to train on. Give --data, or a recipe with data.")
    rows, skipped = load_sources(recipe.data, cache, recipe.validation_share)
    usable = [not model.needs_labels or has_labels(row) for row in rows]
    skipped += Counter({"it has no labels, which this model needs": usable.count(False)})
    examples = []
    for split in ("train", "validation"):
        chosen = rows.select([index for index, name in enumerate(rows["split"]) if name == split and usable[index]])
        if len(chosen):
            chosen, problems = prepare_examples(chosen, model.config.preprocessing, cache, usable_cores())
            skipped += problems
        examples.append(chosen)
    if not len(examples[0]):
        raise EchoKeyframeError(f"No clip is left to train on. {describe_skipped(skipped)}".strip())
    return examples[0], examples[1], skipped


def _card(recipe: Recipe, inherited: dict[str, Any]) -> dict[str, Any]:
    """What is known before training. It names no path, since it may be published."""
    uses_camus = any(source.uses_camus for source in recipe.data)
    return {
        "license": CAMUS_LICENSE if uses_camus else inherited.get("license"),
        "data": [*inherited.get("data", []), *(source.description for source in recipe.data)],
    }
