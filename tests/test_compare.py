import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.tables import ED, ES, made_result, put, read_csv, write_table

from echokeyframe.evaluation.comparing import compare_tables
from echokeyframe.tables import open_table


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [
        made_result("clips/a.dcm", r_wave_frames=(20, 50, 80)),
        made_result("clips/b.dcm", r_wave_frames=(33, 63, 93), view="PLAX"),
        made_result("clips/c.dcm"),
    ]
    write_table("r.csv", results)
    return open_table("r.csv")


def overall(report, *names):
    return [report["views"]["all"]["figures"][name] for name in names]


def test_two_tables_give_pairs_rows_limits_and_a_plot(command):
    write_table("other.jsonl", [made_result("clips/a.dcm", [20, 49, 81]), made_result("clips/c.dcm", [22, 51], ES[:3])])
    files = ("--output", "f.json", "--plot", "plots", "--clips", "clips.csv", "--pairs", "pairs.csv")
    for _ in range(2):
        status, printed = command("compare", "r.csv", "other.jsonl", *files)
        assert status == 0
    report, differences = json.loads(Path("f.json").read_text()), np.array([1, 2, 0, -1, 0])
    bias, sd = differences.mean(), differences.std(ddof=1)
    assert overall(report, "ed_bias_frames", "ed_sd_frames", "ed_loa_high_frames", "ed_loa_low_ms") == pytest.approx(
        [bias, sd, bias + 1.96 * sd, (bias - 1.96 * sd) * 1000 / 30], abs=1e-3
    )
    assert report["skipped"] == {"it is only in A": 1}
    assert [(clip["source"], clip["hits"], clip["extras"]) for clip in report["clips"]] == [
        ("clips/a.dcm", 7, 0),
        ("clips/c.dcm", 5, 2),
    ]
    assert [int(row["difference_frames"]) for row in read_csv("pairs.csv") if row["type"] == "ED"] == [1, 2, 0, -1, 0]
    assert read_csv("clips.csv")[1]["reference_ed_frames"] == "22 51"
    assert np.asarray(Image.open("plots/bland_altman.png")).std() > 0
    assert max(map(len, printed.splitlines())) <= 80
    assert f"{bias - 1.96 * sd:+.2f} to {bias + 1.96 * sd:+.2f}" in printed


def test_readers_against_each_other_and_the_model(table):
    a, b, c = table.entries
    table.decide(a, "Ann", "corrected", [23, 53, 83], ES)
    table.decide(a, "Bob", "corrected", [24, 54, 84], ES)
    table.decide(b, "Ann", "accepted")
    table.decide(c, "Bob", "no_heart")
    assert overall(compare_tables("r.csv@ann", "bob"), "ed_bias_frames", "ed_matched_count") == [-1, 3]
    assert overall(compare_tables("r.csv", "Ann"), "ed_bias_frames", "f1") == [-1, 1]
    assert overall(compare_tables("r.csv@Ann", "r.csv"), "ed_bias_frames") == [1]
    checked = compare_tables("r.csv", "checked")
    assert overall(checked, "precision", "no_heart_refused") == [0.5, 0]
    assert checked["skipped"] == {"its readers disagree": 1}
    assert checked["notes"][0] == "Only one side finds a heartbeat in: clips/c.dcm."
    write_table("r.csv", [made_result("clips/d.dcm")])
    assert compare_tables("r.csv@ann", "bob")["skipped"] == {"ann has not checked it": 2, "bob has not checked it": 1}


@pytest.mark.parametrize(("a", "b", "bias"), [("r.csv", "labels.csv", -1), ("labels.csv", "r.csv", 1)])
def test_beats_that_one_side_does_not_label_are_not_held_against_it(a, b, bias):
    put("labels.csv", "path,ed,es\nclips/a.dcm,52,63\nclips/b.dcm,100,63\n")
    report = compare_tables(a, b)
    assert overall(report, "f1", "ed_bias_frames") == [1, bias]
    assert "may count from 1" in " ".join(report["skipped"])


def test_clips_are_matched_by_what_they_are_and_not_by_name():
    shutil.copytree("clips", "copy/renamed")
    put("copy/renamed/b.dcm", "another patient")
    write_table("copy/r.csv", [made_result(f"copy/renamed/{name}.dcm") for name in "abc"])
    assert [clip["source"] for clip in compare_tables("r.csv", "copy/r.csv")["clips"]] == ["clips/a.dcm", "clips/c.dcm"]
    shutil.rmtree("clips")
    put("labels.csv", f"path,ed,es\nC:\\echo\\a.dcm,{ED[0]},33\n")
    assert overall(compare_tables("r.csv", "labels.csv"), "f1") == [1]


def test_the_ecg_report_is_by_view_and_shows_a_swap(command):
    status, printed = command("compare", "r.csv", "ecg", "--output", "f.json", "--plot", "plots")
    report = json.loads(Path("f.json").read_text())
    assert (status, report["skipped"]) == (0, {"no ECG was read in it": 1})
    assert {view: group["figures"]["f1"] for view, group in report["views"].items()} == {
        "all": 0.5,
        "A4C": 1,
        "PLAX": 0,
    }
    assert report["views"]["A4C"]["figures"]["ed_bias_frames"] == 1
    assert (report["ecg"]["agreeing_eds"] / report["ecg"]["eds"], report["ecg"]["swapped_clips"]) == (0.5, 1)
    assert "readable in 2 of 3 clips; 3 of their 6 EDs agree" in printed
    assert Path("plots/bland_altman.png").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("r.csv", "missing.csv"), "missing.csv: No such file"),
        (("missing.csv", "ecg"), "missing.csv: No such file"),
        (("missing.csv", "ann"), "missing.csv: No such file"),
        (("r.csv", "ann"), "no reader named 'ann'"),
        (("r.csv", "labels.csv"), "no clip that can be compared"),
        (("r.csv", "ecg", "--output", "r.csv"), "not an earlier report"),
        (("r.csv", "ecg", "--clips", "labels.csv"), "not an earlier report"),
    ],
)
def test_a_wrong_call_says_why(command, arguments, cause):
    put("labels.csv", "path,ed,es\nother.dcm,3,15\n")
    status, printed = command("compare", *arguments)
    assert (status, cause in printed) == (2, True), printed
