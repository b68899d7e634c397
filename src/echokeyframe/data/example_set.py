"""Prepared clips, whose pixels stay on disk while they are chosen and relabelled in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from datasets import Dataset, Features, List, Value

from echokeyframe.clip import Box
from echokeyframe.data.labelling import Example, Labelling
from echokeyframe.data.schema import Row
from echokeyframe.preprocessing import Prepared

STORED_FEATURES = Features(
    {
        "pixels": Value("large_binary"),
        "length": Value("int32"),
        "positions": List(Value("float64")),
        "cuts": List(Value("int32")),
        "crop": List(Value("int32")),
        "fps": Value("float64"),
        "ed": List(Value("float64")),
        "es": List(Value("float64")),
        "in_view": List(Value("bool")),
        "complete": Value("bool"),
        "view": Value("string"),
        "overran": Value("bool"),
        "problem": Value("string"),
    }
)
"""One example on disk. A row that could not be prepared has only its `problem`."""


class Member(NamedTuple):
    """All that is known of one example without opening its pixels."""

    stored_row: int
    length: int
    """Its distinct pictures."""
    labelling: Labelling
    patient: str
    split: str


@dataclass(frozen=True)
class ExampleSet(Sequence[Example]):
    stored: Dataset
    members: list[Member]

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, index: Any) -> Any:
        member = self.members[index]
        return Example(_stored_pictures(self.stored[member.stored_row]), member.labelling)

    @property
    def patients(self) -> list[str]:
        """Each example's patient."""
        return [member.patient for member in self.members]

    def where(self, condition: Callable[[Member], bool]) -> Self:
        return replace(self, members=list(filter(condition, self.members)))

    def in_split(self, split: str) -> Self:
        return self.where(lambda member: member.split == split)

    def of_patients(self, patients: Collection[str]) -> Self:
        return self.where(lambda member: member.patient in patients)

    def of_views(self, views: Collection[str]) -> Self:
        return self.where(lambda member: member.labelling.view in views)

    def labelled(self) -> Self:
        return self.where(lambda member: not member.labelling.is_blank)

    def spread(self, most: int) -> Self:
        """Up to `most` examples, evenly spaced."""
        picks = np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)
        return replace(self, members=[self.members[index] for index in picks])

    def relabelled(self, labellings: Iterable[Labelling]) -> Self:
        pairs = zip(self.members, labellings, strict=True)
        return replace(self, members=[member._replace(labelling=labelling) for member, labelling in pairs])

    def without_labels(self) -> Self:
        return self.relabelled(Labelling.blank(len(member.labelling.in_view)) for member in self.members)


def to_stored(example: Example) -> Row:
    prepared = example.prepared
    return vars(example.labelling) | {
        "pixels": prepared.frames.tobytes(),
        "length": len(prepared.frames),
        "positions": prepared.positions,
        "cuts": prepared.cuts,
        "crop": list(prepared.crop),
        "fps": prepared.fps,
    }


def stored_labelling(stored: Row) -> Labelling:
    ed, es, in_view = (np.array(stored[key]) for key in ("ed", "es", "in_view"))
    return Labelling(ed, es, in_view, stored["complete"], stored["view"], stored["overran"])


def _stored_pictures(stored: Row) -> Prepared:
    side = round((len(stored["pixels"]) / stored["length"]) ** 0.5)
    return Prepared(
        frames=np.frombuffer(stored["pixels"], np.uint8).reshape(-1, side, side),
        positions=np.array(stored["positions"]),
        cuts=stored["cuts"],
        n_frames=len(stored["in_view"]),
        crop=Box(*stored["crop"]),
        fps=stored["fps"],
    )
