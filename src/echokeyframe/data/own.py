"""A user's own clips: a folder, with or without label files, or one label file or results table."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pydicom

from echokeyframe.data.schema import Rows
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io import find_clips
from echokeyframe.tables import Label, Labels, find_label_files, labels_from_records, read_labels, split_who

_SHOWN_FILES = 3


def own_rows(path: Path, labels: Path | None = None) -> Rows:
    """The rows of a label file or a folder.

    Args:
        path: A label file, which may be written `FILE@WHO`, or a folder.
        labels: The label file for a folder. By default, those that the folder holds.
    """
    file = split_who(path)[0]
    if not file.exists():
        raise EchoKeyframeError(f"{path}: expected a folder of clips or a label file, and found no such path.")
    if labels is not None:
        return _rows(read_labels(labels, path if path.is_dir() else file.parent))
    if not path.is_dir():
        return _rows(read_labels(path))
    used, unused = find_label_files(path)
    rows = _rows(read_labels(used)) if used else _unlabelled_rows(path)
    if unused:
        names = ", ".join(str(table.relative_to(path)) for table in unused[:_SHOWN_FILES])
        rows.notes.append(f"{path}: {len(unused)} tables in it are not taken as labels, such as {names}.")
    return rows


def labelled_rows(records: Iterable[tuple[str, Mapping[str, Any]]], folder: Path) -> Rows:
    """Records are (where, cells), with a label file's columns."""
    return _rows(labels_from_records(records, folder))


def _rows(labels: Labels) -> Rows:
    rows = Rows(skipped=labels.skipped, notes=labels.notes)
    for label in labels.clips:
        if _is_another_clip(label):
            rows.skip("its file has another sop_instance_uid")
            continue
        details = {name: getattr(label, name) for name in ("view", "patient", "split", "fps")}
        rows.add(label.path, label.ed_frames, label.es_frames, complete=bool(label.complete), **details)
    return rows


def _is_another_clip(label: Label) -> bool:
    """Every study has an IM0001. Labels with no `content_id` can still be told apart by their UID."""
    if label.content_id or not label.sop_instance_uid:
        return False
    try:
        header = pydicom.dcmread(label.path, stop_before_pixels=True, specific_tags=["SOPInstanceUID"])
    except Exception:  # It is not DICOM, or is damaged, which reading the clip will say.
        return False
    return header.get("SOPInstanceUID", label.sop_instance_uid) != label.sop_instance_uid


def _unlabelled_rows(folder: Path) -> Rows:
    rows = Rows()
    for clip in find_clips([str(folder)]):
        # A subfolder is usually one patient's study, so it stays on one side of the split.
        rows.add(clip, patient=str(folder.joinpath(*Path(clip).relative_to(folder).parts[:1])))
    return rows
