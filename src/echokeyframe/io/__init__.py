"""From files to clips, and back."""

from echokeyframe.io.discovery import OUR_MARK, example_path, find_clips
from echokeyframe.io.reading import (
    ClipReader,
    FrameReader,
    Watcher,
    check_fps,
    check_tags,
    read_clip,
    read_pictures,
    usable_cores,
)
from echokeyframe.io.sources import Source, is_many, source_name
from echokeyframe.io.writing import write_dicom, write_video

__all__ = [
    "OUR_MARK",
    "ClipReader",
    "FrameReader",
    "Source",
    "Watcher",
    "check_fps",
    "check_tags",
    "example_path",
    "find_clips",
    "is_many",
    "read_clip",
    "read_pictures",
    "source_name",
    "usable_cores",
    "write_dicom",
    "write_video",
]
