"""What users pass in: whether it is one clip or many, and what it is called.

Other libraries' objects are known by their attributes, so that none of those libraries is imported.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from echokeyframe.clip import Clip

Source = Any
"""One clip, in any of the forms that `docs/inputs.md` lists."""

CHANNEL_COUNTS = (1, 3, 4)


def is_many(inputs: object) -> bool:
    """Whether `inputs` is a collection of clips. A list of frames is one clip, and so is a decoder.

    An iterator cannot be looked into without using it up, so it counts as many.
    """
    if isinstance(inputs, str | bytes | bytearray | memoryview | os.PathLike | Mapping | Clip):
        return False
    if hasattr(inputs, "read") or is_dicom_dataset(inputs) or is_decoder(inputs) or is_frame_list(inputs):
        return False
    if hasattr(inputs, "ndim"):
        return inputs.ndim == 1 and np.asarray(inputs).dtype.kind in "OU"
    return isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")


def source_name(source: Source) -> str | None:
    """The path as given, or None for a source that has none."""
    source = unwrapped(source)
    if isinstance(source, Clip):
        return source.source
    if is_decoder(source):
        # `datasets` notes the file here.
        source = getattr(source.metadata, "path", None)
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else None


def unwrapped(source: Source) -> Source:
    """The clip in a data set's row, or in an undecoded `datasets.Video` value."""
    if not isinstance(source, Mapping):
        return source
    if "video" in source:
        return unwrapped(source["video"])
    videos = [value for value in source.values() if is_decoder(value) or _is_undecoded(value)]
    if len(videos) == 1:
        return unwrapped(videos[0])
    return source.get("bytes") or source.get("path") or source


def is_dicom_dataset(source: object) -> bool:
    return hasattr(source, "save_as") and hasattr(source, "group_dataset")


def is_decoder(source: object) -> bool:
    """True for torchcodec's `VideoDecoder`, which a default `datasets.Video` column gives."""
    return hasattr(source, "get_frames_in_range") and hasattr(source, "metadata")


def is_pil_image(source: object) -> bool:
    return hasattr(source, "getbands")


def is_frame_list(source: object) -> bool:
    return isinstance(source, list | tuple) and len(source) > 0 and _is_frame(source[0])


def _is_undecoded(value: object) -> bool:
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def _is_frame(item: object) -> bool:
    if is_pil_image(item):
        return True
    shape: Sequence[int] = getattr(item, "shape", ())
    if len(shape) != 3:
        return len(shape) == 2
    # Only torch puts a picture's channels first. A NumPy array of that shape is a clip of so many frames.
    return shape[2] in CHANNEL_COUNTS or (shape[0] in (1, 3) and not isinstance(item, np.ndarray))
