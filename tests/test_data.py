import json
import zlib

import numpy as np
import pytest
from datasets import Dataset, DatasetDict, Video
from support import files
from support.common import python

from echokeyframe import EchoKeyframeError
from echokeyframe.data.labelling import load_example, prepare_examples, read_row
from echokeyframe.data.sampling import Sampling, mirrored_window, sample_window
from echokeyframe.data.sources import FileSource, SimulatedSource, load_sources, parse_source
from echokeyframe.data.targets import frame_targets
from echokeyframe.preprocessing import Preprocessing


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
    entries = [
        ("a", "LVIDd", 10),
        ("a", "IVSd", 11),
        ("a", "LVIDs", 27),
        ("b", "LVIDd", 5.0),
        ("c", "IVSd", 5),
        ("d", "LVIDs", 900),
        ("e", "LVIDd", 1),
        ("e", "LVIDs", 190),
    ]
    lines = [f"{index},{name},{calc},4.1,{frame},200,50,train" for index, (name, calc, frame) in enumerate(entries)]
    put(tmp_path / "MeasurementsList.csv", "\n".join([",HashedFileName,Calc,CalcValue,Frame,Frames,FPS,split", *lines]))
    put(tmp_path / "Batch3/a.avi")
    put(tmp_path / "b.avi")
    rows, skipped = load("echonet-lvh", tmp_path)
    assert labels(rows) == [([10], [27], "PLAX", "train"), ([5], [], "PLAX", "train")]
    assert len(skipped) == 3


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
        ("path,start\na,1\n", "expected columns ed_frames and es_frames"),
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


def test_one_labelled_beat_is_masked_and_stays_in_the_window(tmp_path, cine):
    files.video(tmp_path / "a.mp4", cine.frames)
    put(tmp_path / "broken.mp4", "not a video")
    put(tmp_path / "labels.csv", "path,ed,es\na.mp4,30,37\nbroken.mp4,1,5\n")
    rows, _ = load_sources([parse_source(str(tmp_path))], tmp_path)
    examples, skipped = prepare_examples(rows, Preprocessing(), tmp_path / "cache")
    assert (len(examples), skipped.total()) == (1, 1)
    for seed in range(20):
        _, targets = sample_window(np.random.default_rng(seed), load_example(examples[0]), Sampling(), 16)
        assert 1 <= targets["mask"].sum() <= 10


def test_targets_of_a_worked_case():
    targets = frame_targets(np.array([4.0, 60]), np.array([8.0, 64]), np.arange(70), complete=False)
    assert targets["phase"][4:9].tolist() == [1, 0.75, 0.5, 0.25, 0]
    assert targets["systole"][3:10].tolist() == [0, 0.5, 1, 1, 1, 0.5, 0]
    assert np.flatnonzero(targets["mask"]).tolist() == [*range(3, 10), *range(59, 66)]


@pytest.mark.parametrize(
    ("ed", "es", "expected"), [(10, 13, [11, 12, 13, 12, 11, 10, 11, 12]), (13, 10, [12, 11, 10, 11, 12, 13, 12, 11])]
)
def test_mirrored_sampling_turns_at_the_labels(ed, es, expected):
    picks, eds, ess = mirrored_window(ed, es, length=8, start=1)
    assert picks.tolist() == expected
    assert ([turn for turn in eds if 0 <= turn < 8], [turn for turn in ess if 0 <= turn < 8]) == ([5], [2])


def test_forked_workers_can_decode_after_their_parent_has(tmp_path, small):
    path = files.WRITERS["AVI uncompressed"](tmp_path / "a.avi", small)
    code = f"""
import multiprocessing
from echokeyframe.io import read_clip
read_clip({str(path)!r}, threads=2)
print(len(multiprocessing.get_context("fork").Pool(1).apply_async(read_clip, [{str(path)!r}]).get(60).frames))
"""
    assert python("-c", code) == "30\n"
