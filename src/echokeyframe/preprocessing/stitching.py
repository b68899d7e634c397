"""Prepares a long recording one part at a time, so that only its small frames are ever held whole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echokeyframe.clip import Clip, ClipInfo, Frames
from echokeyframe.preprocessing.frames import Prepared, around_all, prepare
from echokeyframe.preprocessing.framing import Framing, Preprocessing
from echokeyframe.preprocessing.scenes import split_scenes

_OVERLAP = 128
"""Frames. Cuts and repeats are then seen from both sides of a seam, and a short last part has a beat to frame."""


def overlapping(parts: Iterable[Clip]) -> Iterator[tuple[int, Clip]]:
    """Each part with the end of the one before it, and the source's index of its first frame."""
    start, tail = 0, None
    for part in parts:
        if tail is not None:
            part = replace(part, frames=np.concatenate([tail, part.frames]), times_s=None)
        yield start, part
        tail = part.frames[-_OVERLAP:].copy()
        start += part.n_frames - len(tail)


@dataclass
class _Piece:
    """As much of one scene as one part holds."""

    framing: Framing
    frames: Frames
    positions: NDArray[np.float64]

    def keep(self, is_kept: NDArray[np.bool_]) -> None:
        if not is_kept.all():
            self.frames, self.positions = self.frames[is_kept], self.positions[is_kept]


class Stitcher:
    """Joins overlapping parts. A scene runs on across a seam for as long as its framing still fits."""

    def __init__(self, settings: Preprocessing, crop: Sequence[int] | None = None) -> None:
        self._settings, self._crop = settings, crop
        self._parts: list[Prepared] = []
        self._pieces: list[_Piece] = []
        self._frozen: set[int] = set()

    def add(self, start: int, part: Clip) -> None:
        """Prepare the next part that `overlapping` gives."""
        held = self._pieces[-1].framing if self._pieces else None
        prepared = prepare(part, self._settings, self._crop, held)
        scenes = split_scenes(prepared.cuts, len(prepared.frames))
        pieces = [
            _Piece(framing, prepared.frames[scene], start + prepared.positions[scene])
            for scene, framing in zip(scenes, prepared.framings, strict=True)
        ]
        if self._pieces:
            # A cut in the overlap is the best seam. Otherwise it is where both parts see furthest each way.
            cuts = [piece.positions[0] for piece in pieces[1:] if piece.positions[0] < start + _OVERLAP]
            seam = cuts[0] if cuts else start + _OVERLAP / 2
            for piece in self._pieces:
                piece.keep(piece.positions < seam)
            for piece in pieces:
                piece.keep(piece.positions >= seam)
        self._frozen.update(start + frame for freeze in prepared.freezes for frame in freeze)
        self._pieces = [piece for piece in (*self._pieces, *pieces) if len(piece.frames)] or pieces
        self._parts.append(replace(prepared, frames=prepared.frames[:0].copy()) if self._parts else prepared)

    def whole(self, clip: ClipInfo) -> Prepared:
        """All the parts as one. `clip` holds the facts of the whole source."""
        if len(self._parts) == 1:
            return self._parts[0]
        framings: list[Framing] = []
        cuts, count = [], 0
        for piece in self._pieces:
            if not framings or piece.framing is not framings[-1]:
                cuts.append(count)
                framings.append(piece.framing)
            count += len(piece.frames)
        positions = np.concatenate([piece.positions for piece in self._pieces])
        return replace(
            self._parts[0],
            frames=np.concatenate([piece.frames for piece in self._pieces]),
            positions=positions,
            cuts=cuts[1:],
            n_frames=clip.n_frames,
            crop=around_all([part.crop for part in self._parts]),
            fps=None if clip.fps is None else clip.fps * count / clip.n_frames,
            notices=tuple(dict.fromkeys(notice for part in self._parts for notice in part.notices)),
            framings=tuple(framings),
            freezes=self._freezes(positions, clip.n_frames),
        )

    def _freezes(self, positions: NDArray[np.float64], n_frames: int) -> tuple[range, ...]:
        is_frozen = np.zeros(n_frames, bool)
        is_frozen[list(self._frozen)] = True
        # A freeze that outlasts the overlap lies inside no part, and shows only as a gap between pictures.
        for before in np.flatnonzero(np.diff(positions) > _OVERLAP / 2):
            first, last = int(positions[before]) + 1, int(positions[before + 1])
            if not is_frozen[first:last].any():
                is_frozen[first:last] = True
        edges = np.flatnonzero(np.diff(is_frozen, prepend=False, append=False))
        return tuple(range(*run) for run in edges.reshape(-1, 2).tolist())
