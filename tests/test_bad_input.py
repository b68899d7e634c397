"""Bad input gets a clear error, and never a result from a part of it."""

import json
import re
import sys
import tarfile
import zipfile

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
def small():
    return np.ascontiguousarray(files.real_frames()[:12, 16:80, 16:96])


@pytest.fixture(scope="module")
def samples(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, write in FILE_WRITERS.items():
        write(folder / name, small)
    return folder


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", [name for name in FILE_WRITERS if not name.startswith("bare")])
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


@pytest.mark.parametrize(
    "write",
    [
        lambda path, frames: files.nifti_of(path, frames.reshape(2, 6, 64, 80).T),
        lambda path, frames: files.metaimage(path, frames.reshape(3, 4, 64, 80)),
        lambda path, frames: files.nrrd_file(path, frames.reshape(3, 4, 64, 80)),
    ],
)
def test_a_volume_over_time_is_not_flattened_into_a_cine(write, small, tmp_path):
    with pytest.raises(NotACineError, match="3D volume"):
        read_clip(write(tmp_path / "a", small))


@pytest.mark.parametrize("count", [12, 30])
@pytest.mark.parametrize(
    "misarrange",
    [
        lambda path, frames: frames.T,
        lambda path, frames: frames.transpose(1, 2, 0),
        lambda path, frames: frames.T[None],
        lambda path, frames: files.rgb(frames).transpose(1, 2, 3, 0),
        lambda path, frames: files.nifti_of(path, frames),
        lambda path, frames: files.nrrd_file(path, frames, np.asarray),
    ],
)
def test_axes_in_another_order_are_named(misarrange, count, tmp_path):
    with pytest.raises(EchoKeyframeError, match="axes"):
        read_clip(misarrange(tmp_path / "a", files.real_frames()[:count]))


def test_axes_that_are_only_doubtful_get_a_warning_and_a_cut_gets_none():
    frames = files.real_frames()
    [notice] = read_clip(frames[:, 40:80, 40:80].T).notices
    assert (notice.flag, notice.needs_review) == ("axis_order", True)
    assert not read_clip(np.concatenate([frames, frames * 0, frames[:, ::-1]])).notices


def test_an_archive_is_to_be_unpacked(samples, tmp_path):
    with zipfile.ZipFile(tmp_path / "a", "w") as zipped, tarfile.open(tmp_path / "b", "w") as tar:
        zipped.write(samples / "DICOM raw", "study/IM1")
        tar.add(samples / "DICOM raw", "study/IM1")
    for name in "ab":
        with pytest.raises(NotACineError, match="Unpack it"):
            read_clip(tmp_path / name)


def test_an_npz_with_two_clips_is_not_guessed_at(small, tmp_path):
    np.savez(tmp_path / "a.npz", a2c=small, a4c=small)
    with pytest.raises(EchoKeyframeError, match="2 arrays of frames"):
        read_clip(tmp_path / "a.npz")


def test_a_header_opens_only_the_data_file_beside_it(small, tmp_path):
    (tmp_path / "inner").mkdir()
    with pytest.raises(EchoKeyframeError, match="not beside it"):
        read_clip(files.metaimage(tmp_path / "inner/a.mhd", small, data_file="../a.raw"))


def test_metaimage_data_that_is_too_long_is_refused(small, tmp_path):
    with pytest.raises(EchoKeyframeError, match="longer than its header"):
        read_clip(files.metaimage(tmp_path / "a", small, files.rgb, ElementNumberOfChannels=1))


def test_a_lack_of_memory_is_not_called_damage(samples, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(np, "stack", fail)
    with pytest.raises(EchoKeyframeError, match="not enough memory"):
        read_clip(samples / "DICOM raw")


def test_no_patient_detail_reaches_a_result_or_a_warning(small, detect, tmp_path, recwarn, caplog):
    path = files.dicom(
        tmp_path / "a", small, PatientName="Doe^Jane", PatientID="MRN12345", SpecificCharacterSet="ISO_IR 100"
    )
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 100", b"NOT A SET "))
    result = detect(path)
    assert not recwarn.list
    assert not re.search("Doe|MRN12345", json.dumps(result) + caplog.text)
    assert result["sop_instance_uid"] == pydicom.dcmread(path).SOPInstanceUID


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_damaged_files_give_a_clip_or_our_error_under_a_cap(samples):
    outcomes = json.loads(python(ROOT / "tests/support/fuzz.py", samples, 12))
    assert outcomes.keys() == {"error", "clip"}
    assert outcomes["error"] > 100
    assert outcomes["clip"] > 100
