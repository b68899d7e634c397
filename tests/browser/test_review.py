import json
import socket
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support import files
from support.common import background, free_port, wait_for_port

from browser.tab import PHONE
from echokeyframe.clip import Box
from echokeyframe.io import read_clip
from echokeyframe.notices import Notice
from echokeyframe.result import Keyframe, build_result, failed_result
from echokeyframe.review import running
from echokeyframe.review.worklist import Filters, Worklist
from echokeyframe.tables import open_table, read_labels

ED, ES = [3, 21, 39], [10, 28, 46]
HOSTILE = "<img src=x onerror=alert(1)>.dcm"
CONFIDENCES = {"sure.dcm": 0.99, "worst.dcm": 0.1, HOSTILE: 0.7, "doubtful.dcm": 0.4}
DOUBT = Notice("low_scores", "Most events have <b>low</b> scores.", needs_review=True)


@pytest.fixture
def table(cine, tmp_path):
    """Four clips with known events, and a file that could not be read."""
    keyframes = [Keyframe("ED" if frame in ED else "ES", frame, 0.9) for frame in sorted(ED + ES)]
    results = [failed_result("broken.dcm", "It is cut off.")]
    for name, confidence in CONFIDENCES.items():
        clip = replace(read_clip(files.dicom(tmp_path / name, cine.frames)), source=name, r_wave_frames=(2, 20, 38))
        notices = [DOUBT] if confidence < 0.5 else []
        results.append(build_result(clip, keyframes, Box(0, 0, *clip.source_size), "A4C", notices, confidence))
    (path := tmp_path / "results.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))
    return path


@contextmanager
def reviewing(tab, table, reader="alice"):
    with running(table, reader, free_port()) as address:
        tab.page.goto(address, wait_until="commit")
        yield address
        tab.agrees = True
        tab.page.goto("about:blank")


def decided(table, reader):
    """Each clip's verdict and EDs, from the disk."""
    opened = open_table(table)
    decisions = {entry.name: opened.decisions(entry).get(reader) for entry in opened.entries}
    return {name: (decision.verdict, list(decision.ed_frames)) for name, decision in decisions.items() if decision}


def test_a_reader_goes_through_a_table(tab, table):
    rows = table.read_bytes()
    with reviewing(tab, table):
        tab.press("Enter", "n")  # Before the page has loaded, these decide nothing.
        tab.expect_clip("worst.dcm")
        tab.expect_text("#progress", "alice: 4 of 4 left, 2 flagged")
        assert (tab["#trust"].inner_text(), tab["#notes"].inner_text()) == (
            "Needs review · Model's confidence 10%",
            DOUBT.text,
        )
        expect(tab["#r-waves span"]).to_have_count(3)
        tab.assert_fits("#stage", "#timeline", "#controls", "#verdict")

        tab.press("1", "7", "d", "Enter")
        tab.expect_clip("doubtful.dcm")
        assert decided(table, "alice") == {"worst.dcm": ("corrected", [3, 17, 39])}
        tab.page.keyboard.down("Enter")
        tab.expect_clip(HOSTILE)
        tab.page.keyboard.down("Enter")  # Still held.
        tab.page.keyboard.up("Enter")
        tab.press("k")
        tab.expect_clip("sure.dcm")
        tab.page.reload()
        tab.expect_clip("sure.dcm")
        tab.press("n")
        tab.expect_clip(HOSTILE)
        tab.page.set_viewport_size(PHONE)
        tab.assert_fits("#headline", "#stage", "#timeline", "#controls", "#verdict")
        tab["#accept"].tap()
        tab.expect_text("#stage-note", "No clip is left")

        tab.press("b")
        tab.expect_text("#message", "You accepted this clip.")
        tab.press("u")
        tab.expect_text("#progress", "1 of 4 left")
        tab["#show"].select_option("mine")
        tab.expect_clip("worst.dcm")
        assert tab.marks == ([3, 17, 39], ES)
        tab["#text"].fill("SURE")
        tab.press("Enter")
        tab.expect_clip("sure.dcm")
        assert tab.marks == ([], [])
    assert (tab.questions, table.read_bytes()) == ([], rows)
    labels = {label.path.name: label.ed_frames for label in read_labels(str(table)).clips}
    assert labels == {"worst.dcm": [3, 17, 39], "doubtful.dcm": ED, "sure.dcm": []}


def test_a_killed_review_loses_nothing_and_a_second_reader_is_independent(tab, table, tmp_path):
    port = free_port()
    command = ("-m", "echokeyframe", "review", table.name, "--reader", "alice", "--port", port)
    with background(*command, cwd=tmp_path) as server:
        wait_for_port(server, port)
        tab.page.goto(f"http://127.0.0.1:{port}")
        tab.expect_clip("worst.dcm")
        tab.press("Shift+ArrowRight", "Enter")
        tab.expect_clip("doubtful.dcm")
    tab.press("Shift+ArrowLeft", "Enter")
    tab.expect_text("#message", "Not saved.")
    assert tab.marks == ([2, 21, 39], ES)

    with running(table, "alice", port):
        tab.press("Enter")
        tab.expect_clip(HOSTILE)
        with reviewing(tab, table, "bob"):
            tab.expect_clip("worst.dcm")
            tab.expect_text("#message", "Checked by alice.")
            assert tab.marks == (ED, ES)
            tab.press("Enter")
            tab.expect_clip("doubtful.dcm")
    assert decided(table, "alice") == {
        "worst.dcm": ("corrected", [4, 21, 39]),
        "doubtful.dcm": ("corrected", [2, 21, 39]),
    }
    assert decided(table, "bob") == {"worst.dcm": ("accepted", ED)}


def test_a_missing_or_replaced_clip_cannot_be_decided(tab, table, cine, tmp_path):
    (tmp_path / "worst.dcm").unlink()
    files.dicom(tmp_path / "doubtful.dcm", cine.frames[:40])
    with reviewing(tab, table):
        tab.expect_text("#stage-note", "worst.dcm: the file is missing")
        tab.press("Enter", "n")
        tab.expect_text("#message", "cannot be decided unseen")
        tab.press("k")
        tab.expect_text("#stage-note", "doubtful.dcm: the file has changed")
        tab.press("Enter", "k")
        tab.expect_clip(HOSTILE)
        tab.agrees = False
        tab.press("Delete", "k", "b")
        tab["#kind"].select_option("Flagged for review")
        assert (tab.questions, tab["#kind"].input_value(), tab.marks) == (["confirm"] * 3, "", (ED[1:], ES))
    assert decided(table, "alice") == {}


def test_filters_follow_what_other_readers_decide_meanwhile(table):
    alice, other = Worklist(open_table(table), "alice"), open_table(table)
    entries = {entry.name: entry for entry in other.entries}

    def first(**filters):
        clip = alice.place(Filters(**filters))["clip"]
        return clip and alice.entry(clip).name

    other.decide(entries["worst.dcm"], "bob", "accepted")
    assert (first(), first(show="unchecked"), first(show="disputed")) == ("worst.dcm", "doubtful.dcm", None)
    other.decide(entries["worst.dcm"], "alice", "no_heart")
    assert (first(), first(show="mine"), first(show="disputed")) == ("doubtful.dcm", "worst.dcm", "worst.dcm")
    assert ("Warning: low_scores", "Warning: low_scores (2)") in alice.kinds()
    assert first(kind="Warning: low_scores", text="sure") is None


def test_only_this_machine_is_answered_and_only_with_the_tables_clips(table, tmp_path):
    def status(path, data=None, **headers):
        try:
            return urllib.request.urlopen(urllib.request.Request(address + path, data, headers)).status
        except urllib.error.HTTPError as error:
            return error.code

    port = free_port()
    with running(table, "alice", port) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        assert urllib.request.urlopen(f"{address}editor/settings").headers["Cache-Control"] == "no-store"
        assert status("editor/settings", Host="elsewhere.test") == 400
        assert status("editor/clips/sure.dcm") == 400
        assert status(f"gradio_api/file={tmp_path / 'sure.dcm'}") == status("gradio_api/upload", b"x") == 403
        clip = Worklist(open_table(table), "alice").place(Filters())["clip"]
        decision = json.dumps({"filters": {}, "clip": clip, "marks": {"ed_frames": [], "es_frames": []}}).encode()
        # Any site's form can post plain text to this port.
        assert status("editor/decisions", decision, **{"Content-Type": "text/plain"}) == 422
    assert decided(table, "alice") == {}


def test_a_format_1_table_opens_with_its_own_events(cine, tmp_path):
    files.dicom(tmp_path / "IM0001", cine.frames)
    header = "source,status,beat,n_beats,ed_frame,es_frame,n_frames,fps,timing,ed_frames,es_frames,run"
    (table := tmp_path / "results.csv").write_text(f"{header}\nIM0001,ok,1,1,3,10,54,30,frame_time,3,10,r1\n")
    with running(table, "alice", free_port()) as address:
        clip = Worklist(open_table(table), "alice").place(Filters())["clip"]
        facts, *pictures = map(json.loads, urllib.request.urlopen(f"{address}editor/clips/{clip}"))
    assert facts["clip"]["marks"] == [{"type": "ED", "frame": 3}, {"type": "ES", "frame": 10}]
    assert [picture["frame"] for picture in pictures] == list(range(54))


def test_the_command_says_what_is_wrong(command, table, tmp_path):
    (tmp_path / "errors.jsonl").write_text(table.read_text().splitlines()[0] + "\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        calls = {
            "absent.csv": [tmp_path / "absent.csv"],
            "no analysed clip": [tmp_path / "errors.jsonl"],
            "reader": [table, "--reader", ""],
            "port": [table, "--port", taken.getsockname()[1]],
        }
        for cause, arguments in calls.items():
            status, printed = command("review", *arguments)
            assert (status, cause in printed) == (2, True), printed
