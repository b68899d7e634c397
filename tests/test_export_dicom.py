"""`echokeyframe export --dicom`, against a real validator and a real archive."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request
from io import BytesIO

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from support.studies import BANNER_ROWS, CROP, EVENTS, SPACING_MM, screens, write_loop, write_table

from echokeyframe.export import export_results
from echokeyframe.io import write_video
from echokeyframe.tables import open_table


def objects_in(folder):
    return {path.stem.rpartition("_")[2]: pydicom.dcmread(path) for path in folder.iterdir()}


def references(key_object):
    """Those in its content, and those in its evidence."""
    images = [item for item in key_object.ContentSequence if item.ValueType == "IMAGE"]
    (series,) = key_object.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    return [item.ReferencedSOPSequence[0] for item in images], list(series.ReferencedSOPSequence)


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def validator_errors(folder):
    reports = [subprocess.run([program("dciodvfy"), path], capture_output=True).stderr for path in folder.iterdir()]
    assert reports
    return [line for report in reports for line in report.decode("latin-1").splitlines() if "Error" in line]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    export_results(write_table(folder / "r.csv", [write_loop(folder / "IM0001")]), dicom=folder / "dicom")
    return folder


@pytest.fixture
def orthanc(tmp_path):
    """A function that calls an empty Orthanc on this machine. It answers no other, and has no DICOM port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    storage = str(tmp_path / "orthanc")
    # Old releases cannot choose an address to listen on, but still refuse every request from elsewhere.
    settings = {"HttpPort": port, "HttpBindAddresses": ["127.0.0.1"], "RemoteAccessAllowed": False}
    settings |= {"DicomServerEnabled": False, "StorageDirectory": storage, "IndexDirectory": storage}
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, data=None):
        with opener.open(f"http://127.0.0.1:{port}{path}", data, timeout=30) as answer:
            return json.load(answer) if "json" in answer.headers["Content-Type"] else answer.read()

    with subprocess.Popen([program("Orthanc"), tmp_path / "orthanc.json"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                try:
                    call("/system")
                    break
                except OSError:
                    assert server.poll() is None, "Orthanc did not start"
                    time.sleep(0.1)
            yield call
        finally:
            server.kill()


def test_key_objects_point_at_the_frames_from_1_in_both_places(study):
    source, objects = pydicom.dcmread(study / "IM0001"), objects_in(study / "dicom")
    for kind in ("ED", "ES"):
        for (reference,) in references(objects[kind]):
            assert reference.ReferencedSOPInstanceUID == source.SOPInstanceUID
            assert reference.ReferencedFrameNumber == [frame + 1 for frame in EVENTS if EVENTS[frame] == kind]
        assert objects[kind].ConceptNameCodeSequence[0].CodeValue == "113000"
        assert f"({kind}), found by echokeyframe and not reviewed" in objects[kind].ContentSequence[0].TextValue
    for made in objects.values():
        assert (made.PatientName, made.PatientID) == ("Müller^Zoë", source.PatientID)
        assert made.StudyInstanceUID == source.StudyInstanceUID
        assert made.SeriesInstanceUID != source.SeriesInstanceUID


def test_the_derived_image_holds_the_frames_and_their_calibration(study):
    image = objects_in(study / "dicom")["image"]
    pictures, sources = image.pixel_array[:, : CROP.height], CROP.cut(screens()[list(EVENTS)])
    assert np.array_equal(pictures[:, 90:220, 80:170], sources[:, 90:220, 80:170])
    assert not pictures[:, :BANNER_ROWS].any()
    (region,) = image.SequenceOfUltrasoundRegions
    assert (10 * region.PhysicalDeltaX, 10 * region.PhysicalDeltaY) == pytest.approx(SPACING_MM)
    assert image.FrameOfInterestDescription[:2] == ["ED, frame 3", "ES, frame 10"]


def test_the_validator_finds_no_error(study):
    assert validator_errors(study / "dicom") == []


def test_the_validator_finds_no_error_in_the_objects_of_real_scanners(real_data, command, tmp_path):
    clips = ["hard/dicom_I_000007.dcm", "clips/ailabs_qc_BOF8PYU2.dcm", "clips/dcm4che_US-PAL-8-10x-echo.dcm"]
    table = write_table(tmp_path / "r.csv", [real_data / clip for clip in clips], {0: "ED", 7: "ES"}, crop=None)
    assert command("export", table, "--dicom", tmp_path / "dicom")[1].startswith("9 DICOM objects")
    # One source's own UIDs start with 999, and a reference has to repeat them.
    assert [error for error in validator_errors(tmp_path / "dicom") if 'root for UID - "999.' not in error] == []


def test_orthanc_files_them_in_the_study_and_draws_the_image(study, orthanc):
    paths = [study / "IM0001", *(study / "dicom").iterdir()]
    stored = {path.stem.rpartition("_")[2]: orthanc("/instances", path.read_bytes()) for path in paths}
    assert {answer["Status"] for answer in stored.values()} == {"Success"}
    counts = orthanc("/statistics")
    assert [counts[f"Count{level}"] for level in ("Patients", "Studies", "Series", "Instances")] == [1, 1, 3, 4]
    drawn = Image.open(BytesIO(orthanc(f"/instances/{stored['image']['ID']}/frames/1/preview")))
    assert np.array_equal(drawn, objects_in(study / "dicom")["image"].pixel_array[1])


def test_uids_stay_until_a_reader_decides(study, tmp_path):
    shutil.copytree(study, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("dicom"))
    export_results(tmp_path / "r.csv", dicom=tmp_path / "dicom")
    first = objects_in(study / "dicom")["ED"].SOPInstanceUID
    assert objects_in(tmp_path / "dicom")["ED"].SOPInstanceUID == first
    table = open_table(tmp_path / "r.csv")
    table.decide(table.entries[0], "李娜", "corrected", [4], [])
    export_results(tmp_path / "r.csv", dicom=tmp_path / "dicom")
    objects = objects_in(tmp_path / "dicom")
    assert objects.keys() == {"ED", "image"}
    assert objects["ED"].SOPInstanceUID != first
    assert objects["ED"].ContentSequence[0].TextValue.endswith("corrected by 李娜")
    assert references(objects["ED"])[0][0].ReferencedFrameNumber == 5
    assert validator_errors(tmp_path / "dicom") == []


def test_a_series_of_one_file_a_frame_is_referred_to_by_file(tmp_path):
    still = {"SOPClassUID": uid.UltrasoundImageStorage, "FrameTime": None, "FrameIncrementPointer": None}
    paths = [
        write_loop(tmp_path / "series" / f"{35 - index}.dcm", screen, InstanceNumber=index + 1, **still)
        for index, screen in enumerate(screens())
    ]
    export_results(write_table(tmp_path / "r.csv", [tmp_path / "series"]), dicom=tmp_path / "dicom")
    wanted = [pydicom.dcmread(paths[frame]).SOPInstanceUID for frame in EVENTS if EVENTS[frame] == "ES"]
    for listed in references(objects_in(tmp_path / "dicom")["ES"]):
        assert [reference.ReferencedSOPInstanceUID for reference in listed] == wanted
    assert validator_errors(tmp_path / "dicom") == []


def test_clips_that_dicom_cannot_refer_to_or_show_cost_no_other(command, tmp_path):
    write_video(tmp_path / "video.mp4", screens(), 30)
    clips = [
        tmp_path / "video.mp4",
        write_loop(tmp_path / "orphan", StudyInstanceUID=None),
        write_loop(tmp_path / "frozen", screens()[[0] * 36]),
        write_loop(tmp_path / "bare", PatientName=None, PatientSex="U", StudyDate=None, InstanceNumber=None),
    ]
    status, printed = command("export", write_table(tmp_path / "r.csv", clips), "--dicom", tmp_path / "dicom")
    made = sorted((path.name.partition("-")[0], path.stem.rpartition("_")[2]) for path in tmp_path.glob("dicom/*"))
    assert made == [("bare", "ED"), ("bare", "ES"), ("bare", "image"), ("frozen", "ED"), ("frozen", "ES")]
    assert status == 1
    assert "orphan: it has no StudyInstanceUID" in printed
    assert "1 clip: not DICOM" in printed
    assert "Müller" not in printed
