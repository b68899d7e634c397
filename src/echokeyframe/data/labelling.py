"""Decodes and crops each row once, into an Arrow file that training maps into memory."""

import json
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset, Features, List, Value
from datasets.fingerprint import Hasher
from numpy.typing import NDArray

from echokeyframe.clip import Box, Clip
from echokeyframe.data.schema import Row
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import read_clip
from echokeyframe.preprocessing import Prepared, Preprocessing, prepare
from echokeyframe.preprocessing.frames import MIN_PICTURES
from echokeyframe.simulation import simulate

_CACHE_VERSION = 1
_FEATURES = Features(
    {
        "pixels": Value("large_binary"),
        "length": Value("int32"),
        "positions": List(Value("float64")),
        "cuts": List(Value("int32")),
        "fps": Value("float64"),
        "ed": List(Value("float64")),
        "es": List(Value("float64")),
        "in_view": List(Value("bool")),
        "complete": Value("bool"),
        "view": Value("string"),
        "problem": Value("string"),
    }
)


@dataclass(frozen=True)
class Labelling:
    """A clip's labels, in the source's frames. A simulated clip's run on past both ends."""

    ed: NDArray[np.float64]
    es: NDArray[np.float64]
    in_view: NDArray[np.bool_]
    """For each frame, whether it shows a beating heart."""
    complete: bool
    view: str | None


@dataclass(frozen=True)
class Example:
    prepared: Prepared
    labelling: Labelling


def read_row(row: Row) -> tuple[Clip, Labelling]:
    """Decode or simulate one row of the schema."""
    if row["simulation"]:
        cine = simulate(**json.loads(row["simulation"]))
        return read_clip(cine.frames, fps=cine.fps), Labelling(
            cine.ed_positions, cine.es_positions, cine.in_view, True, cine.view
        )
    clip = read_clip(row["path"], fps=row["fps"])
    count = len(clip.frames)
    ed, es = (np.array(row[key], float) for key in ("ed_frames", "es_frames"))
    if max([*ed, *es], default=0) > count:
        raise EchoKeyframeError(f"{clip.source}: a labelled frame is past the end of the clip.")
    # EchoNet-Pediatric has labels one past the end.
    ed, es = np.minimum(ed, count - 1), np.minimum(es, count - 1)
    has_heart = row["view"] != "none"
    return clip, Labelling(ed, es, np.full(count, has_heart), row["complete"] or not has_heart, row["view"])


def reason_for(error: EchoKeyframeError) -> str:
    """The cause without the file's name, so that like failures are counted together."""
    return str(error).split(": ", 1)[-1].rstrip(".")


def prepare_examples(
    rows: Dataset, settings: Preprocessing, cache: Path, workers: int = 1
) -> tuple[Dataset, Counter[str]]:
    """The usable rows, each of which `load_example` opens, and a count of the rest by reason."""
    stamps = [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, filter(None, rows["path"]))]
    key = Hasher.hash([_CACHE_VERSION, rows.to_list(), stamps, settings])
    cache.mkdir(parents=True, exist_ok=True)
    stored = rows.map(
        _store,
        fn_kwargs={"settings": settings},
        remove_columns=rows.column_names,
        features=_FEATURES,
        cache_file_name=str(cache / f"{key}.arrow"),
        new_fingerprint=key,
        writer_batch_size=32,
        num_proc=workers if workers > 1 and len(rows) >= 32 * workers else None,
        desc="Preparing clips",
    )
    problems = list(stored["problem"])
    return stored.select([index for index, problem in enumerate(problems) if not problem]), Counter(
        filter(None, problems)
    )


def load_example(stored: Row) -> Example:
    side = round((len(stored["pixels"]) / stored["length"]) ** 0.5)
    frames = np.frombuffer(stored["pixels"], np.uint8).reshape(-1, side, side)
    positions = np.array(stored["positions"])
    return Example(
        Prepared(frames, positions, stored["cuts"], len(stored["in_view"]), Box(0, 0, side, side), stored["fps"]),
        Labelling(
            np.array(stored["ed"]),
            np.array(stored["es"]),
            np.array(stored["in_view"]),
            stored["complete"],
            stored["view"],
        ),
    )


def _store(row: Row, settings: Preprocessing) -> dict[str, Any]:
    empty = dict.fromkeys(_FEATURES)
    try:
        clip, labelling = read_row(row)
    except EchoKeyframeError as error:
        return empty | {"problem": reason_for(error)}
    prepared = prepare(clip, settings)
    if len(prepared.frames) < MIN_PICTURES:
        return empty | {"problem": "the picture does not move"}
    stored = {"pixels": prepared.frames.tobytes(), "length": len(prepared.frames), "positions": prepared.positions}
    return empty | stored | {"cuts": prepared.cuts, "fps": prepared.fps} | vars(labelling)
