"""Brings a card up to date without losing what a person wrote in it.

A saved config holds the facts that its card was written from. Whatever differs from that card is a person's edit.
"""

import json
import re
import warnings
from pathlib import Path
from typing import NamedTuple

import yaml
from huggingface_hub import ModelCard, ModelCardData

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub.cards import UNKNOWN_LOCATION, render_card
from echokeyframe.hub.facts import CardFacts
from echokeyframe.hub.locations import CARD_FILE, CONFIG_FILE

_LOCATION = re.compile(r'(?<=echokeyframe\.load\(")[^"\n]*')
_SOURCE_URL = re.compile(r'(?<=pip install "git\+)[^"\n]*')
_FIGURES, _CITATION = "## Figures", "## Citation"


class SavedCard(NamedTuple):
    found: ModelCard
    generated: ModelCard
    """What it would be if nobody had edited it."""

    @property
    def is_edited(self) -> bool:
        own, written = self.generated.data.to_dict(), self.found.data.to_dict()
        if any(own.get(key) != value for key, value in written.items()):
            return True
        # Cards from release 0.1.0 have no citation.
        sections = _sections(self.generated.text)
        return {_CITATION: sections[_CITATION]} | _sections(self.found.text) != sections


def read_saved_card(folder: Path) -> SavedCard | None:
    """None unless the folder holds an echokeyframe config, and a card that began as one of ours.

    Raises:
        EchoKeyframeError: the card cannot be read.
    """
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        model_type, facts = config["model_type"], config.get("card") or CardFacts()
    except (OSError, ValueError, KeyError):
        return None
    if not model_type.startswith("echokeyframe-") or not (folder / CARD_FILE).is_file():
        return None
    try:
        text = (folder / CARD_FILE).read_text(encoding="utf-8-sig")
        if not text.startswith("---"):
            return None
        found = ModelCard(text)
    except (ValueError, yaml.YAMLError) as error:
        cause = str(error).partition("\n")[0]
        raise EchoKeyframeError(f"{folder / CARD_FILE}: expected UTF-8 text with valid metadata. {cause}") from None
    location, source_url = _LOCATION.search(found.text), _SOURCE_URL.search(found.text)
    generated = render_card(
        model_type, facts, location[0] if location else UNKNOWN_LOCATION, source_url[0] if source_url else None
    )
    return SavedCard(found, generated)


def updated_readme(fresh: ModelCard, folder: Path | None) -> bytes:
    """The README to save, given the folder that may hold an earlier one.

    One that is not a card of ours, or cannot be read, is kept byte for byte: it must not stop weights being saved.
    """
    if folder is None or not (folder / CARD_FILE).is_file():
        return str(fresh).encode()
    try:
        saved = read_saved_card(folder)
    except EchoKeyframeError as error:
        warnings.warn(f"{error} It is kept as it is, and its figures may be out of date.", stacklevel=2)
        saved = None
    if saved is None:
        return (folder / CARD_FILE).read_bytes()
    return str(with_edits(fresh, saved) if saved.is_edited else fresh).encode()


def with_edits(fresh: ModelCard, saved: SavedCard) -> ModelCard:
    """A fresh card, with a person's changes to a saved one."""
    found, before, now = (_sections(card.text) for card in (saved.found, saved.generated, fresh))
    outdated_figures = set(before[_FIGURES].splitlines()) - set(now[_FIGURES].splitlines())
    merged = {}
    for heading, body in found.items():
        if heading not in before:
            # The figures may have been moved under a heading of the person's own.
            merged[heading] = "\n".join(line for line in body.splitlines() if line not in outdated_figures)
        elif before[heading] == now.get(heading):
            merged[heading] = body
        else:
            additions = _additions(body, before[heading], keep_tables=heading != _FIGURES)
            merged[heading] = f"{now.get(heading, '')}\n\n{additions}".strip()
    merged |= {heading: body for heading, body in now.items() if heading not in before and heading not in found}
    sections = (f"{heading}\n\n{body}".strip() for heading, body in merged.items() if body or heading not in before)
    return ModelCard(f"---\n{_merged_metadata(fresh, saved).to_yaml()}\n---\n\n" + "\n\n".join(sections) + "\n")


def _sections(text: str) -> dict[str, str]:
    """The text under each heading of the second level, and before the first of them under an empty one."""
    opening, *rest = re.split(r"^(## .*)$", text, flags=re.MULTILINE)
    sections = {"": opening.strip()}
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        sections[heading.strip()] = f"{sections.get(heading.strip(), '')}\n\n{body.strip()}".strip()
    return sections


def _additions(body: str, generated: str, keep_tables: bool) -> str:
    """The paragraphs that a person added or changed, and the points that they added to a list."""
    paragraphs = []
    for paragraph in re.split(r"\n\s*\n", body):
        lines = paragraph.splitlines()
        own = [line for line in lines if line not in generated.splitlines()]
        if not keep_tables:
            own = [line for line in own if not line.startswith("|")]
        if own:
            paragraphs.append("\n".join(lines if "```" in paragraph else own))
    return "\n\n".join(paragraphs)


def _merged_metadata(fresh: ModelCard, saved: SavedCard) -> ModelCardData:
    found, before, now = (card.data.to_dict() for card in (saved.found, saved.generated, fresh))
    edits = {key: value for key, value in found.items() if value != before.get(key)}
    if before.get("model-index") != now.get("model-index"):
        edits.pop("model-index", None)
    return ModelCardData(**now | edits)
