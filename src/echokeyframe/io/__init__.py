"""From files to clips, and back."""

from echokeyframe.io.discovery import example_path, find_clips
from echokeyframe.io.reading import Source, check_fps, read_clip, read_pictures, source_name, usable_cores
from echokeyframe.io.writing import write_dicom, write_video

__all__ = [
    "Source",
    "check_fps",
    "example_path",
    "find_clips",
    "read_clip",
    "read_pictures",
    "source_name",
    "usable_cores",
    "write_dicom",
    "write_video",
]
