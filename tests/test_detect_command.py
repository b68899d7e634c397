import io
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import files
from support.common import python, read_lines, two_processes
from support.tables import frames, read_csv

import echokeyframe
from echokeyframe import example_path, parallel
from echokeyframe.batch import workers
from echokeyframe.cli import main
from echokeyframe.io import read_clip
from echokeyframe.parallel import WorkerPool, ordered_map
from echokeyframe.tables import open_table


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def heart():
    """The real example, three times over, so that it has whole beats."""
    return np.concatenate([read_clip(example_path()).frames] * 3)


@pytest.fixture
def archive(heart):
    for study in ("archive/one", "archive/two/deep"):
        Path(study).mkdir(parents=True)
        files.dicom(Path(study, "IM0001"), heart)
    files.video(Path('archive/é, "x"\n.mp4'), heart[:, : heart.shape[1] // 2 * 2, : heart.shape[2] // 2 * 2])
    files.folder(Path("archive/frames"), heart[:30])
    files.dicom(Path("archive/frozen.dcm"), heart[:1].repeat(9, 0))
    files.dicom(Path("archive/still.dcm"), heart[:1])
    Path("archive/notes.txt").write_text("notes")
    Path("archive/empty.dcm").touch()
    Path("archive/one/loop").symlink_to("..")
    return Path("archive")


def copies(count):
    Path("many").mkdir()
    return [str(shutil.copy(example_path(), f"many/{index}.dcm")) for index in range(count)]


def test_the_example_needs_neither_torch_nor_transformers():
    code = """
import sys
from echokeyframe.cli import main
print({"torch", "transformers", "numpy"} & set(sys.modules))
main(["detect", "--example"])
print({"torch", "transformers", "matplotlib"} & set(sys.modules))
"""
    before, header, row, *_, after = python("-c", code).splitlines()
    assert (before, after) == ("set()", "set()")
    assert (row.split()[:2], "review" in header) == (["ok", "30"], True)


def test_an_archive_gives_one_line_for_each_file_and_is_only_added_to(command, archive, detect):
    output = archive / "results.jsonl"
    status, printed = command("detect", archive, "--output", output, "--workers", 2)
    rows, first_run = read_lines(output), output.read_bytes()
    assert status == 1
    assert Counter(row["status"] for row in rows) == {"ok": 4, "no_heartbeat": 1, "skipped": 2, "error": 1}
    closing = printed.splitlines()[-1]
    assert "5 done (1 with no heartbeat), 2 skipped, 1 failed." in closing
    assert f"{sum(row['needs_review'] for row in rows)} need" in closing
    for row in (row for row in rows if row["status"] == "ok"):
        assert (frames(row), row["flags"]) == (frames(alone := detect(row["source"])), alone["flags"])

    table = open_table(output)
    table.decide(next(entry for entry in table.entries if entry.result["beats"]), "Ann", "accepted")
    status, printed = command("detect", archive.resolve(), "--output", output)
    assert (status, output.read_bytes(), "7 of these were already" in printed) == (1, first_run, True)

    shutil.copy(example_path(), archive / "empty.dcm")
    assert command("detect", archive, "--output", output)[0] == 0
    assert output.read_bytes().startswith(first_run)
    assert Counter(entry.result["status"] for entry in open_table(output).entries)["ok"] == 5


def test_with_torch_one_process_runs_the_network_and_gives_the_same_table(monkeypatch):
    clips = copies(2)
    Path("many/notes.txt").write_text("notes")
    monkeypatch.setattr(workers, "needs_torch", lambda *_: True)
    summary = echokeyframe.detect_archive("many", "r.csv", frames="frames", tags=["Modality"], workers=1)
    assert (summary.statuses, len(os.listdir("frames"))) == ({"ok": 2, "skipped": 1}, 2)
    echokeyframe.detect_archive(clips[0], "alone.csv", tags=["Modality"])
    (alone,), first = open_table("alone.csv").entries, open_table("r.csv").entries[0]
    assert (first.result, first.tags) == (alone.result, {"Modality": "US"})


@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
def test_only_the_tags_that_are_asked_for_are_written(name, command, heart):
    clip = files.dicom(Path("a.dcm"), heart, StudyInstanceUID="1.2.840.99.1", PatientID="MRN77", PatientName="Doe^Jo")
    tags = ("--tag", "StudyInstanceUID", "--tag", "PatientID", "--tag", "SOPInstanceUID")
    printed = command("detect", clip, "--output", name, *tags)[1]
    rows = read_csv(name) if name.endswith("csv") else read_lines(Path(name))
    assert {(row["StudyInstanceUID"], row["PatientID"]) for row in rows} == {("1.2.840.99.1", "MRN77")}
    assert ("Doe" in Path(name).read_text(), "MRN77" in printed) == (False, False)
    (entry,) = open_table(name).entries
    assert entry.tags["SOPInstanceUID"] == entry.result["sop_instance_uid"] is not None
    assert f"--model compact {' '.join(tags)}." in command("detect", clip, "--output", name)[1]
    assert command("detect", clip, "--tag", "StudyUID")[0] == 2


def test_ecg_ends_with_an_audit_that_counts_finished_clips_too(command, heart):
    echokeyframe.detect_archive(files.dicom(Path("a.dcm"), heart), "plain.csv")
    (plain,) = open_table("plain.csv").entries
    times = [1000 * event["time_s"] for event in plain.result["events"] if event["type"] == "ED"]
    clip = files.dicom(Path("a.dcm"), heart, RWaveTimeVector=times)
    for _ in range(2):
        last_line = command("detect", clip, "--ecg", "--output", "r.csv")[1].splitlines()[-1]
        assert f"readable in 1 of 1 clips; {len(times)} of their {len(times)} EDs agree" in last_line


def test_a_reader_that_has_seen_enough_gets_no_complaint():
    reading, writing = os.pipe()
    os.close(reading)
    code = "import sys; from echokeyframe.cli import main; sys.exit(main(['detect', '--example']))"
    run = subprocess.run([sys.executable, "-c", code], stdout=writing, stderr=subprocess.PIPE, text=True, timeout=120)
    os.close(writing)
    assert (run.returncode, "pipe" in run.stderr.lower()) == (141, False)


@pytest.mark.parametrize(("stop", "status"), [("SIGKILL", -signal.SIGKILL), ("SIGINT", 130)])
def test_a_stopped_run_goes_on_with_no_row_lost_or_doubled(stop, status, command):
    clips = copies(4)
    code = f"""
import os, signal, sys
from echokeyframe.cli import detect, main
signal.signal(signal.SIGINT, signal.default_int_handler)
detect._Printer.show = lambda _, result, *more: result["source"] == "many/2.dcm" and signal.raise_signal(signal.{stop})
sys.exit(main(["detect", "many", "--output", "r.jsonl", "--workers", "1"]))
"""
    # The workers hold the pipes too, so this returns only once they have gone.
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120).returncode == status
    assert len(read_lines(Path("r.jsonl"))) == 3
    assert command("detect", "many", "--output", "r.jsonl")[0] == 0
    assert [row["source"] for row in read_lines(Path("r.jsonl"))] == clips


def test_two_ranks_share_the_files_and_write_one_table():
    clips = copies(2)
    printed = python(*two_processes(), "-m", "echokeyframe", "detect", "many", "--output", "r.csv")
    assert printed.count(".dcm") == 2
    assert sorted(row["source"] for row in read_csv("r.csv") if row["frames_check"]) == clips


@pytest.mark.parametrize("name", ["results.jsonl", "results.csv"])
def test_other_results_are_never_overwritten_or_mixed_in(name, command):
    output = Path(name)
    command("detect", "--example", "--output", output)
    before = output.read_bytes()
    for change in (["--model", "lmp"], ["--fps", "50"], ["--ecg"], ["--tag", "Modality"]):
        status, printed = command("detect", "--example", "--output", output, *change)
        assert (status, output.read_bytes()) == (2, before)
        assert "another model or other settings" in printed
    for mine in ("my own notes", '{"source": "a.dcm", "ed": 3}'):
        output.write_text(mine)
        assert (command("detect", "--example", "--output", output)[0], output.read_text()) == (2, mine)


def test_pictures_are_added_to_a_finished_run_and_follow_a_replaced_file(command, heart):
    (clip,) = copies(1)
    run = ("detect", "many", "--output", "r.jsonl")
    command(*run)
    command(*run, "--save-frames", "frames", "--save-video", "many/videos")
    assert "1 of these were already" in command(*run, "--save-frames", "frames")[1]
    assert len(read_lines(Path("r.jsonl"))) == 1, "Our own video is not a clip."

    files.dicom(Path(clip), heart[7:])
    command(*run)
    command(*run, "--save-frames", "frames")
    old, new = read_lines(Path("r.jsonl"))
    (folder,) = Path("frames").iterdir()
    assert sorted(os.listdir(folder)) == [f"{event['frame']:05d}_{event['type']}.png" for event in new["events"]]
    assert frames(old) != frames(new)


def test_a_clip_keeps_its_result_when_no_picture_can_be_saved(command, monkeypatch):
    def refuse(*_):
        raise echokeyframe.plots.NoSectorError("Its sector cannot be told from the rest.")

    monkeypatch.setattr("echokeyframe.plots.find_mask", refuse)
    status, printed = command("detect", "--example", "--output", "r.csv", "--save-frames", "frames")
    (entry,) = open_table("r.csv").entries
    assert (status, entry.result["status"], os.listdir("frames")) == (0, "ok", [])
    assert ("no_picture" in entry.result["flags"], "cannot be told" in printed) == (True, True)


def test_a_fault_on_one_file_is_only_that_files_error(command, monkeypatch):
    monkeypatch.setattr(workers, "load_source", lambda *_: 1 / 0)
    status, printed = command("detect", "--example")
    assert (status, "ZeroDivisionError" in printed) == (1, True)


def test_a_name_outside_the_consoles_code_page_is_printed(monkeypatch):
    shutil.copy(example_path(), "心臓.dcm")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["detect", "心臓.dcm", "--output", "r.csv"]) == 0
    assert rb"\u5fc3\u81d3.dcm" in sys.stdout.buffer.getvalue()
    assert read_csv("r.csv")[0]["source"] == "心臓.dcm"


def test_exit_statuses(command, heart):
    assert command("detect")[0] == 2
    assert command("detect", "--example", "--output", "results.xlsx")[0] == 2
    assert command("detect", "--example", "--model", "nonsense")[0] == 2
    assert command("detect", "--example", "--device", "cuda:99")[0] == 2
    assert command("detect", "missing.dcm")[0] == 1
    assert command("detect", files.dicom(Path("still.dcm"), heart[:1]))[0] == 1
    assert command("detect", files.dicom(Path("frozen.dcm"), heart[:1].repeat(9, 0)))[0] == 0


def test_windows_gets_no_more_workers_than_it_can_wait_on(monkeypatch):
    monkeypatch.setattr(parallel, "sys", type("Windows", (), {"platform": "win32"}))
    with WorkerPool(128) as pool:
        assert pool.size == 61


def test_a_crashing_worker_costs_only_its_own_item():
    # `eval` is a function that a new process has without importing this module, and torch with it.
    items = [str(number) if number != 3 else "__import__('os')._exit(1)" for number in range(7)]
    with WorkerPool(2) as pool:
        assert list(ordered_map(pool, eval, items, 4, lambda _: "crashed")) == [0, 1, 2, "crashed", 4, 5, 6]
