"""Bad input gets a clear error, and never a result from a part of it."""

import json
import re
import sys

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.data import get_testdata_file
from support import files
from support.common import ROOT, python
from support.files import region

from echokeyframe import EchoKeyframeError
from echokeyframe.errors import NotACineError
from echokeyframe.io import read_clip

FILE_WRITERS = {name: write for name, write in files.WRITERS.items() if "folder" not in name}


@pytest.fixture(scope="module")
def small(cine):
    return np.ascontiguousarray(cine.frames[:12, ::4, ::4])


@pytest.fixture(scope="module")
def samples(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, write in FILE_WRITERS.items():
        write(folder / name, small)
    return folder


@pytest.mark.parametrize("name", FILE_WRITERS)
def test_a_cut_off_file_is_an_error(name, samples, tmp_path):
    data = (samples / name).read_bytes()
    for share in (0.3, 0.6, 0.9):
        (path := tmp_path / "cut").write_bytes(data[: int(share * len(data))])
        with pytest.raises(EchoKeyframeError, match=f"{re.escape(str(path))}: .*cut off"):
            read_clip(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "empty"),
        (b"just some notes", "not a DICOM, video"),
        (b"#EXTM3U\n#EXTINF:1,\nother.ts\n", "not a DICOM, video"),
    ],
)
def test_the_error_names_the_file_and_the_cause(content, cause, detect, tmp_path):
    path = tmp_path / "loop.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(EchoKeyframeError, match=rf"loop\.mp4: .*{cause}"):
        detect(path)


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"SequenceOfUltrasoundRegions": [region(20, 0, 50, 15), region(0, 20, 79, 63, 3, 3)]}, "spectral Doppler"),
        ({"SequenceOfUltrasoundRegions": [region(0, 20, 79, 63, 2, 1)]}, "M-mode"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TTE", "0002"]}, "M-mode"),
        ({"SOPClassUID": uid.EnhancedUSVolumeStorage}, "3D volume"),
        ({"Modality": "MR"}, "not ultrasound"),
    ],
)
def test_other_dicom_pictures_are_not_cines(attributes, reason, small, tmp_path):
    with pytest.raises(NotACineError, match=reason):
        read_clip(files.dicom(tmp_path / "a", small, **attributes))


@pytest.mark.parametrize(("name", "reason"), [("reportsi.dcm", "report"), ("DICOMDIR", "DICOMDIR")])
def test_dicom_files_with_no_pictures(name, reason):
    with pytest.raises(NotACineError, match=reason):
        read_clip(get_testdata_file(name, download=False))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"NumberOfFrames": 250_001}, "limit of 250,000 frames"),
        ({"Rows": 5000}, "limit is 4096"),
        ({"NumberOfFrames": 190_000, "Rows": 4000, "Columns": 4000}, "add up to more"),
        ({"NumberOfFrames": 5000}, "fewer frames than its header says"),
    ],
)
@pytest.mark.parametrize("name", ["DICOM raw", "DICOM JPEG grey"])
def test_limits_and_headers_that_claim_too_much(name, attributes, cause, small, tmp_path):
    with pytest.raises(EchoKeyframeError, match=cause):
        read_clip(files.WRITERS[name](tmp_path / "a", small, **attributes))


@pytest.mark.parametrize(
    "source",
    [np.zeros((64, 64)), np.zeros((64, 64, 3)), np.zeros((5, 8, 8)), np.zeros((0, 64, 64)), np.zeros(9), 7, None],
)
def test_inputs_that_are_not_clips(source, detect):
    with pytest.raises(EchoKeyframeError):
        detect(source)


def test_a_folder_of_frames_must_be_one_whole_series(small, tmp_path):
    folder = files.folder(tmp_path / "a", small)
    (folder / "Thumbs.db").write_bytes(b"x")
    Image.fromarray(small[0, :20]).save(folder / "thumbnail.png")
    assert (read_clip(folder).frames == small).all()
    (folder / "frame5.png").write_bytes((folder / "frame5.png").read_bytes()[:100])
    with pytest.raises(EchoKeyframeError, match=r"frame5\.png is cut off"):
        read_clip(folder)
    for index in range(6):
        Image.fromarray(small[0]).save(folder / f"other{index}.png")
    with pytest.raises(EchoKeyframeError, match="more than one series"):
        read_clip(folder)


def test_no_patient_detail_reaches_a_result_or_a_warning(cine, detect, tmp_path, recwarn, caplog):
    path = files.dicom(
        tmp_path / "a", cine.frames, PatientName="Doe^Jane", PatientID="MRN12345", SpecificCharacterSet="ISO_IR 100"
    )
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 100", b"NOT A SET "))
    result = detect(path)
    assert result["status"] == "ok"
    assert not recwarn.list
    assert not re.search("Doe|MRN12345", json.dumps(result) + caplog.text)
    assert result["sop_instance_uid"] == pydicom.dcmread(path).SOPInstanceUID


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_damaged_files_give_a_clip_or_our_error_under_a_cap(samples):
    outcomes = json.loads(python(ROOT / "tests/support/fuzz.py", samples, 30))
    assert outcomes.keys() == {"error", "clip"}
    assert outcomes["error"] > 100
    assert outcomes["clip"] > 100
