import csv
import os
import shutil
import signal
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from support import files
from support.common import background, python, read_lines, two_processes, wait_until
from support.files import on_screen

from echokeyframe import example_path
from echokeyframe.parallel import WorkerPool, ordered_map

DETECT = ("-m", "echokeyframe", "detect")


@pytest.fixture
def archive(cine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = cine.frames[:, ::2, ::2]
    for study in ("archive/one", "archive/two/deep"):
        Path(study).mkdir(parents=True)
        files.dicom(Path(study, "IM0001"), small)
    files.video(Path('archive/é, "x"\n.mp4'), small)
    files.folder(Path("archive/frames"), small)
    files.dicom(Path("archive/frozen.dcm"), small[:1].repeat(9, 0))
    files.dicom(Path("archive/still.dcm"), small[:1])
    Path("archive/notes.txt").write_text("notes")
    Path("archive/empty.dcm").touch()
    Path("archive/one/loop").symlink_to("..")
    return Path("archive")


@pytest.fixture
def many(tmp_path):
    (folder := tmp_path / "many").mkdir()
    for index in range(120):
        shutil.copy(example_path(), folder / f"{index}.dcm")
    return folder


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_example(command):
    status, printed = command("detect", "--example")
    assert status == 0
    assert printed.splitlines()[1].split()[:2] == ["ok", "30"]


def test_help_does_not_import_the_heavy_libraries():
    assert (
        python("-c", "import echokeyframe.cli, sys; print({'torch', 'transformers', 'numpy'} & set(sys.modules))")
        == "set()\n"
    )


def test_an_archive_gives_one_line_for_each_file(command, archive, detect):
    status, printed = command("detect", archive, "--output", archive / "results.jsonl")
    rows = read_lines(archive / "results.jsonl")
    assert status == 1
    assert Counter(row["status"] for row in rows) == {"ok": 4, "no_heartbeat": 1, "skipped": 2, "error": 1}
    assert "5 done (1 with no heartbeat), 2 skipped, 1 failed." in printed
    for row in (row for row in rows if row["status"] == "ok"):
        assert detect(row["source"]).items() <= row.items()

    shutil.copy(example_path(), archive / "empty.dcm")
    assert command("detect", archive.resolve(), "--output", archive / "results.jsonl")[0] == 0
    assert Counter(row["status"] for row in read_lines(archive / "results.jsonl")) == {
        "ok": 5,
        "no_heartbeat": 1,
        "skipped": 2,
    }


def test_csv_has_a_row_for_each_beat_and_keeps_text_as_text(command, archive, detect):
    for name in ("=1+1.mp4", "0012"):
        shutil.copy(archive / "one/IM0001", name)
    command("detect", "=1+1.mp4", "0012", archive, "--output", "results.csv")
    assert Path("results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows, result = read_csv("results.csv"), detect("0012")
    beats = [row for row in rows if row["source"] == "'=1+1.mp4"]
    assert [int(row["ed_frame"]) for row in beats] == [beat["ed_frame"] for beat in result["beats"]] != []
    assert beats[0]["sop_instance_uid"] == result["sop_instance_uid"]
    assert {"'0012", 'archive/é, "x"\n.mp4'} <= {row["source"] for row in rows}
    assert [row["status"] for row in rows if "frozen" in row["source"]] == ["no_heartbeat"]


@pytest.mark.parametrize("name", ["results.jsonl", "results.csv"])
def test_a_file_cut_anywhere_is_completed(name, command, archive):
    (archive / "empty.dcm").unlink()
    command("detect", archive, "--output", name)
    whole = Path(name).read_bytes()
    last_line = whole.rindex(b"\n", 0, -1) + 1
    for cut in (
        len(whole) - 1,
        len(whole) - 30,
        last_line,
        whole.rindex(b"\n.mp4") + 1 if b"\n.mp4" in whole else 5,
        len(whole) // 2,
    ):
        Path(name).write_bytes(whole[:cut])
        command("detect", archive, "--output", name)
        assert Path(name).read_bytes() == whole


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_goes_on_with_no_row_lost_or_doubled(stop, command, many, tmp_path):
    output = tmp_path / "results.jsonl"
    # A shell that starts the tests in the background makes its children ignore Ctrl-C.
    with background(
        *DETECT, many, "--output", output, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_until(lambda: output.exists() and output.stat().st_size > 0)
        process.send_signal(stop)
        assert process.wait(60) in (-signal.SIGKILL, 130)
    assert 0 < output.read_text().count("\n") < 120
    assert command("detect", many, "--output", output)[0] == 0
    assert sorted(row["source"] for row in read_lines(output)) == sorted(map(str, many.iterdir()))


def test_two_ranks_share_the_files_and_write_one_table(many, tmp_path):
    printed = python(*two_processes(), *DETECT, many, "--output", tmp_path / "results.csv")
    assert printed.count(".dcm") == 120
    assert sorted(row["source"] for row in read_csv(tmp_path / "results.csv")) == sorted(map(str, many.iterdir()))


@pytest.mark.parametrize("name", ["results.jsonl", "results.csv"])
def test_other_results_are_never_overwritten_or_mixed_in(name, command, tmp_path):
    output = tmp_path / name
    command("detect", "--example", "--output", output)
    before = output.read_bytes()
    for change in (["--model", "lmp"], ["--fps", "50"]):
        status, printed = command("detect", "--example", "--output", output, *change)
        assert (status, output.read_bytes()) == (2, before)
        assert "another model or other settings" in printed
    for mine in ("my own notes", '{"source": "a.dcm", "ed": 3}'):
        output.write_text(mine)
        assert (command("detect", "--example", "--output", output)[0], output.read_text()) == (2, mine)


def test_a_title_card_neither_shows_nor_uncovers_the_name(command, cine, tmp_path):
    screen = on_screen(cine.frames)
    screen[:, :50] |= 128
    card = np.full_like(screen[:10], 255)
    command(
        *("detect", files.npy(tmp_path / "a.npy", np.concatenate([card, screen, card * 0]))),
        *("--output", tmp_path / "r.jsonl", "--save-video", tmp_path / "videos"),
    )
    assert read_lines(tmp_path / "r.jsonl")[0]["crop"][1] > 50
    with av.open(next((tmp_path / "videos").iterdir())) as video:
        brightness = [frame.to_ndarray(format="gray").mean() for frame in video.decode(video=0)]
    assert max(brightness[:10]) < 2 < min(brightness[10:-10])


def test_pictures_show_the_sector_alone_and_never_collide(command, cine, tmp_path):
    for study in ("one", "two"):
        (tmp_path / "in" / study).mkdir(parents=True)
        files.dicom(tmp_path / "in" / study / "IM0001", on_screen(cine.frames))
    run = ("detect", tmp_path / "in", "--output", tmp_path / "r.jsonl")
    command(*run)
    command(
        *run, "--save-frames", tmp_path / "frames", "--plot", tmp_path / "plots", "--save-video", tmp_path / "videos"
    )
    result, _ = read_lines(tmp_path / "r.jsonl")
    assert [len(list((tmp_path / name).iterdir())) for name in ("frames", "plots", "videos")] == [2, 2, 2]
    saved = sorted(next((tmp_path / "frames").iterdir()).iterdir())
    assert [path.name for path in saved] == [f"{event['frame']:05d}_{event['type']}.png" for event in result["events"]]
    left, top, right, bottom = result["crop"]
    picture, source = (
        np.asarray(Image.open(saved[0]))[..., 0],
        on_screen(cine.frames)[result["events"][0]["frame"], top:bottom, left:right],
    )
    assert top > 45
    assert ((picture == source) | (picture == 0)).all()
    assert (picture == source).mean() > 0.5
    assert picture[0, 0] == 0 < source[0, 0]
    with av.open(next((tmp_path / "videos").iterdir())) as video:
        assert len(list(video.decode(video=0))) == len(cine.frames)


def test_exit_statuses(command, archive):
    assert command("detect")[0] == 2
    assert command("detect", "--example", "--output", "results.xlsx")[0] == 2
    assert command("detect", "--example", "--model", "nonsense")[0] == 2
    assert command("detect", "missing.dcm")[0] == 1
    assert command("detect", archive / "still.dcm")[0] == 1
    assert command("detect", archive / "frozen.dcm")[0] == 0


def die_on_three(number):
    return os._exit(1) if number == 3 else number


def test_a_crashing_worker_costs_only_its_own_item():
    with WorkerPool(2) as pool:
        assert list(ordered_map(pool, die_on_three, range(7), 2, lambda _: "crashed")) == [0, 1, 2, "crashed", 4, 5, 6]
