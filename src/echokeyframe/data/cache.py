"""Decodes and crops each row once, into Arrow files that training maps into memory.

A file holds a few rows, and is named `KEY-CHECKSUM.arrow`. The key covers all that went into it, the code included,
so a stale file is never found. The checksum covers its bytes, so a damaged one is made again.
"""

import hashlib
import logging
import os
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from datasets import Dataset, concatenate_datasets
from datasets.arrow_writer import ArrowWriter
from tqdm.auto import tqdm

from echokeyframe.data.example_set import STORED_FEATURES, ExampleSet, Member, stored_labelling, to_stored
from echokeyframe.data.labelling import Example, read_row, reason_for
from echokeyframe.data.schema import Row, row_path
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.preprocessing import Preprocessing, prepare
from echokeyframe.preprocessing.frames import MIN_PICTURES

_ROWS_IN_A_FILE = 64
"""A stopped run loses at most this many clips' work in each thread."""
_CODE_THAT_SHAPES_EXAMPLES = (
    "clip.py",
    "io/**/*.py",
    "preprocessing/**/*.py",
    "simulation/**/*.py",
    "data/labelling.py",
    "data/example_set.py",
)


class Preparation(NamedTuple):
    examples: ExampleSet
    skipped: Counter[str]
    """The rows that could not be used, by reason."""
    checksum: str
    """Of every picture and label."""


def prepare_examples(rows: Dataset, settings: Preprocessing, folder: Path, workers: int = 1) -> Preparation:
    """Prepare the rows that `folder` does not hold yet, and open them all.

    Args:
        rows: at least one, in the schema of `echokeyframe.data.schema`.
        settings: a model's `config.preprocessing`.
        folder: the cache. It holds pictures of the clips, so it is patient data.
        workers: threads to prepare with.
    """
    listed = rows.to_list()
    groups = [listed[start : start + _ROWS_IN_A_FILE] for start in range(0, len(listed), _ROWS_IN_A_FILE)]
    folder.mkdir(parents=True, exist_ok=True)
    # Decoders and OpenCV work outside Python's lock. Processes would need a `__main__` guard in every caller's script.
    pool = ThreadPoolExecutor(workers)
    try:
        made = pool.map(partial(_cached_file, settings=settings, folder=folder), groups)
        files = list(tqdm(made, "Preparing clips", len(groups), unit="file", leave=False, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)
    stored = concatenate_datasets([Dataset.from_file(str(file)) for file in files])

    members, skipped = [], Counter[str]()
    for index, (row, facts) in enumerate(zip(listed, stored.remove_columns("pixels").to_list(), strict=True)):
        if facts["problem"]:
            skipped[facts["problem"]] += 1
        else:
            members.append(Member(index, facts["length"], stored_labelling(facts), row["patient"], row["split"]))
    return Preparation(ExampleSet(stored, members), skipped, digest([_named_checksum(file) for file in files]))


def digest(values: object) -> str:
    """A short name for plain values, the same in every process."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _cached_file(rows: list[Row], settings: Preprocessing, folder: Path) -> Path:
    key = digest([_code_digest(), settings, [_row_identity(row) for row in rows]])
    for file in folder.glob(f"{key}-*.arrow"):
        if _checksum(file) == _named_checksum(file):
            return file
        logging.getLogger(__name__).warning(f"{file} is damaged, so its clips are being prepared again.")
        file.unlink(missing_ok=True)
    # Machines that share a disk may each be making this file.
    unfinished = folder / f"{key}.{os.urandom(4).hex()}.partial"
    with ArrowWriter(features=STORED_FEATURES, path=str(unfinished), writer_batch_size=8) as writer:
        for row in rows:
            writer.write(dict.fromkeys(STORED_FEATURES) | _prepare_row(row, settings))
        writer.finalize()
    return unfinished.replace(folder / f"{key}-{_checksum(unfinished)}.arrow")


def _prepare_row(row: Row, settings: Preprocessing) -> Row:
    try:
        clip, labelling = read_row(row)
        prepared = prepare(clip, settings)
    except EchoKeyframeError as error:
        return {"problem": reason_for(error)}
    if len(prepared.frames) < MIN_PICTURES:
        return {"problem": "the picture does not move"}
    return to_stored(Example(prepared, labelling))


def _row_identity(row: Row) -> object:
    """The row and the state of its files. Its patient and split do not change what is stored."""
    content = {key: value for key, value in row.items() if key not in ("patient", "split")}
    if not row["path"]:
        return content
    path = Path(row_path(row)).resolve()
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return content, [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]


@cache
def _code_digest() -> str:
    package = Path(__file__).parents[1]
    return digest([file.read_bytes() for name in _CODE_THAT_SHAPES_EXAMPLES for file in sorted(package.glob(name))])


def _checksum(file: Path) -> str:
    value = 0
    with file.open("rb") as stream:
        while block := stream.read(2**22):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def _named_checksum(file: Path) -> str:
    return file.stem.rpartition("-")[2]
