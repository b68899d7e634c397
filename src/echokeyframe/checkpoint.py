"""A saved model's files, found and identified without loading it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families import Settings, read_settings
from echokeyframe.hub import CONFIG_FILE, DEFAULT_MODEL, GATE_MODEL, locate_model, weight_files

BOOKKEEPING_KEYS = frozenset({"architectures", "auto_map", "card", "dtype", "transformers_version"})
"""Keys of config.json that change no result."""


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A local folder that holds a model. It can be sent to a worker process."""

    folder: Path
    config: Mapping[str, Any]
    """The contents of config.json."""
    settings: Settings

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights and the settings, and not with where they are kept or what runs them."""
        config = {key: value for key, value in self.config.items() if key not in BOOKKEEPING_KEYS}
        gate = find_checkpoint(GATE_MODEL).fingerprint if self.settings.needs_gate else None
        facts = json.dumps([config, digest_files(weight_files(self.folder)), gate], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()


def find_checkpoint(name: str | os.PathLike = DEFAULT_MODEL, **hub_options: Any) -> Checkpoint:
    """Find a model, and download it if it is on the Hub.

    Args:
        name: `compact`, `frameone`, `lmp`, a saved folder, or a Hub repo as owner/name.
        hub_options: such as `revision` and `token`.

    Raises:
        EchoKeyframeError: there is no such model, or it is not one that this release can run.
    """
    location = locate_model(name)
    try:
        if Path(location).is_dir():
            folder = Path(location).absolute()
        else:
            from echokeyframe.hub.download import download_model  # Slow to import.

            folder = download_model(location, **hub_options)
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if not isinstance(config, dict):
            raise ValueError(f"Its {CONFIG_FILE} is not a JSON object.")
        settings = read_settings(config)
        if missing := [file.name for file in weight_files(folder) if not file.is_file()]:
            raise FileNotFoundError(f"It has no {missing[0]}.")
    except EchoKeyframeError as error:
        raise EchoKeyframeError(f"{name}: {error}") from None
    except (OSError, ValueError, TypeError) as error:
        raise does_not_load(name, error) from None
    return Checkpoint(folder, config, settings)


def does_not_load(name: str | os.PathLike, error: Exception) -> EchoKeyframeError:
    cause = str(error).strip().partition("\n")[0]
    return EchoKeyframeError(f"{name}: the model does not load. {cause}")


def digest_files(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()
