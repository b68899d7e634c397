"""A results table together with what its readers have decided."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from echokeyframe.errors import EchoKeyframeError
from echokeyframe.result import Result
from echokeyframe.tables.corrections import corrected_result, problem_with_frames
from echokeyframe.tables.cut_off import whole_part
from echokeyframe.tables.decisions import Decision, DecisionLog, Verdict, check_reader, decisions_path
from echokeyframe.tables.entries import Entry, read_entries
from echokeyframe.tables.records import Record, parse_records
from echokeyframe.tables.sheets import read_text

State = Literal["unchecked", "accepted", "corrected", "no_heart", "disputed"]


class Checked(NamedTuple):
    """A clip's result once its readers' decisions are applied."""

    result: Result
    """For a disputed clip this is only the table's own row, and should not be used."""
    state: State
    readers: tuple[str, ...] = ()


class Table:
    """Make one with `open_table`. It is safe to use from several threads."""

    def __init__(self, path: Path, entries: list[Entry]) -> None:
        self.path = path
        self.entries = entries
        self._names = {entry.name for entry in entries}
        self._log = DecisionLog(decisions_path(path))

    @property
    def readers(self) -> list[str]:
        """Everybody who has made a decision."""
        return self._log.readers

    def refresh(self) -> None:
        """Take in the decisions that other processes have made since."""
        self._log.refresh()

    def decide(
        self,
        entry: Entry,
        reader: str,
        verdict: Verdict,
        ed_frames: Iterable[int] = (),
        es_frames: Iterable[int] = (),
        times_s: NDArray[np.float64] | Sequence[float] | None = None,
    ) -> Decision:
        """Save a reader's decision at once. It replaces that reader's earlier one, which stays in the file.

        Args:
            entry: The clip.
            reader: Who decided.
            verdict: `accepted`, `corrected`, `no_heart`, or `withdrawn` to take a decision back.
            ed_frames, es_frames: The clip's events. `accepted` with none means those of `entry`.
            times_s: The time of every frame of the clip, so that a moved event gets its exact time.

        Raises:
            EchoKeyframeError: The name or the frames cannot be used, or the clip's file has changed or is missing.
        """
        if verdict not in get_args(Verdict):
            raise EchoKeyframeError(f"a verdict is one of {', '.join(get_args(Verdict))}, not '{verdict}'.")
        ed, es = sorted(set(map(int, ed_frames))), sorted(set(map(int, es_frames)))
        if verdict in ("no_heart", "withdrawn"):
            ed, es = [], []
        elif verdict == "accepted" and not ed and not es:
            ed, es = entry.result["ed_frames"], entry.result["es_frames"]
        if verdict != "withdrawn":
            _check_can_decide(entry, ed, es)
        decision = Decision(
            reader=self._log.spelling(check_reader(reader)),
            time=datetime.now().astimezone().isoformat(timespec="seconds"),
            verdict=verdict,
            path=entry.name,
            content_id=entry.content_to_decide,
            ed_frames=ed,
            es_frames=es,
            times_s=None if times_s is None else [round(float(times_s[frame]), 4) for frame in [*ed, *es]],
        )
        self._log.append(decision)
        return decision

    def decisions(self, entry: Entry) -> dict[str, Decision]:
        """Each reader's standing decision on a clip. Those on an earlier content of its file do not count."""
        if entry.content_id is None and not self._log.names_path(entry.name):
            return {}  # This spares reading every file of a table of format 1.
        standing = {}
        for decision in self._log.about(entry.content_to_decide):
            # A decision follows a clip that was renamed, but a copy under another name is a clip of its own.
            if decision.path == entry.name or decision.path not in self._names:
                standing[self._log.spelling(decision.reader)] = decision
        return {reader: decision for reader, decision in standing.items() if decision.verdict != "withdrawn"}

    def checked(self, entry: Entry, reader: str | None = None) -> Checked:
        """A clip's result as one `reader` left it or, by default, as all of its readers agree that it is.

        Readers who differ by even one frame make it `disputed`. So do rows that contradict each other, until a
        reader decides.
        """
        decisions = self.decisions(entry)
        if reader is not None:
            name = self._log.spelling(" ".join(reader.split()))
            decisions = {name: decisions[name]} if name in decisions else {}
        if not decisions:
            return Checked(entry.result, "disputed" if entry.conflict else "unchecked")
        readers = tuple(sorted(decisions))
        first, *others = decisions.values()
        if any((other.ed_frames, other.es_frames) != (first.ed_frames, first.es_frames) for other in others):
            return Checked(entry.result, "disputed", readers)
        frames = [*first.ed_frames, *first.es_frames]
        times = dict(zip(frames, first.times_s, strict=False)) if first.times_s else None
        result = corrected_result(entry.result, first.ed_frames, first.es_frames, times)
        state: State = "no_heart" if not frames else "accepted" if result is entry.result else "corrected"
        return Checked({**result, "needs_review": False}, state, readers)


def open_table(path: str | Path) -> Table:
    """Read a results file of any release, as CSV or JSON Lines, and the decisions beside it.

    The file may have been sorted, edited, saved again by a spreadsheet, or joined to others.

    Raises:
        EchoKeyframeError: It cannot be read, or holds no results.
    """
    path = Path(path)
    records = [record for record in read_records(path) if record.is_result]
    if not records:
        raise EchoKeyframeError(f"{path}: it holds no results. Write some with `echokeyframe detect --output`.")
    return Table(path.absolute(), read_entries(records, path))


def read_records(path: Path) -> list[Record]:
    """Every whole record of a file, even while `detect` is writing to it."""
    return parse_records(whole_part(read_text(path), path), path)


def _check_can_decide(entry: Entry, ed_frames: list[int], es_frames: list[int]) -> None:
    if entry.result["status"] in ("error", "skipped") and not entry.conflict:
        raise EchoKeyframeError(f"{entry.name}: it was not analysed, so there is nothing to decide.")
    state = entry.file_state()
    if state == "missing":
        raise EchoKeyframeError(f"{entry.name}: its file is missing.")
    if state == "changed":
        raise EchoKeyframeError(f"{entry.name}: its file has changed since it was analysed. Run `detect` again.")
    if problem := problem_with_frames(ed_frames, es_frames, entry.result["n_frames"]):
        raise EchoKeyframeError(f"{entry.name}: {problem}.")
