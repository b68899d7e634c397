import json
import os
import sys
import zlib

import numpy as np
import pytest
from datasets import Dataset, DatasetDict, Video
from support import files
from support.common import python

from echokeyframe import EchoKeyframeError
from echokeyframe.data.cache import prepare_examples
from echokeyframe.data.labelling import read_row
from echokeyframe.data.sources import FileSource, SimulatedSource, load_sources, parse_source
from echokeyframe.io import read_clip
from echokeyframe.preprocessing import Preprocessing
from echokeyframe.preprocessing import prepare as prepare_clip


@pytest.fixture(scope="module")
def small(cine):
    return np.ascontiguousarray(cine.frames[:30, ::4, ::4])


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def load(kind, root):
    rows, skipped = load_sources([FileSource(kind=kind, path=str(root))], root / "cache")
    return list(rows), skipped


def labels(rows):
    return [(row["ed_frames"], row["es_frames"], row["view"], row["split"]) for row in rows]


def tracing(name, frame, width):
    return f"{name},0,0,0,20,{frame}\n" + "".join(f"{name},{-width},{y},{width},{y},{frame}\n" for y in range(20))


def test_echonet_dynamic(tmp_path):
    root = tmp_path / "download/EchoNet-Dynamic"
    put(root / "FileList.csv", "FileName,EF,Split\na,50,TRAIN\nb.avi,50,VAL\nuntraced,50,TEST\nlost,50,TEST\n")
    stacked = tracing("b.avi", 4, 6) * 3 + tracing("b.avi", 20, 9)
    others = "".join(tracing(name, frame, frame) for name in ("lost.avi", "unlisted.avi") for frame in (3, 9))
    put(
        root / "VolumeTracings.csv",
        "FileName,X1,Y1,X2,Y2,Frame\n" + tracing("a.avi", 18, 5) + tracing("a.avi", 2, 9) + stacked + others,
    )
    for name in ("a", "b", "untraced"):
        put(root / f"Videos/{name}.avi")
    rows, skipped = load("echonet-dynamic", tmp_path)
    assert labels(rows) == [([2], [18], "A4C", "train"), ([20], [4], "A4C", "validation")]
    assert skipped == {
        "it does not have two traced frames": 1,
        "its clip is missing": 1,
        "it is traced but not in FileList.csv": 1,
    }


def test_echonet_lvh(tmp_path):
    measurements = {
        "a": [("LVIDd", 10), ("IVSd", 11), ("LVIDs", 39)],
        "b": [("LVIDd", 5.0)],
        "several_beats": [("LVIDs", 55), ("LVIDd", 37), ("LVIDd", 38), ("LVIDs", 92)],
        "walls_only": [("IVSd", 5)],
        "outside": [("LVIDs", 900)],
        "far_apart": [("LVIDd", 1), ("LVIDs", 190)],
        "no_frame": [("LVIDd", "")],
    }
    lines = [
        f"0,{name},{calc},4.1,{frame},200,19.97,train" for name, rows in measurements.items() for calc, frame in rows
    ]
    put(tmp_path / "MeasurementsList.csv", "\n".join([",HashedFileName,Calc,CalcValue,Frame,Frames,FPS,split", *lines]))
    for name in ("Batch3/a", "b", "Batch1/several_beats"):
        put(tmp_path / f"{name}.avi")
    rows, skipped = load("echonet-lvh", tmp_path)
    assert [row[:2] for row in labels(rows)] == [([10], [39]), ([5], []), ([37], [55, 92])]
    assert (rows[0]["view"], rows[0]["split"], round(rows[0]["fps"])) == ("PLAX", "train", 50)
    assert len(skipped) == 4


def test_echonet_pediatric(tmp_path, small):
    def contour(name, frame, size):
        return "".join(f"{name},{x},{y},{frame}\n" for x, y in ((0, 0), (size, 0), (size, size), (0, size)))

    for view, fold in (("A4C", 9), ("PSAX", 3)):
        root = tmp_path / "pediatric/pediatric" / view
        put(root / "FileList.csv", f"FileName,EF,Split\np1-{view}.avi,60,{fold}\n{view}-x.avi,60,8\n")
        both = contour(f"p1-{view}.avi", 30, 4) + contour(f"p1-{view}.avi", 17, 8)
        put(
            root / "VolumeTracings.csv",
            f"FileName,X,Y,Frame\n{both}{view}-x.avi,,,No Systolic\n" + contour(f"{view}-x.avi", 6, 8),
        )
        put(root / f"Videos/{view}-x.avi")
        files.WRITERS["AVI MJPEG"](root / f"Videos/p1-{view}.avi", small)
    rows, skipped = load("echonet-pediatric", tmp_path)
    assert labels(rows) == [
        ([17], [30], "A4C", "test"),
        ([6], [], "A4C", "validation"),
        ([6], [], "PSAX", "validation"),
    ]
    assert skipped == {"its patient is also in a held-out split": 1}
    assert read_row(rows[0])[1].es.tolist() == [29]


def test_camus(tmp_path, small):
    for patient, view, ed, es in (("patient0001", "4CH", 1, 30), ("patient0002", "2CH", 30, 1)):
        config = put(
            tmp_path / f"database_nifti/{patient}/Info_{view}.cfg",
            f"ED: {ed}\nES: {es}\nNbFrame: 30\nFrameRate: 48.4\n",
        )
        files.nifti(config.with_name(f"{patient}_{view}_half_sequence.nii.gz"), small)
    put(tmp_path / "database_split/subgroup_training.txt", "patient0001\n")
    put(tmp_path / "database_split/subgroup_testing.txt", "patient0002\n")
    rows, _ = load("camus", tmp_path)
    assert labels(rows) == [([0], [29], "A4C", "train"), ([29], [0], "A2C", "test")]
    clip, _ = read_row(rows[0])
    assert (clip.frames == small).all()
    assert clip.fps == pytest.approx(48.4)


@pytest.mark.parametrize("compressed", [False, True])
def test_ted(compressed, tmp_path, small):
    folder = put(tmp_path / "database/patient001/patient001_4CH_info.cfg", "ED: 1\nES: 12\nNbFrame: 30\n").parent
    header = f"NDims = 3\nCompressedData = {compressed}\nElementSpacing = 0.3 0.15 1\nDimSize = 80 64 30\n"
    put(folder / "patient001_4CH_sequence.mhd", header + "ElementType = MET_UCHAR\nElementDataFile = sequence.raw\n")
    (folder / "sequence.raw").write_bytes(zlib.compress(small.tobytes()) if compressed else small.tobytes())
    rows, _ = load("ted", tmp_path)
    assert labels(rows) == [([0, 29], [11], "A4C", "train")]
    assert read_row(rows[0])[0].frames.shape == (30, 64, 160)


@pytest.mark.parametrize("kind", ["echonet-dynamic", "echonet-lvh", "echonet-pediatric", "camus", "ted"])
def test_a_wrong_folder_says_what_was_expected_and_found(kind, tmp_path):
    put(tmp_path / "holiday.jpg")
    with pytest.raises(EchoKeyframeError, match=r"expected .* and found holiday\.jpg"):
        load(kind, tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "path,ed_frames,es_frames,view,split\nsub/é.mp4,3 21,10,A4C,train\n"),
        (
            "labels.csv",
            "\ufeffPath;ED Frames;ES Frames;View;Split\r\n;;;;\r\nsub\\é.mp4;3,21;10,0;4ch;Training\r\n\r\n".replace(
                "10,0", "10.0"
            ),
        ),
        ("labels.csv", 'My labels\n\nFile\tED\tES\tview\tsplit\tnotes\n sub/é.mp4 \t"[3, 21]"\t10\ta4c\ttrain\tfine\n'),
        ("labels.csv", "source,ed_frame,es_frame,view,split\nsub/é.mp4,21,,A4C,train\nsub/é.mp4,3,10,A4C,train\n"),
        ("labels.csv", "path,ed,es,view,split,fps\nsub/e\u0301.mp4,3 21,10,A4C,train,2.997E+01\n"),
        (
            "labels.jsonl",
            json.dumps({"path": "sub/é.mp4", "ed_frames": [3, 21], "es_frames": 10, "view": "A4C", "split": "train"})
            + "\n\n",
        ),
    ],
)
def test_label_files_as_people_save_them(name, text, tmp_path):
    put(tmp_path / "sub/é.mp4")
    put(tmp_path / name, text)
    assert labels(load("folder", tmp_path)[0]) == [([3, 21], [10], "A4C", "train")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,start\na,1\n", "expected a header with the columns path"),
        ("path,start\na,1\n", "ed_frames and es_frames, and found .path,start"),
        ("path,ed,es\na,3-May,4\n", "line 2: '3-May' is not a list of frame numbers"),
        ("path;ed;es\na;1,234;4\n", "may be one number or two"),
        ("path,ed,es\na,3,21,10\n", "more cells than the header"),
        ("path,ed,es,split\na,3,10,holdout\n", "split must be"),
        ("path,ed,es\nmissing,3,10\n", "1 because its clip is missing"),
    ],
)
def test_an_unclear_label_file_names_the_cause(text, cause, tmp_path):
    put(tmp_path / "a")
    put(tmp_path / "labels.csv", text)
    with pytest.raises(EchoKeyframeError, match=cause):
        load("folder", tmp_path)


def test_splits_keep_a_patient_on_one_side(tmp_path):
    for index in range(60):
        put(tmp_path / f"study{index % 20}/clip{index}")
    rows, _ = load("folder", tmp_path)
    assert len({(row["patient"], row["split"]) for row in rows}) == 20
    assert sum(row["split"] == "validation" for row in rows) == 6


def test_a_saved_data_set_with_embedded_videos_mixes_with_others(tmp_path, small):
    clips = [files.video(tmp_path / f"{index}.mp4", small[index:]) for index in range(2)]
    parts = [Dataset.from_dict({"video": [str(clip)], "ed_frames": [[2]], "es_frames": [[9]]}) for clip in clips]
    DatasetDict(train=parts[0], test=parts[1]).cast_column("video", Video(decode=False)).save_to_disk(
        tmp_path / "saved"
    )
    for clip in clips:
        clip.unlink()
    rows, _ = load_sources(
        [parse_source(f"dataset={tmp_path / 'saved'}"), SimulatedSource(clips=1, validation_clips=1)],
        tmp_path / "cache",
    )
    assert list(rows["split"]) == ["train", "test", "train", "validation"]
    assert [len(read_row(row)[0].frames) for row in rows][:2] == [30, 29]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_file_name_that_is_not_utf_8(tmp_path, small):
    np.save(tmp_path / os.fsdecode(b"caf\xe9 100%.npy"), small)
    rows, _ = load_sources([parse_source(str(tmp_path))], tmp_path)
    examples, skipped, _ = prepare_examples(rows, Preprocessing(), tmp_path / "cache")
    assert (len(examples), skipped) == (1, {})


class TestCache:
    @pytest.fixture
    def prepare(self, tmp_path, small):
        files.video(tmp_path / "a.mp4", small)
        put(tmp_path / "broken.mp4", "not a video")
        put(tmp_path / "labels.csv", "path,ed,es\na.mp4,10,17\nbroken.mp4,1,5\n")

        def run():
            rows, _ = load_sources([parse_source(str(tmp_path / "labels.csv"))], tmp_path)
            return prepare_examples(rows, Preprocessing(), tmp_path / "cache")

        return run

    def test_it_holds_what_the_pipeline_would_prepare(self, prepare, tmp_path):
        (example,), skipped, _ = prepare()
        direct = prepare_clip(read_clip(tmp_path / "a.mp4"), Preprocessing())
        assert skipped.total() == 1
        assert (example.prepared.frames == direct.frames).all()
        assert example.prepared.crop == direct.crop

    def test_it_is_used_again_until_a_clip_or_the_code_changes(self, prepare, tmp_path, small, monkeypatch):
        def count():
            return len(list(tmp_path.glob("cache/*")))

        first = prepare().checksum
        assert (prepare().checksum, count()) == (first, 1)
        monkeypatch.setattr("echokeyframe.data.cache._code_digest", lambda: "a later release")
        assert (prepare().checksum, count()) == (first, 2)
        files.video(tmp_path / "a.mp4", small[::-1])
        assert prepare().checksum != first

    @pytest.mark.parametrize(
        "damage", [lambda data: data[:5000], lambda data: data[:9000] + bytes(4096) + data[13096:]]
    )
    def test_a_damaged_file_is_named_and_made_again(self, damage, prepare, tmp_path, caplog):
        prepare()
        (file,) = tmp_path.glob("cache/*")
        sound = file.read_bytes()
        file.write_bytes(damage(sound))
        prepare()
        assert f"{file} is damaged" in caplog.text
        assert file.read_bytes() == sound


def test_several_threads_prepare_what_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr("echokeyframe.data.cache._ROWS_IN_A_FILE", 2)
    rows, _ = load_sources([SimulatedSource(clips=5, validation_clips=0, size=64, frames=(8, 10))], tmp_path)
    one, two = (prepare_examples(rows, Preprocessing(32), tmp_path / str(count), count) for count in (1, 2))
    assert one.checksum == two.checksum


def test_forked_workers_can_decode_after_their_parent_has(tmp_path, small):
    path = files.WRITERS["AVI uncompressed"](tmp_path / "a.avi", small)
    code = f"""
import multiprocessing
from echokeyframe.io import read_clip
read_clip({str(path)!r}, threads=2)
print(len(multiprocessing.get_context("fork").Pool(1).apply_async(read_clip, [{str(path)!r}]).get(60).frames))
"""
    assert python("-c", code) == "30\n"
