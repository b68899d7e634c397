"""A `datasets` data set, on the Hub or saved on disk."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from datasets import Dataset, DatasetDict, Video, load_dataset, load_from_disk

from echokeyframe.data.own import labelled_rows
from echokeyframe.data.schema import Rows
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import is_repo_id
from echokeyframe.tables import split_name


def stored_rows(name: str, cache: Path) -> Rows:
    """Its columns are those of a label file. Clips may be paths or `Video` values, which are unpacked into `cache`."""
    try:
        stored = load_dataset(name) if is_repo_id(name) else load_from_disk(name)
    except OSError as error:
        raise EchoKeyframeError(f"{name}: expected a Hub data set or a folder from save_to_disk. {error}") from None
    parts = stored if isinstance(stored, DatasetDict) else {"": stored}
    # A lone split is called "train" by default, which says nothing about what should be held out.
    records = (
        record for split, part in parts.items() for record in _records(name, part, split * (len(parts) > 1), cache)
    )
    return labelled_rows(records, Path(name) if Path(name).is_dir() else Path())


def _records(name: str, part: Dataset, split: str, cache: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    if not {"video", "path"} & set(part.column_names):
        raise EchoKeyframeError(
            f"{name}: expected a 'video' or 'path' column, and found {', '.join(part.column_names)}."
        )
    if isinstance(part.features.get("video"), Video):
        part = part.cast_column("video", Video(decode=False))
    for index, record in enumerate(part):
        if isinstance(video := record.get("video"), dict):
            record["path"] = _unpack(video["bytes"], cache) if video["bytes"] else video["path"]
            del record["video"]
        yield f"{name}, row {index}", {"split": split_name(split)} | record


def _unpack(data: bytes, cache: Path) -> str:
    path = cache.resolve() / "unpacked" / hashlib.sha256(data).hexdigest()[:32]
    if not path.exists() or path.stat().st_size != len(data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return str(path)
