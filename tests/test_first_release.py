"""What users stored with release 0.1.0, and the programs in its docs, still work. Both are read from git's history."""

import io
import json
import re
import shlex
import shutil
import subprocess
import tarfile

import pytest
from support.common import ROOT, assert_same_events
from transformers import AutoModel, AutoProcessor, pipeline

import echokeyframe
from echokeyframe import example_path
from echokeyframe.hub import BUNDLED

RELEASE = "b929fae"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    paths = ["README.md", "docs", "src/echokeyframe/weights", "tests/stored_outputs"]
    archive = shutil.which("git") and subprocess.run(["git", "archive", RELEASE, *paths], cwd=ROOT, capture_output=True)
    if not archive or archive.returncode:
        pytest.skip(f"needs a git clone whose history reaches {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def blocks(release, language):
    pages = [release / "README.md", *release.glob("docs/*.md"), *release.glob("src/echokeyframe/weights/*/README.md")]
    return [block for page in pages for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("name", BUNDLED)
def test_its_checkpoints_give_their_stored_outputs(name, release, tmp_path):
    folder = release / "src/echokeyframe/weights" / name
    stored = json.loads((release / f"tests/stored_outputs/{name}.json").read_text())
    processor, model = AutoProcessor.from_pretrained(folder), AutoModel.from_pretrained(folder)
    inputs = processor(example_path(), return_tensors="pt")
    model.save_pretrained(tmp_path)
    results = [
        pipeline("echo-keyframe", model=str(folder), device="cpu")(example_path(), return_curves=True),
        echokeyframe.open_detector(folder, "cpu")(example_path(), return_curves=True),
        echokeyframe.open_detector(tmp_path, "cpu")(example_path(), return_curves=True),
        *processor.post_process_keyframes(model(**inputs), inputs, return_curves=True),
    ]
    for result in results:
        assert_same_events(result, stored["ed_frames"], stored["es_frames"], within=0)
        assert result["curves"]["phase"] == pytest.approx(stored["phase"], abs=0.02)
    assert (tmp_path / "README.md").read_text() == str(model.card())
    assert model.config.card["figures"] in str(model.card())


def test_its_python_snippets_run(release, tmp_path, monkeypatch):
    """Its two blocks that are marked `py` need a server or a repo, and the Hub and demo tests make the same calls."""
    monkeypatch.chdir(tmp_path)
    snippets = blocks(release, "python")
    assert len(snippets) == 8
    for snippet in snippets:
        exec(snippet, {})


def test_its_commands_are_still_understood(release, command, monkeypatch):
    """Most name data that only a user has, so they are parsed and not run. Each command has its own tests."""
    lines = "\n".join(blocks(release, "sh")).replace("$(printf -- '--data %s ' $SETS)", "--data $SETS")
    calls = [shlex.split(call, comments=True) for call in re.findall(r"\bechokeyframe ([a-z]+\b.*)", lines)]
    calls = [call for call in calls if call != ["source"]]
    assert len(calls) > 25
    for name in {call[0] for call in calls}:
        monkeypatch.setattr(f"echokeyframe.cli.{name}.run", lambda _: 0)
    assert [command(*call)[0] for call in calls] == [0] * len(calls)
