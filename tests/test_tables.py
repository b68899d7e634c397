"""Results files: what is written is read back, and nothing that a person does to one loses or doubles a row."""

import json
import os
import random
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.common import ROOT
from support.tables import (
    ED,
    ES,
    edit_csv,
    frames,
    made_result,
    put,
    read_csv,
    save_as_german_excel,
    write_csv,
    write_table,
)

from echokeyframe import EchoKeyframeError
from echokeyframe.clip import Box
from echokeyframe.notices import Notice
from echokeyframe.result import Result, failed_result
from echokeyframe.tables import (
    COLUMNS,
    content_id_of,
    corrected_result,
    download_text,
    identify,
    open_table,
    read_labels,
)

both_formats = pytest.mark.parametrize("name", ["results.csv", "results.jsonl"])
FORMAT_1 = ROOT / "tests/stored_tables"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def varied_results(folder="."):
    notices = (Notice("cuts", "It has cuts. Each was analysed alone."), Notice("low_score", 'A "weak" one.', True))
    rich = {"spacings": ((Box(0, 0, 64, 64), (0.31, 0.3)),), "r_wave_frames": (20, 50), "colour_doppler": True}
    return [
        made_result(f"{folder}/a/IM0001", notices=notices, sop_instance_uid="1.2.840.10.5", **rich),
        made_result(f"{folder}/b/IM0001", [0, 30, 70, 99], [12, 42, 82], gaps=[70]),
        made_result(f'{folder}/é, "x"\n.mp4', [5], [], times_s=None, timing="unknown"),
        made_result(f"{folder}/frozen.dcm", [], []),
        failed_result(f"{folder}/notes.txt", f"{folder}/notes.txt: it is not a clip.", "skipped"),
        made_result(f"{folder}/last.dcm"),
    ]


@both_formats
def test_a_table_gives_back_each_whole_result(name):
    awkward = [made_result(source) for source in ("=1+1.mp4", "0012", " spaced ", "'quoted", "NA", "12")]
    results, tags = varied_results() + awkward, {"StudyInstanceUID": "1.2.840.3", "PatientID": "007", "Modality": "=US"}
    write_table(name, results, tags)
    entries = open_table(name).entries
    assert [entry.result for entry in entries] == results
    assert [entry.path for entry in entries] == [Path(result["source"]).absolute() for result in results]
    assert {(entry.file_state(), entry.edited, entry.conflict) for entry in entries} == {("same", False, None)}
    assert all(entry.tags == tags for entry in entries)
    assert write_table(name, results, tags) == []


def test_every_key_of_a_result_has_a_column():
    assert set(Result.__annotations__) - set(COLUMNS) == {"events", "beats", "curves"}


def test_csv_cells_can_be_joined_on_and_never_run():
    tags = {"StudyInstanceUID": "1.2.840.3", "StudyDate": "20200131", "PatientID": "007", "Modality": "=US"}
    (result,) = write_table("r.csv", [made_result("12")], tags)
    rows = read_csv("r.csv")
    assert [rows[0][column] for column in ("source", *tags)] == ["'12", "1.2.840.3", "20200131", "'007", "'=US"]
    (best,) = [row for row in rows if row["beat"] == row["best_beat"]]
    assert int(best["ed_frame"]) == result["beats"][result["best_beat"]]["ed_frame"]


@both_formats
def test_a_file_name_that_is_not_utf8_keeps_its_clip(name):
    results = [made_result(os.fsdecode(b"caf\xe9.dcm"), [], [])]
    Path(results[0]["source"]).write_bytes(b"pixels")
    write_table(name, results)
    assert write_table(name, results) == []
    assert open_table(name).entries[0].file_state() == "same"


def test_a_sorted_table_keeps_every_row():
    results = varied_results()
    write_table("r.csv", results)
    write_csv("r.csv", sorted(read_csv("r.csv"), key=lambda row: row["ed_frame"], reverse=True))
    before = Path("r.csv").read_bytes()
    assert (write_table("r.csv", results), Path("r.csv").read_bytes()) == ([], before)
    assert {entry.result["source"]: entry.result for entry in open_table("r.csv").entries} == {
        result["source"]: result for result in results
    }


@pytest.mark.parametrize(
    ("edit", "ed", "es"),
    [
        (lambda rows: rows[0].update(ed_frame="23"), [23, 51, 81], ES),
        (lambda rows: rows[1].update(ed_frame="49", es_frame="64.0"), [21, 49, 81], [4, 33, 64, 93]),
        (lambda rows: rows[0].update(ed_frames="23 51 81"), [23, 51, 81], ES),
        (lambda rows: (rows[0].update(ed_frames="21 50 81"), rows[1].update(ed_frame="50")), [21, 50, 81], ES),
        (lambda rows: rows.pop(), [21, 51], [4, 33, 63]),
        (lambda rows: rows.pop(0), [51, 81], [63, 93]),
    ],
)
def test_an_edit_is_kept_and_followed(edit, ed, es):
    results = write_table("r.csv", [made_result("a.dcm")])
    edit(rows := read_csv("r.csv"))
    write_csv("r.csv", rows)
    before = Path("r.csv").read_bytes()
    assert (write_table("r.csv", results), Path("r.csv").read_bytes()) == ([], before)
    (entry,) = open_table("r.csv").entries
    assert (frames(entry.result), entry.edited, entry.conflict) == ((ed, es), True, None)
    assert [event["time_s"] for event in entry.result["events"]] == pytest.approx(np.sort(ed + es) / 30, abs=1e-3)
    (label,) = read_labels("r.csv").clips
    assert (label.ed_frames, label.es_frames) == (ed, es)


def test_an_edit_to_a_line_of_json_is_followed():
    write_table("r.jsonl", [made_result("a.dcm")])
    put("r.jsonl", Path("r.jsonl").read_text().replace('"ed_frames": [21,', '"ed_frames": [23,'))
    assert open_table("r.jsonl").entries[0].result["beats"][0]["ed_frame"] == 23
    put("r.jsonl", Path("r.jsonl").read_text().replace('"ES"', '"es"', 1))
    assert "line 1: an event's type" in open_table("r.jsonl").entries[0].conflict


@pytest.mark.parametrize(
    ("row", "cells", "cause"),
    [
        (0, {"ed_frame": "23", "ed_frames": "22 51 81"}, "line 2: ed_frames and es_frames disagree"),
        (1, {"ed_frame": "3-May"}, "line 3: ed_frame must be a number"),
        (2, {"es_frame": "100"}, "may count from 1"),
        (0, {"next_ed_frame": "53"}, "line 2: the beat at frame 21"),
        (0, {"status": "no_heartbeat"}, "line 3: this clip has another status on line 2"),
        (1, {"status": "exclude"}, "line 3: the status must be"),
        (1, {"ed_frame": "1,000"}, "must be a whole number"),
        (1, {"es_frame": ""}, "ED at both 51 and 81"),
    ],
)
def test_an_unclear_edit_is_a_conflict_that_costs_only_its_clip(row, cells, cause):
    write_table("r.csv", [made_result("a.dcm"), made_result("b.dcm")])
    edit_csv("r.csv", row, **cells)
    table = open_table("r.csv")
    assert [table.checked(entry).state for entry in table.entries] == ["disputed", "unchecked"]
    with pytest.raises(EchoKeyframeError, match=cause):
        read_labels("r.csv")
    table.decide(table.entries[0], "ann", "corrected", [22], [33])
    assert [label.ed_frames for label in read_labels("r.csv").clips] == [[22]]


@both_formats
def test_two_clips_with_one_name_stay_two(name, tmp_path, monkeypatch):
    for site, ed in (("siteA", [21]), ("siteB", [25])):
        monkeypatch.chdir(put(tmp_path / site / "loops/IM0001", site).parents[1])
        assert write_table(f"../{name}", [made_result("loops/IM0001", ed, [33])])
    entries = open_table(tmp_path / name).entries
    assert [(entry.name, entry.result["ed_frames"]) for entry in entries] == [
        ("siteA/loops/IM0001", [21]),
        ("siteB/loops/IM0001", [25]),
    ]


@both_formats
@pytest.mark.parametrize("move", [shutil.move, lambda old, new: shutil.copytree(old, new, copy_function=shutil.copy)])
def test_a_folder_moves_with_its_table(name, move, tmp_path):
    Path("old/out").mkdir(parents=True)
    write_table(f"old/out/{name}", varied_results(tmp_path / "old/clips"))
    move("old", "new")
    assert write_table(f"new/out/{name}", varied_results("new/clips")) == []
    assert all(entry.path.is_relative_to(tmp_path / "new") for entry in open_table(f"new/out/{name}").entries)


def test_a_table_that_is_moved_alone_still_finds_its_clips():
    results = write_table("r.csv", varied_results("clips"))
    shutil.move("r.csv", put("elsewhere/deep/r.csv"))
    assert write_table("elsewhere/deep/r.csv", results) == []


@both_formats
def test_a_replaced_file_is_analysed_again_and_its_latest_result_is_read(name):
    write_table(name, [made_result("a.dcm")])
    old = os.stat("a.dcm")
    put("a.dcm", "x" * old.st_size)
    os.utime("a.dcm", ns=(old.st_atime_ns, old.st_mtime_ns + 1))
    assert open_table(name).entries[0].file_state() == "changed"
    assert read_labels(name).skipped == {"its file has changed since it was analysed": 1}
    before = Path(name).read_bytes()
    (new,) = write_table(name, [made_result("a.dcm", [10, 40], [25])])
    assert Path(name).read_bytes().startswith(before)
    header, *lines = Path(name).read_bytes().splitlines(keepends=True)
    Path(name).write_bytes(b"".join([header, *lines[::-1]] if name.endswith("csv") else [*lines, header]))
    assert [entry.result for entry in open_table(name).entries] == [new]


def test_a_renamed_clip_is_one_clip_and_keeps_its_decision():
    write_table("r.csv", [made_result("a.dcm")])
    table = open_table("r.csv")
    table.decide(table.entries[0], "ann", "accepted")
    Path("a.dcm").rename("b.dcm")
    write_table("r.csv", [made_result("b.dcm")])
    table = open_table("r.csv")
    assert [(entry.name, table.checked(entry).state) for entry in table.entries] == [("b.dcm", "accepted")]


def test_what_changes_a_clips_identity():
    pixels = bytearray(np.random.default_rng(0).bytes(3_000_000))
    Path("large").write_bytes(pixels)
    assert identify("large").content_id == content_id_of(pixels)
    pixels[1_400_000:1_450_000] = bytes(50_000)
    assert identify("large").content_id != content_id_of(pixels)

    for index in range(5):
        put(f"frames/{index}.png", str(index))
    before = identify("frames").content_id
    put("frames/labels.csv", "path,ed,es")
    assert identify("frames").content_id == before
    put("frames/3.png", "x")
    assert identify("frames").content_id != before

    put("clip.mhd", "ElementDataFile = clip.raw")
    assert len({(put("clip.raw", data), identify("clip.mhd").content_id) for data in "ab"}) == 2


@both_formats
def test_an_error_is_tried_again_but_written_once(name):
    failed = failed_result("a.dcm", "a.dcm: the file is empty.")
    write_table(name, [failed])
    before = Path(name).read_bytes()
    assert (write_table(name, [failed]), Path(name).read_bytes()) == ([failed], before)
    write_table(name, [made_result("a.dcm")])
    assert [entry.result["status"] for entry in open_table(name).entries] == ["ok"]


@both_formats
def test_a_file_cut_in_mid_row_is_completed(name):
    results = varied_results()
    write_table(name, results)
    whole = Path(name).read_bytes()
    line_starts = [0, *(index + 1 for index, byte in enumerate(whole) if byte == ord("\n"))]
    cuts = {start + offset for start in line_starts[:-1] for offset in (1, 3, 12, 40)} | {len(whole) - 1}
    for cut in sorted(cuts | {whole.find(b"\n.mp4") + 1, whole.find("é".encode()) + 1}):
        Path(name).write_bytes(whole[:cut])
        write_table(name, results)
        assert Path(name).read_bytes() == whole, whole[:cut][-60:]


@pytest.mark.parametrize("note", ["checked by Ann", "a.dcm,looks wrong", 'the 12" probe'])
def test_a_last_line_that_a_person_typed_is_kept(note):
    write_table("r.csv", [made_result("a.dcm")])
    Path("r.csv").write_bytes(before := Path("r.csv").read_bytes() + note.encode())
    for _ in range(2):
        write_table("r.csv", [made_result("a.dcm"), made_result("b.dcm")])
    assert Path("r.csv").read_bytes().startswith(before + b"\r\n")
    assert [len(entry.result["beats"]) for entry in open_table("r.csv").entries] == [3, 3]


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("r.csv", lambda data: data.replace(b"content_id", b"other"), "lacks the columns content_id"),
        ("r.csv", lambda data: data.decode("utf-8-sig").encode("cp1252"), "CSV UTF-8"),
        ("r.csv", lambda data: data.replace(b"./frozen", b'"./frozen'), "quote"),
        ("r.csv", lambda data: data.replace(b"./last", b'"./last', 1), "quote"),
        ("r.csv", lambda _: b"path,ed,es\na,1,2\n", "not a results file"),
        ("r.jsonl", lambda data: data.replace(b'"status"', b"status", 1), "line 1: it is not JSON"),
        ("r.jsonl", lambda data: data[:-1].replace(b'last.dcm",', b'last.dcm"', 1), "line 6: it is not JSON"),
        ("r.jsonl", lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'), "a later release"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_untouched(name, spoil, cause):
    write_table(name, varied_results())
    Path(name).write_bytes(spoilt := spoil(Path(name).read_bytes()))
    with pytest.raises(EchoKeyframeError, match=cause):
        write_table(name, [*varied_results(), made_result("new.dcm")])
    assert Path(name).read_bytes() == spoilt


def test_a_table_that_excel_saved_again_is_read_and_added_to():
    results = varied_results()
    write_table("r.csv", results[:3])
    save_as_german_excel("r.csv")
    before = Path("r.csv").read_bytes()
    assert write_table("r.csv", results) == results[3:]
    assert Path("r.csv").read_bytes().startswith(before)
    entries = open_table("r.csv").entries
    assert [entry.result for entry in entries] == results
    assert (entries[0].tags, entries[-1].tags) == ({"Notiz": "geprüft"}, {"Notiz": None})


@both_formats
def test_tables_that_were_joined_end_to_end_load(name):
    results = varied_results()
    write_table(f"a{name}", results[:4])
    write_table(f"b{name}", results[2:])
    Path(name).write_bytes(Path(f"a{name}").read_bytes() + Path(f"b{name}").read_bytes())
    assert [(entry.result, entry.conflict) for entry in open_table(name).entries] == [(each, None) for each in results]
    assert write_table(name, results) == []


STEP = st.sampled_from(["run", "sort", "edit", "delete", "cut", "replace"])


@both_formats
@settings(max_examples=20)
@given(steps=st.lists(st.tuples(STEP, st.integers(0, 9999)), min_size=4, max_size=10))
def test_sorting_editing_cutting_and_resuming_never_lose_or_double_a_finished_row(name, steps):
    def rows():
        lines = table.read_bytes().splitlines(keepends=True)
        return (lines[:1], lines[1:]) if name.endswith("csv") else ([], lines)

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, name)
        beats = [[10 + 20 * beat for beat in range(count)] for count in (3, 0, 1, 4, 2, 3, 2, 4, 1, 3, 2, 2)]
        results = [made_result(f"{folder}/{n}.dcm", ed, [frame + 8 for frame in ed]) for n, ed in enumerate(beats)]
        count = 2
        write_table(table, results[:count])
        for number, (step, seed) in enumerate(steps):
            (header, kept), draw = rows(), random.Random(seed)
            if step == "sort":
                draw.shuffle(kept)
            elif step == "edit":
                index = draw.randrange(len(kept))
                kept[index] = kept[index].replace(b",18,", b",19,").replace(b'"es_frames": [18', b'"es_frames": [19')
            elif step == "delete":
                kept.pop(draw.randrange(len(kept)))
            elif step == "replace":
                put(draw.choice(results[:count])["source"], f"new pixels {number}")
            table.write_bytes(b"".join(header + kept))

            count += step in ("run", "cut")
            write_table(table, results[:count])
            if step == "cut":  # A crash in the middle of a row of the clip that was just added.
                whole, added = table.read_bytes(), rows()[1][len(kept) :]
                torn = draw.randrange(len(added))
                cut = len(b"".join(header + kept + added[:torn])) + draw.randrange(len(folder) + 14, len(added[torn]))
                table.write_bytes(whole[:cut])
                write_table(table, results[:count])
                assert table.read_bytes() == whole

            assert rows()[1][: len(kept)] == kept
            stored = read_csv(table) if header else map(json.loads, rows()[1])
            assert max(Counter((row["path"], row["revision"], row.get("beat")) for row in stored).values()) == 1
            entries = open_table(table).entries
            assert sorted(entry.result["source"] for entry in entries) == sorted(r["source"] for r in results[:count])
            assert {(entry.file_state(), entry.conflict) for entry in entries} == {("same", None)}


def test_a_correction_changes_only_what_follows_from_it():
    result = made_result("a", [0, 30, 70, 99], [12, 42, 82], gaps=[70], notices=(Notice("cuts", "It has cuts."),))
    moved = corrected_result(result, [0, 30, 68, 99], [12, 42, 82])
    assert [beat["next_ed_frame"] for beat in moved["beats"]] == [30, None, 99]
    assert [event["score"] for event in moved["events"]] == [0.9, 0.9, 0.9, 0.9, 1, 0.9, 0.9]
    assert (moved["warnings"], moved["heart_rate_bpm"]) == (["It has cuts."], pytest.approx(59, abs=0.1))
    assert corrected_result(result, [], [])["status"] == "no_heartbeat"
    assert corrected_result(result, [5, 9], [], np.arange(100) ** 2)["events"][1]["time_s"] == 81


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_download_labels_only_the_clip_that_it_was_made_from(kind):
    text = download_text(made_result("IM0001"), kind, corrected=True, complete=True, content_id=content_id_of(b"mine"))
    put(f"IM0001.{kind}", text)
    put("IM0001", "mine")
    (label,) = read_labels(f"IM0001.{kind}").clips
    assert (label.ed_frames, label.es_frames, label.complete) == (ED, ES, True)
    put("IM0001", "another patient's")
    assert read_labels(f"IM0001.{kind}").clips == []


@pytest.fixture
def format_1():
    """The files in `stored_tables`, which release 0.1.0 wrote, beside stand-ins for their clips."""
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    written = [json.loads(line) for line in Path("results.jsonl").read_text().splitlines()]
    for source in [*(row["source"] for row in written), "IM0001"]:
        put(source, source)
    return written


def assert_holds(result, written, keeps_lone_scores):
    in_beats = {beat[key] for beat in written["beats"] for key in ("ed_frame", "es_frame")}
    for event, old in zip(result["events"], written["events"], strict=True):
        lost = () if keeps_lone_scores or old["frame"] in in_beats else ("score",)
        assert {key: event[key] for key in old if key not in lost} == {k: v for k, v in old.items() if k not in lost}
    for key in written.keys() & result.keys() - {"events", "warnings", "crop"}:
        assert result[key] == written[key], key
    assert " ".join(result["warnings"]) == " ".join(written["warnings"])
    assert result.keys() == failed_result(None, "").keys()


@both_formats
def test_results_of_release_0_1_0_open_whole_and_are_never_added_to(name, format_1, command):
    table = open_table(name)
    for entry, written in zip(table.entries, format_1, strict=True):
        assert (entry.conflict, entry.file_state(), entry.tags) == (None, "same", {})
        assert_holds(entry.result, written, keeps_lone_scores=name.endswith("jsonl"))
    with_cuts = table.entries[1]
    assert [event["frame"] for event in with_cuts.result["events"] if event["after_gap"]] == [61]
    assert with_cuts.result["best_beat"] is not None
    table.decide(with_cuts, "ann", "accepted")
    assert [label.name for label in read_labels(name).clips] == ["clips/cut.npy"]

    status, printed = command("detect", "clips", "--output", name)
    assert (status, Path(name).read_bytes()) == (2, (FORMAT_1 / name).read_bytes())
    assert "release 0.1.0" in printed


@pytest.mark.parametrize("name", ["download.csv", "download.json"])
def test_downloads_of_release_0_1_0_open_whole(name, format_1):
    assert_holds(open_table(name).entries[0].result, json.loads(Path("download.json").read_text()), True)
    (label,) = read_labels(name).clips
    assert (label.ed_frames, label.es_frames, label.complete, label.view) == ([5, 25, 41], [14, 32, 49], True, "A4C")


def test_a_table_of_release_0_1_0_finds_its_clips_from_an_output_folder_and_names_an_edit(format_1):
    shutil.move("results.csv", put("out/results.csv"))
    assert len(read_labels("out/results.csv").clips) == 5
    edit_csv("out/results.csv", 1, ed_frame="25")
    with pytest.raises(EchoKeyframeError, match="line 3: ed_frame is 25, which ed_frames does not list"):
        read_labels("out/results.csv")
