"""What each model family does around its network: its settings, its passes and its decoding. No torch."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families.base import FORMAT_VERSION, Passes, Settings
from echokeyframe.families.compact import CompactSettings
from echokeyframe.families.frameone import FrameOneSettings
from echokeyframe.families.lmp import LmpSettings

FAMILIES: dict[str, type[Settings]] = {
    family.model_type: family for family in (CompactSettings, FrameOneSettings, LmpSettings)
}


def read_settings(config: Mapping[str, Any]) -> Settings:
    """The settings in the contents of a config.json. A key that it lacks takes its family's default.

    Raises:
        EchoKeyframeError: it is another library's model, a newer format, or a value is out of range.
    """
    model_type = config.get("model_type")
    if model_type not in FAMILIES:
        raise EchoKeyframeError(f"this is a {model_type} model, not an echokeyframe one.")
    family = FAMILIES[model_type]
    settings = family(**{field.name: config[field.name] for field in fields(family) if field.name in config})
    settings.check()
    return settings


__all__ = ["FAMILIES", "FORMAT_VERSION", "Passes", "Settings", "read_settings"]
