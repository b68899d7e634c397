"""Runs every command of docs/walkthrough.md, in order, on small studies of a real heart."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
from pydicom import uid
from support.common import ROOT
from support.studies import heart, manifest, write_loop

from echokeyframe.tables import open_table

SHORT_RUN = ["steps=2", "batch_size=2", "folds=0", "rehearsal.clips=2", "rehearsal.validation_clips=2", "validations=1"]
QUICK = {"train": [f"--set={setting}" for setting in SHORT_RUN], "detect": ["--workers", "1"]}


def write_studies(folder, starts):
    """Each loop is the heart's 30 frames twice over, from another starting frame."""
    for start in starts:
        study = {"StudyInstanceUID": uid.generate_uid()}
        write_loop(folder / f"study{start}" / "IM0001", heart()[np.arange(start, start + 60) % 30], **study)
        write_loop(folder / f"study{start}" / "IM0002", heart()[start], **study)


def review(table, reader, port=None):
    """Stands for a person at the page, which the browser tests drive. Bob puts each ES one frame after Alice."""
    results = open_table(table)
    for entry in (entry for entry in results.entries if entry.result["status"] != "skipped"):
        start = int(entry.path.parent.name.removeprefix("study"))
        es = 34 - start + (reader == "bob")
        results.decide(entry, reader, "corrected", [21 - start, 51 - start], [es])


def test_the_walkthrough_runs(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("echokeyframe.review.launch", review)
    write_studies(Path("pacs"), [6, 8, 10])
    write_studies(Path("pacs-later"), [12])
    page = (ROOT / "docs" / "walkthrough.md").read_text()
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, name, *arguments = shlex.split(line)
        assert program == "echokeyframe"
        status, printed = command(name, *arguments, *QUICK.get(name, []))
        assert status == 0, f"{line}\n{printed}"

    assert [int(row["frame"]) for row in manifest(Path("frames"))] == [11, 24, 15, 28, 13, 26]
    assert [row["readers"] for row in manifest(Path("beats"))] == ["alice"] * 3
    assert len(list(Path("dicom").iterdir())) == 9
    readers = json.loads(Path("readers.json").read_text())["views"]["all"]["figures"]
    assert (readers["ed_bias_frames"], readers["es_bias_frames"]) == (0, -1)
    assert list(Path("readers").glob("*.png"))
    assert json.loads(Path("after.json").read_text())["views"]["all"]["clips"] == 1
    tuned = [entry for entry in open_table("tuned.csv").entries if entry.result["status"] != "skipped"]
    assert [entry.model for entry in tuned] == ["lab"] * 4
