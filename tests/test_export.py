"""`echokeyframe export`: frames and beats. test_export_dicom.py has the DICOM objects."""

import json
import os
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from filelock import FileLock
from PIL import Image
from support.studies import BANNER_ROWS, CROP, EVENTS, SPACING_MM, manifest, screens, write_loop, write_table

from echokeyframe.export import export_results
from echokeyframe.io import find_clips
from echokeyframe.tables import open_table


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "lab" / "results.csv", [write_loop(tmp_path / "lab" / "one" / "IM0001")])


@pytest.fixture
def two_clips(tmp_path):
    clips = [write_loop(tmp_path / "lab" / study / "IM0001") for study in ("one", "two")]
    return write_table(tmp_path / "lab" / "results.csv", clips)


def decide(table, reader, verdict, ed=(), es=()):
    results = open_table(table)
    results.decide(results.entries[0], reader, verdict, ed, es)


def listed(folder):
    """The manifest's frames, once it is seen to list just the files that are there."""
    rows = manifest(folder)
    assert sorted(os.listdir(folder)) == sorted(["manifest.csv", *(row["file"] for row in rows)])
    return [int(row.get("frame") or row["first_frame"]) for row in rows]


def assert_is_source(picture, frame, row):
    left, top = int(row["left"]), int(row["top"])
    source = screens()[frame, top : top + picture.shape[0], left : left + picture.shape[1]]
    is_exact = (picture == source).all(-1)
    assert picture.shape[:2] == (CROP.height, CROP.width)
    assert (is_exact | ~picture.any(-1)).all()
    assert is_exact[90:220, 80:170].all(), "the heart is whole"
    assert picture[:BANNER_ROWS].max() == 0 < source[:BANNER_ROWS].max()


def test_frames_are_the_source_pixels_with_their_place_and_spacing(command, table, tmp_path):
    status, printed = command("export", table, "--frames", tmp_path / "frames")
    assert (status, printed.split(".")[0]) == (0, "6 frames from 1 clip")
    rows = manifest(tmp_path / "frames")
    assert {int(row["frame"]): row["type"] for row in rows} == EVENTS
    assert [row["beat"] for row in rows] == list("112233")
    for row in rows:
        assert_is_source(np.asarray(Image.open(tmp_path / "frames" / row["file"])), int(row["frame"]), row)
        assert (float(row["pixel_spacing_x_mm"]), float(row["pixel_spacing_y_mm"])) == pytest.approx(SPACING_MM)
        assert (tmp_path / "frames" / row["path"]).samefile(row["source"])
    assert not any(b"4471902" in path.read_bytes() for path in (tmp_path / "frames").iterdir())


def test_beats_are_lossless_and_run_to_the_next_ed(table, tmp_path):
    folder = tmp_path / "2027-01-04T12:30"
    export_results(table, beats=folder)
    rows = manifest(folder)
    spans = [(int(row["first_frame"]), int(row["last_frame"]), row["whole_cycle"]) for row in rows]
    assert spans == [(2, 15, "True"), (15, 28, "True"), (28, 33, "False")]
    for row, (first, last, _) in zip(rows, spans, strict=True):
        with av.open(folder / row["file"]) as video:
            pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
            assert video.streams.video[0].average_rate == pytest.approx(float(row["fps"]), rel=0.01)
        for frame, picture in zip(range(first, last + 1), pictures, strict=True):
            assert_is_source(picture, frame, row)


def test_best_keeps_one_beat_and_removes_the_others(table, tmp_path):
    folders = {"frames": tmp_path / "frames", "beats": tmp_path / "beats"}
    export_results(table, **folders)
    summary = export_results(table, **folders, best=True)
    result = open_table(table).entries[0].result
    beat = result["beats"][result["best_beat"]]
    assert listed(tmp_path / "frames") == [beat["ed_frame"], beat["es_frame"]]
    assert listed(tmp_path / "beats") == [beat["ed_frame"]]
    assert (summary.written, summary.removed) == (0, 6)


def test_a_second_run_writes_nothing_even_after_a_move(table, tmp_path, monkeypatch):
    export_results(table, frames=table.parent / "frames")
    before = manifest(table.parent / "frames")
    shutil.copytree(table.parent, tmp_path / "moved")
    shutil.rmtree(table.parent)
    monkeypatch.chdir(tmp_path / "moved" / "one")
    summary = export_results("../results.csv", frames="../frames")
    assert (summary.written, summary.removed, summary.problems) == (0, 0, [])
    assert manifest(tmp_path / "moved" / "frames") == before


def test_decisions_are_applied_and_leave_no_stale_frames(command, table, tmp_path):
    folder = tmp_path / "frames"
    export_results(table, frames=folder)
    decide(table, "Ana", "corrected", [3, 15], [9])
    summary = export_results(table, frames=folder)
    assert listed(folder) == [3, 9, 15]
    assert (summary.written, summary.removed) == (1, 4)
    assert {(row["review"], row["readers"]) for row in manifest(folder)} == {("corrected", "Ana")}

    decide(table, "Ben", "no_heart")
    status, printed = command("export", table, "--frames", folder)
    assert (status, listed(folder)) == (1, [])
    assert "Ana and Ben differ" in printed
    assert (command("export", table, "--frames", folder, "--reader", "Ana")[0], listed(folder)) == (0, [3, 9, 15])
    assert command("export", table, "--frames", folder, "--reader", "Anna")[0] == 2
    assert (command("export", table, "--frames", folder, "--reader", "Ben")[0], listed(folder)) == (0, [])


def test_reviewed_leaves_out_what_nobody_has_seen(two_clips, tmp_path):
    decide(two_clips, "Ana", "accepted")
    summary = export_results(two_clips, frames=tmp_path / "frames", reviewed=True)
    assert summary.passed_over == {"not reviewed": 1}
    assert {row["path"] for row in manifest(tmp_path / "frames")} == {"../lab/one/IM0001"}


def test_a_chosen_reader_does_not_undo_what_another_alone_has_seen(two_clips, tmp_path):
    decide(two_clips, "Ana", "corrected", [3], [9])
    table = open_table(two_clips)
    table.decide(table.entries[1], "Ben", "corrected", [4], [8])
    export_results(two_clips, frames=tmp_path / "frames", reader="ana")
    assert listed(tmp_path / "frames") == [3, 9, 4, 8]
    export_results(two_clips, frames=tmp_path / "frames", reader="ana", reviewed=True)
    assert listed(tmp_path / "frames") == [3, 9]


def test_a_changed_source_loses_its_frames_and_a_missing_one_keeps_them(two_clips, tmp_path):
    export_results(two_clips, frames=tmp_path / "frames")
    assert len(listed(tmp_path / "frames")) == 2 * len(EVENTS)
    write_loop(tmp_path / "lab" / "one" / "IM0001", screens()[::-1])
    (tmp_path / "lab" / "two" / "IM0001").unlink()
    changed, missing = export_results(two_clips, frames=tmp_path / "frames").problems
    assert "has changed" in changed.reason
    assert "missing" in missing.reason
    assert listed(tmp_path / "frames") == list(EVENTS)
    assert {row["path"] for row in manifest(tmp_path / "frames")} == {"../lab/two/IM0001"}


def test_a_table_of_format_1_gets_its_spacing_and_notices_another_clip(tmp_path):
    clip = write_loop(tmp_path / "IM0001")
    known = open_table(write_table(tmp_path / "new.jsonl", [clip])).entries[0].result
    old = {key: value for key, value in known.items() if key not in ("pixel_spacing_mm", "flags", "best_beat")}
    (tmp_path / "old.jsonl").write_text(json.dumps(old | {"model": "compact", "run": "r1", "format_version": 1}) + "\n")
    export_results(tmp_path / "old.jsonl", frames=tmp_path / "frames")
    assert float(manifest(tmp_path / "frames")[0]["pixel_spacing_y_mm"]) == pytest.approx(SPACING_MM[1])
    write_loop(clip)
    (problem,) = export_results(tmp_path / "old.jsonl", frames=tmp_path / "frames").problems
    assert "has changed" in problem.reason
    assert listed(tmp_path / "frames") == []


def test_what_a_person_saved_in_the_folder_is_never_lost(command, table, tmp_path):
    folder = tmp_path / "frames"
    export_results(table, frames=folder)
    drawn_on, copied = (folder / row["file"] for row in manifest(folder)[:2])
    Image.new("L", (8, 8)).save(drawn_on)
    copy = shutil.copy(copied, copied.with_stem(copied.stem + "_mask"))
    assert "left as it is" in command("export", table, "--frames", folder)[1]
    decide(table, "Ana", "no_heart")
    export_results(table, frames=folder)
    assert set(folder.iterdir()) == {drawn_on, copy, folder / "manifest.csv"}
    assert Image.open(drawn_on).size == (8, 8)

    (folder / "manifest.csv").write_text(measured := "source;file;volume_ml\na;b;112\n")
    assert command("export", table, "--frames", folder)[0] == 2
    assert (folder / "manifest.csv").read_text() == measured


def test_wrong_calls_touch_nothing(command, table, tmp_path):
    folder = tmp_path / "frames"
    export_results(table, frames=folder)
    other = write_table(tmp_path / "other" / "results.csv", [write_loop(tmp_path / "other" / "one" / "IM0001")])
    assert "another table" in command("export", other, "--frames", folder)[1]
    assert "a folder each" in command("export", table, "--frames", folder, "--beats", folder)[1]
    assert "does not write" in command("export", table, "--beats", folder)[1]
    assert "say what to export" in command("export", table)[1]
    with FileLock(folder / ".frames.lock"):
        assert "another export" in command("export", table, "--frames", folder)[1]
    assert export_results(table, frames=folder).written == 0
    assert listed(folder) == list(EVENTS)


def test_a_stopped_export_lists_what_it_wrote_and_goes_on(two_clips, tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export_results(two_clips, frames=tmp_path / "frames", on_progress=stop)
    assert listed(tmp_path / "frames") == list(EVENTS)
    assert export_results(two_clips, frames=tmp_path / "frames").written == len(EVENTS)


def test_workers_export_odd_names_past_a_frozen_clip_without_torch(tmp_path):
    odd_names = ["=1+1.dcm", "0012", "é" * 120, ".hidden", "a,b\n'c'.dcm", "two.dcm", "two.DCM"]
    clips = [write_loop(tmp_path / "frozen.dcm", screens()[[0] * 36])]
    clips += [write_loop(tmp_path / name) for name in odd_names]
    write_table(tmp_path / "r.csv", clips)
    (tmp_path / "blocked" / "torch").mkdir(parents=True)
    (tmp_path / "blocked" / "torch" / "__init__.py").write_text("raise SystemExit('torch was imported')")
    run = subprocess.run(
        [sys.executable, "-m", "echokeyframe", "export", "r.csv", "--frames", "frames", "--best", "--workers", "2"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "blocked"), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert run.stderr.startswith("frozen.dcm: no picture was saved. The sector cannot be told")
    assert len(manifest(tmp_path / "frames")) == len(list((tmp_path / "frames").glob("*.png"))) == 2 * len(odd_names)


def test_detect_passes_over_an_export_in_the_archive(table):
    lab = table.parent
    export_results(table, frames=lab / "frames", beats=lab / "beats", dicom=lab / "one")
    assert [path for path in find_clips([str(lab)]) if not path.endswith(".csv")] == [str(lab / "one" / "IM0001")]
