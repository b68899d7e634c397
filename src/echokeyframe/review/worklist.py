"""Which clip a reader sees next, and what is left."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple, TypedDict

from pydantic import BaseModel

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Result
from echokeyframe.tables import Entry, Table

_LOADED_AHEAD = 4
"""Enough for a reader who accepts several clips in quick succession, and few enough for the browser to hold."""
_VERDICTS = {"accepted": "accepted", "corrected": "corrected", "no_heart": "found no heart in"}


class Filters(BaseModel):
    show: Literal["left", "unchecked", "mine", "disputed", "all"] = "left"
    kind: str = ""
    """One of `Worklist.kinds()`, or empty for any."""
    text: str = ""
    """Part of a clip's name, or of one of its tags."""


class Place(TypedDict):
    """Where a reader is. Clips go by their ids."""

    clip: str | None
    upcoming: list[str]
    is_decided: bool
    progress: str
    message: str


class _Item(NamedTuple):
    id: str
    entry: Entry
    kinds: list[str]
    searched_text: str


class Worklist:
    """A table's analysed clips, least confident first, as one reader goes through them."""

    def __init__(self, table: Table, reader: str) -> None:
        self.table, self.reader = table, reader
        analysed = [entry for entry in table.entries if entry.result["status"] in ("ok", "no_heartbeat")]
        self._items = [_item(entry) for entry in sorted(analysed, key=lambda entry: _confidence(entry.result))]
        self._ranks = {item.id: rank for rank, item in enumerate(self._items)}

    def __len__(self) -> int:
        return len(self._items)

    def entry(self, clip_id: str) -> Entry:
        if clip_id not in self._ranks:
            raise EchoKeyframeError(f"This clip is not in {self.table.path.name}. Reload the page.")
        return self._items[self._ranks[clip_id]].entry

    def kinds(self) -> list[tuple[str, str]]:
        """The value and the label of each choice for `Filters.kind`."""
        counts = Counter(kind for item in self._items for kind in item.kinds)
        return [("", "Every kind"), *((kind, f"{kind} ({counts[kind]:,})") for kind in sorted(counts))]

    def place(self, filters: Filters, at: str | None = None, after: str | None = None) -> Place:
        """The clip `at`, whatever the filters, or else the first that they show `after` a clip or from the top."""
        self.table.refresh()
        # The table takes "Alice" and "alice" for one reader, and keeps whichever it met first.
        self.reader = next((name for name in self.table.readers if _is_same(name, self.reader)), self.reader)
        text = filters.text.strip().casefold()
        chosen = [item for item in self._items if _matches(item, filters.kind, text)]
        following = self._following(chosen, at or after)
        ids = (item.id for item in following if item.id != at and self._is_shown(item.entry, filters))
        clip = at if at in self._ranks else next(ids, None)
        return Place(
            clip=clip,
            upcoming=list(islice(ids, _LOADED_AHEAD)),
            is_decided=clip is not None and self.reader in self.table.decisions(self.entry(clip)),
            progress=self._progress(chosen, filters),
            message=self._history(self.entry(clip)) if clip else "",
        )

    def _following(self, items: list[_Item], clip_id: str | None) -> Iterator[_Item]:
        """The items after a clip, and then those from the top, so that skipped ones come round again."""
        rank = self._ranks.get(clip_id or "", -1)
        later = (item for item in items if self._ranks[item.id] > rank)
        earlier = (item for item in items if self._ranks[item.id] <= rank)
        return chain(later, earlier)

    def _is_shown(self, entry: Entry, filters: Filters) -> bool:
        readers = self.table.decisions(entry)
        match filters.show:
            case "left":
                return self.reader not in readers
            case "unchecked":
                return not readers
            case "mine":
                return self.reader in readers
            case "disputed":
                return len(readers) > 1 and self.table.checked(entry).state == "disputed"
        return True

    def _progress(self, chosen: list[_Item], filters: Filters) -> str:
        counted = Filters() if filters.show == "all" else filters
        shown = [item.entry for item in chosen if self._is_shown(item.entry, counted)]
        state = {"mine": "checked", "disputed": "disputed"}.get(filters.show, "left")
        flagged = sum(entry.result["needs_review"] for entry in shown)
        return f"{self.reader}: {len(shown):,} of {len(chosen):,} {state}, {flagged:,} flagged"

    def _history(self, entry: Entry) -> str:
        """Other readers are named, but their frames are not given, so that a second reading is independent."""
        decisions = self.table.decisions(entry)
        sentences = [entry.conflict] if entry.conflict else []
        if own := decisions.get(self.reader):
            sentences.append(f"You {_VERDICTS[own.verdict]} this clip.")
        if others := sorted(decisions.keys() - {self.reader}):
            sentences.append(f"Checked by {', '.join(others)}.")
        return " ".join(sentences)


def _item(entry: Entry) -> _Item:
    # An id names the clip and not its row, so a page that outlives a restart cannot decide another clip.
    clip_id = hashlib.sha256(ascii(entry.key).encode()).hexdigest()[:24]
    searched = [entry.name, *(str(value) for value in entry.tags.values() if value)]
    return _Item(clip_id, entry, _kinds(entry.result), "\n".join(searched).casefold())


def _kinds(result: Result) -> list[str]:
    kinds = [f"Warning: {flag}" for flag in dict.fromkeys(result["flags"])]
    if result["needs_review"]:
        kinds.append("Flagged for review")
    if result["status"] == "no_heartbeat":
        kinds.append("No heartbeat found")
    if result["view"]:
        kinds.append(f"View: {result['view']}")
    return kinds


def _is_same(name: str, other: str) -> bool:
    return name.casefold() == other.casefold()


def _matches(item: _Item, kind: str, text: str) -> bool:
    return (not kind or kind in item.kinds) and text in item.searched_text


def _confidence(result: Result) -> float:
    """A format 1 table has no confidence, so its weakest event stands in."""
    if result["confidence"] is not None:
        return result["confidence"]
    return min((event["score"] for event in result["events"]), default=0.0)
