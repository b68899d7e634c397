"""Label files that disagree with themselves are never merged in silence."""

import json
import shutil
from pathlib import Path

import pydicom
import pytest
from support.tables import ED, made_result, put, write_table

from echokeyframe import EchoKeyframeError, example_path
from echokeyframe.data.own import own_rows
from echokeyframe.tables import download_text, open_table, read_labels


@pytest.fixture(autouse=True)
def clips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        put(name, name)


def read(text, who=""):
    return read_labels(f"{put('labels.csv', text)}{who}")


def events(labels):
    return [(label.name, label.ed_frames, label.es_frames) for label in labels.clips]


@pytest.mark.parametrize(
    "text",
    [
        "path,ed,es\na,3,15\n./a,33,45\n",
        "path,ed,es\na,3 33,\na,,15 45\n",
        "path,ed,es\na,3 33,15\na,33,45\n",
        "path,ed,es\na,3 33,15 45\na,3 33,15 45\n",
        "path,ed,es,reader\na,3 33,15 45,Ann\na,3 33,15 45,Bob\n",
        "path,ed,es,kind\na,3 33,15 45,video\n",
        'path;ed;es;note\na;3 33;15 45;"a video, clip, ED, ES, and so on"\n',
        "source,path,ed,es\nhospital,a,3 33,15 45\n",
    ],
)
def test_rows_that_agree_are_one_clip(text):
    assert events(read(text)) == [("a", [3, 33], [15, 45])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,ed,es\na,3,15\na,4,15\n", "line 3: 'a' has ED at both 3 and 4, counting labels.csv, line 2"),
        ("path,ed,es\na,3,\na,4,\n", "name each in a `reader` column"),
        ("path,ed,es\na,3 40,20\na,11 49,28\n", "ED at both 3 and 11"),
        ("path,ed,es,complete\na,3 33,15,yes\na,3 33,15 45,yes\n", "has other frames"),
        ("path,ed,es,n_frames\na,3,15,50\na,33,45,60\n", "another n_frames"),
        ("path,ed,es,sop_instance_uid\na,3,15,1.2.3\na,33,45,1.2.4\n", "give each its own path"),
        ("path,ed,es,patient\na,3,15,p1\na,33,45,p2\n", "another patient"),
        ("path,ed,es,view\na,3,15,\na,,,none\n", "means no heart"),
        ("path,ed_frame,ed_frames,es_frames\na,23,21 51,33\n", "line 2: ed_frame is 23, which ed_frames does not list"),
        ("path,ed,es,ed\na,3,15,4\n", "two columns give its ed_frames"),
        ('path,ed,es,note\na,3,15,"open\nb,4,16,\n', "quote"),
        *((f"path,ed,es,split\na,3,15,{word}\n", "split must be") for word in ("trash", "delete", "temp")),
    ],
)
def test_rows_that_disagree_name_their_line(text, cause):
    with pytest.raises(EchoKeyframeError, match=cause):
        read(text)


def test_a_reader_column_keeps_readers_apart():
    text = "path,ed,es,Reader\na,3,15,Ann\na,4,15,Bob\nb,5,20,Ann\n"
    assert (events(read(text)), read(text).skipped) == ([("b", [5], [20])], {"its readers disagree": 1})
    assert events(read(text, "@bob")) == [("a", [4], [15])]


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"sop_instance_uid": "1.2.3.4"}, "two clips with one name"),
        ({"n_frames": 99}, "two clips with one name"),
        ({"ed": [22, 51, 81]}, "frames"),
    ],
)
def test_joined_downloads_of_one_name_are_not_merged(kind, other, cause):
    texts = [download_text(made_result("a", **facts), kind, True, True) for facts in ({}, other)]
    with pytest.raises(EchoKeyframeError, match=cause):
        read_labels(put(f"joined.{kind}", "".join(texts)))


@pytest.mark.parametrize("end", ["\r\n", ""])
def test_files_that_were_joined_end_to_end_load(end):
    download = download_text(made_result("b"), "csv", corrected=False, complete=False)
    assert events(read(f"\ufeffpath,ed,es\r\na,3,15{end}\ufeffES,ED,File\r\n20,5,b\r\n")) == [
        ("a", [3], [15]),
        ("b", [5], [20]),
    ]
    assert sorted(label.ed_frames for label in read(f"path,ed,es\r\na,3,15{end}{download}").clips) == [[3], ED]


@pytest.mark.parametrize("splits", [("test", "train"), ("train", "test")])
def test_a_clip_in_two_splits_is_held_out(splits):
    labels = read("path,ed,es,split\na,3,15,{}\na,3,15,{}\n".format(*splits))
    assert (labels.clips[0].split, "held-out one: a" in labels.notes[0]) == ("test", True)


def test_a_split_on_any_row_of_a_results_table_counts():
    lines = download_text(made_result("a"), "csv", False, False).splitlines()
    text = "\n".join(f"{line},{cell}" for line, cell in zip(lines, ("split", "train", "", "test"), strict=True))
    assert read(text).clips[0].split == "test"


@pytest.mark.parametrize("column", ["patient", "subject", "MRN", "patient_id", "Subject ID", "StudyInstanceUID"])
@pytest.mark.parametrize("names", [("P 1", "p\u00a01\u200b"), ("007", "7.0")])
def test_one_patient_is_one_however_it_is_written(column, names):
    first, second = read(f"path,ed,es,{column}\na,3,15,{names[0]}\nb,3,15,{names[1]}\n").clips
    assert first.patient == second.patient is not None


def test_a_column_that_is_not_used_is_named():
    assert read("path,ed,es,person\na,3,15,p1\n").notes == ["labels.csv: These columns were ignored: person."]


def test_json_rows_may_leave_out_what_they_do_not_know():
    rows = [{"path": "a", "ed_frames": [3]}, {"path": "b", "view": "none"}]
    assert events(read_labels(put("labels.json", json.dumps(rows, indent=2)))) == [("a", [3], []), ("b", [], [])]


def test_a_folder_uses_the_label_files_beside_its_clips_but_no_unchecked_table():
    put("study/clip.mp4")
    put("study/clip.csv", download_text(made_result("clip.mp4"), "csv", True, True))
    put("patients.csv", "id,age\n1,60\n")
    write_table("results.csv", [made_result("a"), made_result("b")])
    rows = own_rows(Path())
    assert [(Path(row["path"]).name, row["ed_frames"]) for row in rows.kept] == [("clip.mp4", ED)]
    assert "patients.csv, results.csv" in rows.notes[-1]

    table = open_table("results.csv")
    table.decide(table.entries[0], "Ann", "accepted")
    assert [Path(row["path"]).name for row in own_rows(Path()).kept] == ["a", "clip.mp4"]
    assert [Path(row["path"]).name for row in own_rows(Path("results.csv@Ann")).kept] == ["a"]


def test_labels_are_not_given_to_another_dicom_file_of_the_same_name():
    shutil.copy(example_path(), "a")
    own_uid = pydicom.dcmread("a").SOPInstanceUID
    kept = [len(own_rows(put("l.csv", f"path,ed,sop_instance_uid\na,3,{uid}\n")).kept) for uid in (own_uid, "1.2.3")]
    assert kept == [1, 0]
