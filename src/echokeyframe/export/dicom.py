"""DICOM objects that show ED and ES in a viewer, in the study of their source.

Section numbers are those of the DICOM standard, part 3.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import highdicom
import numpy as np
import pydicom
from pydicom import DataElement, Dataset, config, uid
from pydicom.tag import Tag

from echokeyframe import __version__
from echokeyframe.clip import Box, Frames
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.io.dicom.series import series_holding, series_in
from echokeyframe.tables import Checked

_MAKER = "echokeyframe"
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
_PATIENT = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex")
_STUDY = ("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName")
_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")
_LOSSY = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")
_UTF_8 = "ISO_IR 192"
_KEY_OBJECT_SERIES, _IMAGE_SERIES = 9001, 9002
"""High numbers, so that viewers list them after the scanner's own series."""
_NAMES = {"ED": "End diastole", "ES": "End systole"}
_OF_INTEREST = highdicom.sr.CodedConcept("113000", "DCM", "Of Interest")
_CAPTION_HEIGHT = 24
_MS_A_FRAME = 1000
"""A viewer that plays the derived image holds each frame for this long."""
# Region Spatial Format, Region Data Type and Physical Units, C.8.5.5.1.
_FORMAT_2D, _TISSUE, _CENTIMETRES = 1, 1, 3


class Origin(NamedTuple):
    """One instance of the source, and the wanted frames in it."""

    header: Dataset
    frame_numbers: list[int]
    """They count from 1. An instance of one frame has none."""


def find_origins(source: Path, frames: Sequence[int]) -> list[Origin]:
    """The instances that hold these frames: a loop, or the files of a series that has one for each frame.

    Raises:
        EchoKeyframeError: the source lacks what a reference to it needs.
    """
    header = None if source.is_dir() else _read_header(source)
    if header and int(header.get("NumberOfFrames") or 1) > max(*frames, 1):
        return [Origin(header, [frame + 1 for frame in frames])]
    series = next(iter(series_in(source)), None) if source.is_dir() else series_holding(source)
    if series is None:
        raise EchoKeyframeError("its header counts fewer frames than it holds, so DICOM cannot refer to them.")
    folder = source if source.is_dir() else source.parent
    return [Origin(_read_header(folder / series.names[frame]), []) for frame in frames]


def key_object(origins: Sequence[Origin], kind: str, checked: Checked, digest: str) -> Dataset:
    """A Key Object Selection of the ED frames, or of the ES frames."""
    source = origins[0].header
    evidence = [_bare(origin.header) for origin in origins]
    selection = highdicom.ko.KeyObjectSelection(
        _OF_INTEREST, evidence, description=f"{_NAMES[kind]} ({kind}), {_credit(checked)}"
    )
    document = highdicom.ko.KeyObjectSelectionDocument(
        evidence, selection, **_identity(source, _KEY_OBJECT_SERIES, digest), series_description="ED and ES key frames"
    )
    numbers = {origin.header.SOPInstanceUID: origin.frame_numbers for origin in origins}
    images = [item for item in document.ContentSequence if item.ValueType == "IMAGE"]
    for item in images:
        # TID 2010 gives a reference no concept name.
        del item.ConceptNameCodeSequence
    # The standard puts frame numbers in the content. Weasis reads them from the evidence alone.
    listed = document.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    for reference in (reference for item in (*images, *listed) for reference in item.ReferencedSOPSequence):
        if frame_numbers := numbers[reference.ReferencedSOPInstanceUID]:
            reference.ReferencedFrameNumber = frame_numbers
    return _with_patient_and_study(document, source)


def derived_image(
    origins: Sequence[Origin],
    pictures: Mapping[int, Frames],
    checked: Checked,
    pixel_aspect: float,
    digest: str,
) -> Dataset:
    """An ultrasound image of masked RGB `pictures`, by frame, each above a caption. Every viewer shows one."""
    source, result = origins[0].header, checked.result
    kinds = {event["frame"]: event["type"] for event in result["events"]}
    captions = [f"{kinds[frame]}, frame {frame + 1}" for frame in pictures]
    pixels = np.stack([_captioned(*pair) for pair in zip(pictures.values(), captions, strict=True)])
    image = highdicom.SOPClass(
        study_instance_uid=source.StudyInstanceUID,
        sop_class_uid=uid.UltrasoundMultiFrameImageStorage,
        modality="US",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        series_description="ED and ES frames",
        **_identity(source, _IMAGE_SERIES, digest),
    )
    image.ImageType = ["DERIVED", "SECONDARY"]
    image.BodyPartExamined, image.PatientOrientation = "HEART", None
    image.DerivationDescription = f"ED and ES frames, cut to the sector, {_credit(checked)}"
    image.SourceImageSequence = [_reference(origin) for origin in origins]
    image.FrameNumbersOfInterest, image.FrameOfInterestDescription = list(range(1, len(pixels) + 1)), captions
    image.FrameIncrementPointer, image.FrameTime = Tag("FrameTime"), _MS_A_FRAME
    _copy(source, image, _LOSSY)
    _set_pixels(image, pixels)
    if spacing := result["pixel_spacing_mm"]:
        image.SequenceOfUltrasoundRegions = [_region(Box(0, 0, image.Columns, image.Rows - _CAPTION_HEIGHT), spacing)]
    if pixel_aspect != 1:
        image.PixelAspectRatio = [1000, round(1000 * pixel_aspect)]
    return _with_patient_and_study(image, source)


def save(dataset: Dataset, path: Path, stamp: str) -> None:
    dataset.SoftwareVersions = [__version__, stamp]
    dataset.save_as(path, enforce_file_format=True)


def _read_header(path: Path) -> Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if missing := [keyword for keyword in _UIDS if not header.get(keyword)]:
        raise EchoKeyframeError(f"it has no {missing[0]}, so DICOM cannot refer to it.")
    return header


def _bare(source: Dataset) -> Dataset:
    """highdicom refuses the malformed names and dates of many real headers, so it is shown none of them."""
    bare = Dataset()
    _copy(source, bare, (*_UIDS, "Rows", "Columns"))
    for keyword in (*_PATIENT, *_STUDY):
        setattr(bare, keyword, None)
    return bare


def _identity(source: Dataset, series_number: int, digest: str) -> dict:
    """The same frames of the same clip always get the same UIDs, so an archive that is sent them twice keeps one."""
    study = source.StudyInstanceUID
    return {
        "series_instance_uid": uid.generate_uid(entropy_srcs=[_MAKER, study, str(series_number)]),
        "series_number": series_number,
        "sop_instance_uid": uid.generate_uid(entropy_srcs=[_MAKER, study, digest]),
        "instance_number": _instance_number(source),
        "manufacturer": _MAKER,
        "specific_character_set": _UTF_8,
    }


def _instance_number(source: Dataset) -> int:
    """That of the source, so that a viewer lists a study's objects in the order of its loops."""
    try:
        return max(int(source.InstanceNumber), 1)
    except (AttributeError, TypeError, ValueError):
        return 1


def _with_patient_and_study(dataset: Dataset, source: Dataset) -> Dataset:
    """An archive files an object by these, so they are the source's own, whether or not they are well formed."""
    _copy(source, dataset, (*_PATIENT, *_STUDY, *_IF_PRESENT))
    # Scanners from before DICOM 3 wrote 1994.11.05 and 13:45:00.
    for keyword, separator in (("StudyDate", "."), ("PatientBirthDate", "."), ("StudyTime", ":")):
        dataset[keyword].value = str(dataset[keyword].value or "").replace(separator, "")
    return dataset


def _copy(source: Dataset, target: Dataset, keywords: Sequence[str]) -> None:
    for element in (source[keyword] for keyword in keywords if keyword in source):
        # A name keeps the bytes of its own character set, unless it passes through text.
        value = str(element.value or "") if element.VR == "PN" else element.value
        target.add(DataElement(element.tag, element.VR, value, validation_mode=config.IGNORE))


def _credit(checked: Checked) -> str:
    if checked.state == "unchecked":
        return f"found by {_MAKER} and not reviewed"
    return f"{checked.state} by {', '.join(checked.readers) or 'hand'}"


def _reference(origin: Origin) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = origin.header.SOPClassUID, origin.header.SOPInstanceUID
    if origin.frame_numbers:
        item.ReferencedFrameNumber = origin.frame_numbers
    return item


def _captioned(picture: Frames, caption: str) -> Frames:
    """The caption goes in a strip below, where it covers no tissue."""
    framed = np.pad(picture, ((0, _CAPTION_HEIGHT), (0, 0), (0, 0)))
    cv2.putText(framed[-_CAPTION_HEIGHT:], caption, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA)
    return framed


def _set_pixels(image: Dataset, pixels: Frames) -> None:
    is_grey = (pixels == pixels[..., :1]).all()
    stored, colours = (pixels[..., 0], "MONOCHROME2") if is_grey else (pixels, "RGB")
    image.set_pixel_data(stored, colours, bits_stored=8, generate_instance_uid=False)
    image.NumberOfFrames = len(pixels)


def _region(box: Box, spacing_mm: Sequence[float]) -> Dataset:
    """The calibration that lets a viewer measure."""
    region = Dataset()
    region.RegionSpatialFormat, region.RegionDataType, region.RegionFlags = _FORMAT_2D, _TISSUE, 0
    region.RegionLocationMinX0, region.RegionLocationMinY0 = box.left, box.top
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = box.right - 1, box.bottom - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = _CENTIMETRES
    region.PhysicalDeltaX, region.PhysicalDeltaY = (millimetres / 10 for millimetres in spacing_mm)
    return region
