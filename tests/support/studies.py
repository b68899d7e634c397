"""Small DICOM studies of a real heart, and results tables for them that rest on no model."""

import csv
from functools import cache

import numpy as np
import pydicom
from pydicom import Dataset, uid

import echokeyframe
from echokeyframe.clip import Box
from echokeyframe.io import read_clip, read_pictures
from echokeyframe.result import Keyframe, build_result
from echokeyframe.tables import ResultsFile, identify
from support import names

CROP = Box(41, 0, 290, 251)
"""It is odd each way, and takes in the banner."""
BANNER_ROWS = 40
SPACING_MM = (0.6, 0.45)
EVENTS = {2: "ED", 9: "ES", 15: "ED", 22: "ES", 28: "ED", 33: "ES"}


@cache
def heart():
    """36 grey frames of the A4C that pydicom ships."""
    frames = np.stack([picture[..., 1] for _, picture in read_pictures(echokeyframe.example_path())])
    return frames[np.arange(36) % len(frames)]


@cache
def screens():
    """The heart under a banner that names the patient, in a tint so that the three colours differ."""
    grey = names.named(heart()).frames
    return np.stack([grey, grey - grey // 8, grey // 2], -1)


def write_loop(path, pixels=None, **attributes):
    pixels = screens() if pixels is None else pixels
    loop = pydicom.dcmread(echokeyframe.example_path())
    loop.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    del loop.PixelData
    loop.set_pixel_data(pixels, "RGB" if pixels.shape[-1] == 3 else "MONOCHROME2", 8)
    loop.SpecificCharacterSet, loop.PatientName, loop.PatientID = "ISO_IR 100", "Müller^Zoë", "4471902"
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionLocationMinX0, region.RegionLocationMinY0 = 0, 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = loop.Columns - 1, loop.Rows - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = (side / 10 for side in SPACING_MM)
    loop.SequenceOfUltrasoundRegions = [region]
    for keyword, value in attributes.items():
        delattr(loop, keyword) if value is None else setattr(loop, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    loop.save_as(path)
    return path


def write_table(table, clips, events=EVENTS, crop=CROP):
    results = ResultsFile(table, "compact", "r1", ())
    results.resume([])
    keyframes = [Keyframe(kind, frame) for frame, kind in events.items()]
    for clip in clips:
        info = read_clip(clip).info
        results.append(build_result(info, keyframes, crop or Box(0, 0, *info.source_size), "A4C"), identify(clip), {})
    return table


def manifest(folder):
    with open(folder / "manifest.csv", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        return list(csv.DictReader(file))
