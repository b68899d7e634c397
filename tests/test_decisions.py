"""Readers' decisions: saved at once, never merged in silence, and used as labels."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.tables import ED, ES, edit_csv, frames, made_result, put, write_table

from echokeyframe import EchoKeyframeError
from echokeyframe.tables import open_table, read_labels

LOG = Path("r.decisions.jsonl")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("r.csv", [made_result(f"{name}.dcm", r_wave_frames=(20, 50)) for name in "abcd"])
    return open_table("r.csv")


def states(reader=None):
    table = open_table("r.csv")
    return [table.checked(entry, reader).state for entry in table.entries]


def labelled(source):
    return {label.name[0]: (label.ed_frames, label.es_frames) for label in read_labels(source).clips}


def test_decisions_are_saved_beside_a_table_that_stays_as_it_is(table):
    before, (a, b, c, _) = Path("r.csv").read_bytes(), table.entries
    table.decide(a, "Ann", "accepted")
    table.decide(b, "Ann", "corrected", [22, 51], [33], times_s=[frame / 10 for frame in range(100)])
    table.decide(c, "Ann", "no_heart")
    assert (states(), Path("r.csv").read_bytes()) == (["accepted", "corrected", "no_heart", "unchecked"], before)
    result = table.checked(b).result
    assert (frames(result), result["events"][0]["time_s"], result["beats"][0]["cycle_ms"]) == (
        ([22, 51], [33]),
        2.2,
        2900,
    )

    labels = read_labels("r.csv")
    assert [(label.ed_frames, label.view, label.complete) for label in labels.clips] == [
        (ED, "A4C", True),
        ([22, 51], "A4C", True),
        ([], "none", True),
    ]
    assert labels.skipped == {"nobody has checked it": 1}
    assert labelled("r.csv@model") == dict.fromkeys("abcd", (ED, ES))


def test_a_frame_that_was_edited_in_the_table_counts_as_checked(table):
    edit_csv("r.csv", 0, ed_frame="23")
    assert list(labelled("r.csv")) == list("abcd")
    assert list(labelled("r.csv@checked")) == ["a"]
    assert read_labels("r.csv").notes == ["r.csv: Clips whose labels are a model's, and unchecked: 3."]


def test_readers_who_disagree_are_kept_apart(table):
    a, b, *_ = table.entries
    for reader, ed in (("Ann", 21), ("Bob", 22)):
        table.decide(a, reader, "corrected", [ed], [33])
        table.decide(b, reader, "accepted")
    assert (states()[:2], states("bob")[:2]) == (["disputed", "accepted"], ["corrected", "accepted"])
    labels = read_labels("r.csv")
    assert labels.skipped["its readers disagree"] == 1
    assert all(word in " ".join(labels.notes) for word in ("a.dcm", "@NAME", "Ann, Bob"))
    assert labelled("r.csv@bob") == {"a": ([22], [33]), "b": (ED, ES)}
    with pytest.raises(EchoKeyframeError, match=r"no reader named 'cy'\. Its readers: Ann, Bob"):
        read_labels("r.csv@cy")

    table.decide(a, " BOB ", "withdrawn")
    assert (states()[0], table.readers, len(LOG.read_text().splitlines())) == ("corrected", ["Ann", "Bob"], 5)


def test_a_decision_is_tied_to_its_clips_content(table):
    table.decide(table.entries[0], "Ann", "accepted")
    put("copy.dcm", Path("a.dcm").read_text())
    write_table("r.csv", [made_result("copy.dcm")])
    assert (states()[0], states()[-1]) == ("accepted", "unchecked")
    put("a.dcm", "another patient")
    with pytest.raises(EchoKeyframeError, match="changed since"):
        table.decide(table.entries[0], "Ann", "accepted")
    write_table("r.csv", [made_result("a.dcm")])
    assert states()[0] == "unchecked"


def test_two_readers_at_once_lose_nothing(table):
    def review(reader):
        own = open_table("r.csv")
        for frame in range(10):
            for entry in own.entries:
                own.decide(entry, reader, "corrected", [frame], [50])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(review, ["Ann", "Bob"]))
    table.refresh()
    assert len(LOG.read_text().splitlines()) == 80
    assert {table.checked(entry)[1:] for entry in table.entries} == {("corrected", ("Ann", "Bob"))}


def test_a_kill_in_mid_write_costs_only_that_decision(table):
    a, b, c, _ = table.entries
    table.decide(a, "Ann {1}", "accepted")
    first = len(LOG.read_bytes())
    table.decide(b, "Ann {1}", "accepted")
    whole = LOG.read_bytes()
    for cut in (first + 1, first + 19, first + 60, len(whole) - 2):
        LOG.write_bytes(whole[:cut])
        open_table("r.csv").decide(c, "Bob", "no_heart")
        assert states() == ["accepted", "unchecked", "no_heart", "unchecked"]
        assert LOG.read_bytes().startswith(whole[:cut])


def test_a_spoilt_decision_is_named_and_never_passed_over(table):
    table.decide(table.entries[0], "Ann", "accepted")
    put(LOG, LOG.read_text().replace("[21,", "[21;"))
    with pytest.raises(EchoKeyframeError, match="line 1: it is not a decision"):
        open_table("r.csv")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("", "accepted"), "a reader's name"),
        (("Model", "accepted"), "another meaning"),
        (("Ann", "corrected", [100], []), "past the last frame"),
        (("Ann", "corrected", [5], [5]), "both ED and ES"),
        (("Ann", "fine"), "a verdict is one of"),
    ],
)
def test_a_decision_that_cannot_be_used_is_not_saved(table, arguments, cause):
    with pytest.raises(EchoKeyframeError, match=cause):
        table.decide(table.entries[0], *arguments)
    assert not LOG.exists()


def test_r_waves_are_labels_of_ed_alone(table):
    write_table("r.csv", [made_result("e.dcm")])
    labels = read_labels("r.csv@ecg")
    assert [(label.ed_frames, label.es_frames, label.complete) for label in labels.clips] == [([20, 50], [], False)] * 4
    assert labels.skipped == {"no ECG was read in it": 1}
