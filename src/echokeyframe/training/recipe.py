"""A training recipe: a YAML file in which every key is checked."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from echokeyframe.data.augmentation import Augmentation
from echokeyframe.data.sampling import Sampling
from echokeyframe.data.sources import DataSource
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.tables.sheets import read_text

_DEEPEST_EXTENSION = 8
_PLAINER_WORDS = {"extra_forbidden": "unknown key"}


class Recipe(BaseModel, extra="forbid"):
    """The defaults suit fine-tuning on a few hundred clips."""

    config: dict[str, Any] = {}
    """The model's config. In a file, this may be the path of a config.json."""
    start_from: str | None = None
    imagenet_weights: str | None = None

    data: list[DataSource] = []
    validation_share: float = Field(0.1, ge=0, lt=1)
    sampling: Sampling = Sampling()
    augmentation: Augmentation = Augmentation()

    steps: PositiveInt = 500
    epochs: PositiveFloat | None = None
    """Overrides `steps`."""
    batch_size: PositiveInt = 8
    """Clips in one forward pass of one process."""
    accumulation: PositiveInt = 1
    optimizer: Literal["adam", "adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 2e-4
    weight_decay: float = Field(0.0, ge=0)
    schedule: Literal["constant", "linear", "cosine"] = "cosine"
    warmup_share: float = Field(0.03, ge=0, lt=1)
    max_gradient_norm: PositiveFloat | None = 2.0
    freeze_norm_after: float = Field(1.0, ge=0, le=1)
    """The share of the run after which batch norm keeps its statistics."""
    seed: NonNegativeInt = 0

    mixed_precision: Literal["auto", "no", "fp16", "bf16"] = "auto"
    workers: NonNegativeInt | None = None
    """Loader processes. By default there are none on a CPU, where they would take cores from the step."""
    cache: str | None = None
    """Where prepared clips are kept. By default, inside the run's folder."""
    validations: PositiveInt = 10
    save_every: PositiveInt = 100
    log_every: PositiveInt = 25
    log_with: list[str] = []

    @property
    def outcome_settings(self) -> dict[str, Any]:
        """The settings that shape the weights, which a resumed run must share."""
        return self.model_dump(mode="json", exclude={"workers", "cache", "save_every", "log_every", "log_with"})


def load_recipe(path: str | Path | None, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """`overrides` may use dotted keys, such as `sampling.window` or `data.0.clips`."""
    try:
        settings = _read_settings(Path(path)) if path else {}
        for key, value in (overrides or {}).items():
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


def _read_settings(path: Path, depth: int = 0) -> dict[str, Any]:
    """Resolves the keys that only a file has: `extends`, a `config` that is a path, and `config_changes`."""
    settings = yaml.safe_load(read_text(path)) or {}
    if not isinstance(settings, dict) or depth > _DEEPEST_EXTENSION:
        raise EchoKeyframeError(f"{path}: a recipe is a YAML mapping of settings, and cannot extend itself.")
    if isinstance(settings.get("config"), str):
        settings["config"] = json.loads(read_text(path.parent / settings["config"]))
    if base := settings.pop("extends", None):
        settings = _read_settings(path.parent / base, depth + 1) | settings
    if changes := settings.pop("config_changes", None):
        settings["config"] = settings.get("config", {}) | changes
    return settings


def _override(settings: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = [int(part) if part.isdigit() else part for part in key.split(".")]
    target: Any = settings
    try:
        for part in parents:
            target = target[part] if isinstance(part, int) else target.setdefault(part, {})
        target[last] = value
    except (LookupError, TypeError, AttributeError):
        raise EchoKeyframeError(f"The recipe has no setting {key}.") from None
