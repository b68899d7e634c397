"""Joins the rows that a label file has for one clip, and refuses those that disagree."""

from dataclasses import replace
from itertools import pairwise

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.tables.label_cells import NO_HEART, SPLITS, Label

_SHORTEST_CYCLE = 6
"""In frames. Two EDs that are closer than this are one event, marked twice."""
_IDENTIFYING = ("content_id", "sop_instance_uid", "n_frames", "patient")
_DESCRIBING = ("view", "fps")
_KEEP_APART = "If they are two readers' rows, name each in a `reader` column."


def merged(rows: list[Label]) -> Label:
    """One reader's rows for one clip, such as a row for each beat.

    Raises:
        EchoKeyframeError: The rows are about different clips, or mark one beat in two ways.
    """
    label = rows[0]
    for row in rows[1:]:
        _check_frames(label, row)
        label = with_details(label, row)
        label.ed_frames = sorted({*label.ed_frames, *row.ed_frames})
        label.es_frames = sorted({*label.es_frames, *row.es_frames})
    if label.view == NO_HEART and (label.ed_frames or label.es_frames):
        raise EchoKeyframeError(f"{label.where}: the view '{NO_HEART}' means no heart, but '{label.name}' has frames.")
    return label


def with_details(label: Label, other: Label) -> Label:
    """`label` with the details that only `other` gives. A clip that is in two splits stays in the held-out one."""
    joined = replace(label, split=max(filter(None, (label.split, other.split)), key=SPLITS.index, default=None))
    for name in (*_IDENTIFYING, *_DESCRIBING):
        mine, theirs = getattr(label, name), getattr(other, name)
        if None not in (mine, theirs) and mine != theirs:
            cure = "If they are two clips, give each its own path." if name in _IDENTIFYING else "Make them agree."
            raise EchoKeyframeError(f"{other.where}: '{other.name}' has another {name} at {label.where}. {cure}")
        setattr(joined, name, theirs if mine is None else mine)
    # If the rows differ on this, the cautious reading is that some beats are not listed.
    joined.complete = min((answer for answer in (label.complete, other.complete) if answer is not None), default=None)
    return joined


def _check_frames(label: Label, row: Label) -> None:
    with_details(label, row)  # Rows about two clips are a likelier cause than two readers, so that is said first.
    mine, theirs = _events(label), _events(row)
    if not mine or not theirs:
        return
    is_whole = label.complete and row.complete and len(mine) > 2 and len(theirs) > 2
    overlap = min(mine)[0] <= max(theirs)[0] and min(theirs)[0] <= max(mine)[0]
    for first, second in pairwise(sorted(mine | theirs)):
        are_from_one_row = {first, second} <= mine or {first, second} <= theirs
        is_near = second[0] - first[0] < _SHORTEST_CYCLE
        if first[1] == second[1] and not are_from_one_row and (overlap or is_near):
            raise EchoKeyframeError(
                f"{row.where}: '{row.name}' has {first[1]} at both {first[0]} and {second[0]}, counting "
                f"{label.where}. {_KEEP_APART}"
            )
    if is_whole and overlap and len(mine & theirs) > 1 and mine != theirs:
        raise EchoKeyframeError(f"{row.where}: '{row.name}' has other frames at {label.where}. {_KEEP_APART}")


def _events(label: Label) -> set[tuple[int, str]]:
    return {(frame, "ED") for frame in label.ed_frames} | {(frame, "ES") for frame in label.es_frames}
