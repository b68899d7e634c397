"""Finds the clips that two tables have in common."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PureWindowsPath

from echokeyframe.tables import Label
from echokeyframe.tables.identity import RealPaths


def pair_clips(first: Sequence[Label], second: Sequence[Label]) -> list[tuple[Label, Label]]:
    """Each clip of `first` with the same clip of `second`, in the order of `first`.

    The surest evidence is used first, and a clue counts only if it points to one clip on each side. Names are the
    last resort, for tables that were brought without their clips.
    """
    real = RealPaths()
    clues: list[Callable[[Label], Hashable]] = [
        lambda label: real(os.fspath(label.path)),
        lambda label: label.content_id and (label.content_id, label.name),
        lambda label: label.content_id,
        lambda label: label.sop_instance_uid,
    ]
    names: list[Callable[[Label], Hashable]] = [
        lambda label: label.name,
        lambda label: PureWindowsPath(label.name).name,
    ]
    partners: dict[int, int] = {}
    for clue in (*clues, *names):
        taken = set(partners.values())
        ours = _unique([(index, label) for index, label in enumerate(first) if index not in partners], clue)
        theirs = _unique([(index, label) for index, label in enumerate(second) if index not in taken], clue)
        for key in ours.keys() & theirs.keys():
            one, other = first[ours[key]], second[theirs[key]]
            are_two_files = clue in names and one.path.exists() and other.path.exists()
            if not _differ(one, other) and not are_two_files:
                partners[ours[key]] = theirs[key]
    return [(first[index], second[partners[index]]) for index in sorted(partners)]


def _unique(labels: list[tuple[int, Label]], clue: Callable[[Label], Hashable]) -> dict[Hashable, int]:
    indices = defaultdict(list)
    for index, label in labels:
        indices[clue(label)].append(index)
    return {key: found[0] for key, found in indices.items() if key and len(found) == 1}


def _differ(one: Label, other: Label) -> bool:
    """Whether anything shows them to be two clips. A DICOM file keeps its UID when only its header is edited."""
    if one.n_frames and other.n_frames and one.n_frames != other.n_frames:
        return True
    if one.sop_instance_uid and other.sop_instance_uid:
        return one.sop_instance_uid != other.sop_instance_uid
    return bool(one.content_id and other.content_id and one.content_id != other.content_id)
