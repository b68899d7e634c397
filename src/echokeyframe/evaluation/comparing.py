"""`echokeyframe compare`, as a function."""

import os
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from echokeyframe.ecg import agreement
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.evaluation.audit import EcgAudit
from echokeyframe.evaluation.pairing import pair_clips
from echokeyframe.evaluation.report import Report, Scored, build_report
from echokeyframe.metrics import Comparison
from echokeyframe.tables import Label, Labels, open_table, read_labels, split_who
from echokeyframe.tables.corrections import problem_with_frames
from echokeyframe.tables.identity import RealPaths
from echokeyframe.tables.label_cells import NO_HEART

_SHOWN_NAMES = 5
_COUNTS_FROM_1 = "a label is one past the last frame, so its file may count from 1"


def compare_tables(a: str | os.PathLike[str], b: str | os.PathLike[str]) -> Report:
    """How the events of `a` agree with those of `b`, the reference. Differences are A minus B. No clip is decoded.

    Args:
        a: A results table or label file, with its readers' decisions applied. `FILE@WHO` takes one reader's events,
            the `model`'s, or those that are `checked`.
        b: The same, or a bare WHO or `ecg`, which means that of A's table. Within one table, a plain side is
            the model.

    Returns:
        A report with the layout of `evaluate_model`'s, which `json.dumps` accepts.

    Raises:
        EchoKeyframeError: A file cannot be read, there is no such reader, or they have no clip in common.
    """
    a, b = os.fspath(a), os.fspath(b)
    table, who = split_who(a)
    if not table.is_file():
        raise EchoKeyframeError(f"{a}: {'it is a folder, not a table' if table.is_dir() else 'No such file'}.")
    other_table, other_who = (table, b) if _is_bare_name(b) else split_who(b)
    if other_table.resolve() == table.resolve() and (who or other_who):
        # A table with its decisions applied would be compared with those very decisions.
        a, b = f"{table}@{who or 'model'}", f"{table}@{other_who or 'model'}"
        if (other_who or "").casefold() == "ecg":
            return _against_ecg(table, a)

    first, second = read_labels(a, for_comparison=True), read_labels(b, for_comparison=True)
    pairs = pair_clips(first.clips, second.clips)
    skipped = _left_out(first, second, pairs)
    scored = []
    for ours, reference in pairs:
        if reason := _reason_to_skip(ours, reference):
            skipped[reason] += 1
        else:
            scored.append(Scored(ours.name, _comparison(ours, reference)))
    if not scored:
        reasons = "; ".join(f"{count} because {reason}" for reason, count in skipped.most_common())
        raise EchoKeyframeError(f"{a} and {b} have no clip that can be compared. Left out: {reasons or 'none'}.")
    notes = [*_heart_disagreements(scored), *dict.fromkeys(first.notes + second.notes)]
    return build_report(scored, skipped, a=a, b=b, notes=notes)


def _is_bare_name(text: str) -> bool:
    if text.casefold() == "ecg":
        return not os.path.isfile(text)
    looks_like_file = Path(text).suffix.lower() in (".csv", ".json", ".jsonl") or Path(text).name != text
    return not looks_like_file and not split_who(text)[0].is_file()


def _left_out(first: Labels, second: Labels, pairs: list[tuple[Label, Label]]) -> Counter[str]:
    """Each clip that is in no pair, counted once."""
    paired, real = {label.path for pair in pairs for label in pair}, RealPaths()
    reasons: dict[str, str] = {}
    for side, labels in (("A", first), ("B", second)):
        unpaired = (label for label in labels.clips if label.path not in paired)
        reasons |= {real(os.fspath(label.path)): f"it is only in {side}" for label in unpaired}
    return Counter((reasons | second.left_out | first.left_out).values())


def _heart_disagreements(scored: list[Scored]) -> list[str]:
    """These clips have no pairs, so the bias and the limits of agreement do not show them."""
    names = [name for name, clip in scored if clip.is_refused != (not clip.true_ed and not clip.true_es)]
    more = f" and {len(names) - _SHOWN_NAMES} more" if len(names) > _SHOWN_NAMES else ""
    return [f"Only one side finds a heartbeat in: {', '.join(names[:_SHOWN_NAMES])}{more}."] if names else []


def _reason_to_skip(ours: Label, reference: Label) -> str | None:
    for label in (ours, reference):
        if not (label.ed_frames or label.es_frames or label.complete or label.view == NO_HEART):
            return "it has no labels"
        if problem := problem_with_frames(label.ed_frames, label.es_frames, ours.n_frames or reference.n_frames):
            return _COUNTS_FROM_1 if "count from 1" in problem else "a label is past the end of the clip"
    return None


def _comparison(ours: Label, reference: Label) -> Comparison:
    frames = [*ours.ed_frames, *ours.es_frames, *reference.ed_frames, *reference.es_frames]
    n_frames = reference.n_frames or ours.n_frames
    own_view = None if ours.view == NO_HEART else ours.view
    whole = Comparison(
        true_ed=reference.ed_frames,
        true_es=reference.es_frames,
        predicted_ed=ours.ed_frames,
        predicted_es=ours.es_frames,
        n_frames=n_frames or 2 * max(frames, default=0) + 1,  # With no known length, no event is near the end.
        fps=reference.fps or ours.fps,
        complete=bool(reference.complete),
        view=reference.view or own_view,
    )
    return whole if ours.complete or ours.view == NO_HEART else _where_a_is_labelled(whole)


def _where_a_is_labelled(whole: Comparison) -> Comparison:
    """If A labels only some beats, B's other beats are not misses."""
    labelled = [*whole.predicted_ed, *whole.predicted_es]

    def kept(kind: str, frames: list[int], of_a: list[int]) -> list[int]:
        paired = {reference for reference, _ in whole.errors[kind].pairs}
        return [frame for frame in frames if frame in paired or (of_a and min(labelled) <= frame <= max(labelled))]

    of_b = [*whole.true_ed, *whole.true_es]
    return replace(
        whole,
        true_ed=kept("ed", list(whole.true_ed), list(whole.predicted_ed)),
        true_es=kept("es", list(whole.true_es), list(whole.predicted_es)),
        known_cycle=whole.cycle,
        judged=(min(of_b), max(of_b)) if of_b else None,
    )


def _against_ecg(path: Path, a: str) -> Report:
    """Each ED against the R waves. The ECG's own rules say which events it can judge, so this equals the audit."""
    results = {entry.path: entry.result for entry in open_table(path).entries}
    labels = read_labels(a, for_comparison=True)
    audit, scored, skipped = EcgAudit(), [], labels.skipped
    for label in labels.clips:
        result = results[label.path].copy()
        result["ed_frames"], result["es_frames"] = label.ed_frames, label.es_frames
        audit.add(result)
        found = agreement(result)
        if found is None:
            skipped["no ECG was read in it"] += 1
            continue
        n_frames = result["n_frames"] or 0
        comparison = Comparison(
            true_ed=sorted([*(r_wave for r_wave, _ in found.pairs), *found.lone_r_waves]),
            true_es=[],
            predicted_ed=sorted([*(ed for _, ed in found.pairs), *found.lone_eds]),
            predicted_es=label.es_frames,
            n_frames=n_frames,
            fps=result["fps"],
            view=result["view"],
            known_cycle=found.cycle,
            judged=(0, n_frames - 1),
        )
        scored.append(Scored(label.name, comparison))
    if not scored:
        raise EchoKeyframeError(f"{path}: no clip in it has R waves. Make the table with `detect --ecg`.")
    return build_report(scored, skipped, a=a, b="ecg", notes=labels.notes, ecg=asdict(audit))
