"""A training recipe: a YAML file in which every key is checked."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from echokeyframe.data.augmentation import Augmentation
from echokeyframe.data.sampling import Sampling
from echokeyframe.data.sources import DataSource, FileKind, FileSource, SimulatedSource
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.tables.sheets import read_text

_DEEPEST_EXTENSION = 8
_PLAINER_WORDS = {"extra_forbidden": "unknown key"}
_FINE_TUNING_DEFAULTS = {
    # With its folds, this takes a few minutes on a laptop.
    "steps": 300,
    # Statistics from one lab's clips would shift what every layer sees of all other clips.
    "freeze_norm_after": 0.0,
    # Steady clips from one scanner would make the model forget restless hands and other scanners.
    "augmentation": {"unsteady_chance": 0.3, "restyle_chance": 0.3},
}


class Rehearsal(SimulatedSource):
    """Simulated clips that are mixed into fine-tuning, so that the model keeps what it knew."""

    share: float = Field(default=0.5, ge=0, lt=1)
    """Of the batches. 0 turns rehearsal off."""
    clips: PositiveInt = 600
    validation_clips: PositiveInt = 100


class Recipe(BaseModel, extra="forbid"):
    """Every setting of a run. docs/training.md describes them."""

    config: dict[str, Any] = {}
    """The model's config. In a file, this may be the path of a config.json."""
    start_from: str | None = None
    safeguards: bool = True
    """With `start_from`: rehearse, freeze batch norm, and end with a verdict. Otherwise train on as from nothing."""
    imagenet_weights: str | None = None

    data: list[DataSource] = []
    keep_views: dict[FileKind, list[str]] = {}
    """For a kind of source, the views to keep of it, wherever the source is named."""
    only_views: list[str] | None = None
    """Of all sources, train and validate on the clips of these views alone."""
    validation_share: float = Field(default=0.1, ge=0, lt=1)
    folds: NonNegativeInt = 3
    """Of the cross-validation that judges fine-tuning where too few patients can be held out. 0 turns it off."""
    rehearsal: Rehearsal = Rehearsal()
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()

    steps: PositiveInt = 500
    epochs: PositiveFloat | None = None
    """In place of `steps`."""
    batch_size: PositiveInt = 8
    """Clips in one forward pass of one process."""
    split_batches: bool = False
    """Share `batch_size` between the processes, so that their number does not change the batch."""
    accumulation: PositiveInt = 1
    optimizer: Literal["adam", "adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 2e-4
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["constant", "linear", "cosine"] = "cosine"
    warmup_share: float = Field(default=0.03, ge=0, lt=1)
    max_gradient_norm: PositiveFloat | None = 2.0
    freeze_norm_after: float = Field(default=1.0, ge=0, le=1)
    """The share of the run after which batch norm keeps its statistics."""
    average_after: float = Field(default=1.0, ge=0, le=1)
    """The share of the run after which the mean of the weights since then is what is validated and saved."""
    seed: NonNegativeInt = 0

    mixed_precision: Literal["auto", "no", "fp16", "bf16"] = "auto"
    workers: NonNegativeInt | None = None
    """Loader processes. By default there are none on a CPU, where they would take cores from the step."""
    cache: str | None = None
    """Where prepared clips are kept. By default, inside the run's folder."""
    onnx: bool = True
    """End by exporting the graph that the command runs on a CPU."""
    validations: PositiveInt = 10
    save_every: PositiveInt = 100
    log_every: PositiveInt = 25
    log_with: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _default_to_fine_tuning(cls, settings: Any) -> Any:
        is_fine_tuning = isinstance(settings, dict) and settings.get("start_from") and settings.get("safeguards", True)
        return _FINE_TUNING_DEFAULTS | settings if is_fine_tuning else settings

    @field_validator("folds")
    @classmethod
    def _check_folds(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("give at least 2, or 0 for no cross-validation")
        return folds

    @property
    def sources(self) -> list[DataSource]:
        """`data`, with `keep_views` applied."""
        return [
            source.keeping(self.keep_views.get(source.kind)) if isinstance(source, FileSource) else source
            for source in self.data
        ]

    @property
    def is_fine_tuning(self) -> bool:
        return bool(self.start_from) and self.safeguards

    @property
    def rehearses(self) -> bool:
        has_simulated_data = any(isinstance(source, SimulatedSource) for source in self.data)
        return self.is_fine_tuning and self.rehearsal.share > 0 and not has_simulated_data

    @property
    def outcome_settings(self) -> dict[str, Any]:
        """The settings that shape the weights, which a resumed run must share."""
        return self.model_dump(mode="json", exclude={"workers", "cache", "onnx", "save_every", "log_every", "log_with"})


def load_recipe(path: str | Path | None, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """Read and check a recipe.

    Args:
        path: a YAML file, or None for the defaults.
        overrides: settings that replace the file's. Keys may be dotted, as `sampling.window` or `data.0.clips` are.

    Raises:
        EchoKeyframeError: the file cannot be read, or a key or value is wrong.
    """
    overrides = overrides or {}
    try:
        settings = _making_way_for(overrides, _read_settings(Path(path)) if path else {})
        for key, value in overrides.items():
            _override(settings, key, value)
        return Recipe.model_validate(settings)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc']))}: {_PLAINER_WORDS.get(problem['type'], problem['msg'])}"
            for problem in error.errors()
        ]
        raise EchoKeyframeError(f"{path or 'The recipe'}: {'; '.join(problems)}.") from None
    except (yaml.YAMLError, json.JSONDecodeError) as error:
        raise EchoKeyframeError(f"{path}: {error}") from None


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Overrides for `load_recipe`, from text such as `steps=200`. Each value is YAML."""
    overrides = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        try:
            overrides[key] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise EchoKeyframeError(f"--set {setting}: the value is not YAML.") from None
    return overrides


def _read_settings(path: Path, depth: int = 0) -> dict[str, Any]:
    """Resolves the keys that only a file has: `extends`, a `config` that is a path, and `config_changes`."""
    settings = yaml.safe_load(read_text(path)) or {}
    if not isinstance(settings, dict) or depth > _DEEPEST_EXTENSION:
        raise EchoKeyframeError(f"{path}: a recipe is a YAML mapping of settings, and cannot extend itself.")
    if isinstance(settings.get("config"), str):
        settings["config"] = json.loads(read_text(path.parent / settings["config"]))
    if base := settings.pop("extends", None):
        settings = _making_way_for(settings, _read_settings(path.parent / base, depth + 1)) | settings
    if changes := settings.pop("config_changes", None):
        settings["config"] = settings.get("config", {}) | changes
    return settings


def _making_way_for(changes: Mapping[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """`epochs` wins over `steps`, so it must go where `steps` is given later."""
    return settings | {"epochs": None} if "steps" in changes else settings


def _override(settings: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = [int(part) if part.isdigit() else part for part in key.split(".")]
    target: Any = settings
    try:
        for part in parents:
            target = target[part] if isinstance(part, int) else target.setdefault(part, {})
        target[last] = value
    except (LookupError, TypeError, AttributeError):
        raise EchoKeyframeError(f"The recipe has no setting {key}.") from None
