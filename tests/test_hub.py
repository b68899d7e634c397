import json
import os
import re
import tomllib

import pytest
from gradio_client import Client, handle_file
from huggingface_hub import ModelCard, SpaceCard
from support.common import ROOT, background, free_port, python, wait_for_port
from support.stand_in_hub import StandInHub

import echokeyframe
from echokeyframe import example_path

MODELS = ("compact", "frameone", "lmp")
PUSH_ALL = """
import sys
import echokeyframe
from echokeyframe.cli import main
from huggingface_hub import ModelCard
main(["push", "me/compact", "--model", "compact"])
echokeyframe.load("frameone").push_to_hub("me/frameone")
echokeyframe.load("lmp").model.push_to_hub("me/lmp", private=False)
main(["push", "me/changing", "--model", "compact", "--public"])
main(["push", "me/changing", "--model", "lmp"])
main(["push", "me/demo", "--space"])

lmp = echokeyframe.load("lmp").model
lmp.push_to_hub("me/edited")
card = ModelCard.load("me/edited")
card.text += "\\n## Our notes\\n\\nWritten on the Hub.\\n"
card.push_to_hub("me/edited")
lmp.toward_es.mul_(2)
lmp.push_to_hub("me/edited", tags=["ours"], max_shard_size="150KB")
print(echokeyframe.open_detector("me/edited").network.__class__.__name__)

sys.stderr = sys.stdout
print(main(["push", "unpaid/demo", "--space"]))
lmp.config.card["license"] = "no-such-licence"
lmp.save_pretrained(sys.argv[1])
print(main(["push", "me/rejected", "--model", sys.argv[1]]))
"""
LOAD_ALL = """
import json, sys
from transformers import pipeline
{}
loaded = [pipeline("echo-keyframe", model=repo, revision=commit, **options) for repo, commit in json.loads(sys.argv[2])]
print(json.dumps([detect(sys.argv[1]) for detect in loaded]))
"""


def environment(url, home):
    return os.environ | {"HF_ENDPOINT": url, "HF_HOME": str(home), "HF_TOKEN": "dummy", "HF_HUB_DISABLE_XET": "1"}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with StandInHub() as hub:
        home = tmp_path_factory.mktemp("owner")
        hub.printed = python("-c", PUSH_ALL, home / "model", env=environment(hub.url, home), cwd=ROOT)
        yield hub
        hub.shutdown()


def test_new_repos_are_private_and_hold_nothing_local(hub):
    is_private = {
        repo: asked.get("private") or asked.get("visibility") == "private" for repo, asked in hub.created.items()
    }
    assert is_private == {
        "me/compact": True,
        "me/frameone": True,
        "me/lmp": False,
        "me/changing": False,
        "me/demo": True,
        "me/edited": True,
    }
    for name in MODELS:
        files = hub.files(f"me/{name}")
        assert set(files) == {
            "README.md",
            "config.json",
            "model.safetensors",
            "modeling_echokeyframe.py",
            "model.onnx",
            "processor_config.json",
        }
        assert not any(str(ROOT).encode() in data or b"site-packages" in data for data in files.values())
        card = ModelCard(files["README.md"].decode())
        assert card.data.license == echokeyframe.load(name).model.config.card["license"]
        assert "not a medical device" in card.text


def test_a_second_push_keeps_edits_and_leaves_no_old_weights_or_figures(hub):
    files = hub.files("me/edited")
    card = ModelCard(files["README.md"].decode())
    assert "model.safetensors" not in files
    assert "model.safetensors.index.json" in files
    assert "OnnxNetwork" in hub.printed
    assert "ours" in card.data.tags
    assert all(text in card.text for text in ("Written on the Hub.", "None were measured."))


def test_refusals_are_explained_and_leave_no_repo(hub):
    assert re.search(r"unpaid/demo: the Hub answered 402: .* needs a paid account.*\n2\n", hub.printed)
    assert re.search(r"me/rejected: the Hub rejects the card's metadata.*known licence.*\n2\n", hub.printed)
    assert "me/rejected" not in hub.created


def test_pushed_models_load_in_a_fresh_process_and_then_offline(hub, tmp_path):
    first_commit = next(iter(hub.commits["me/changing"]))
    wanted = json.dumps(
        [*((f"me/{name}", None) for name in MODELS), ("me/changing", first_commit), ("me/changing", None)]
    )
    expected = [echokeyframe.load(name)(example_path()) for name in (*MODELS, "compact", "lmp")]
    env = environment(hub.url, tmp_path)
    imported = LOAD_ALL.format("import echokeyframe; options = {}")
    assert json.loads(python("-c", imported, example_path(), wanted, env=env)) == expected
    asked = len(hub.requests)
    assert json.loads(python("-c", imported, example_path(), wanted, env=env | {"HF_HUB_OFFLINE": "1"})) == expected
    assert len(hub.requests) == asked


def test_a_process_that_has_not_imported_the_package(hub, detect, tmp_path):
    code = LOAD_ALL.format(
        "from transformers import AutoProcessor\n"
        "options = {'trust_remote_code': True}\n"
        "assert type(AutoProcessor.from_pretrained('me/compact', **options)).__name__ == 'EchoKeyframeProcessor'"
    )
    printed = python("-c", code, example_path(), '[["me/compact", null]]', env=environment(hub.url, tmp_path))
    assert json.loads(printed) == [detect(example_path())]


def test_the_cards_snippets_run(hub, tmp_path):
    snippets = [
        re.search(r"```python\n(.*?)```", hub.files(f"me/{name}")["README.md"].decode(), re.DOTALL)[1]
        for name in MODELS
    ]
    results = [echokeyframe.load(name)(example_path()) for name in MODELS]
    printed = python("-c", "\n".join(snippets), env=environment(hub.url, tmp_path))
    assert printed.splitlines() == [f"{result['ed_frames']} {result['es_frames']}" for result in results]


def test_a_dry_run_sends_nothing(command, monkeypatch):
    monkeypatch.delattr("echokeyframe.publishing.upload")
    status, printed = command("push", "me/dry", "--dry-run")
    assert status == 0
    assert all(text in printed for text in ("private model repo me/dry", "model.onnx", 'load("me/dry")'))


def test_the_spaces_uploaded_files_start_and_answer(hub, detect, tmp_path):
    for name, data in hub.files("me/demo").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert SpaceCard.load(tmp_path / "README.md").data.app_file == "app.py"
    assert python("-c", "import echokeyframe; print(echokeyframe.__file__)", cwd=tmp_path).startswith(str(tmp_path))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (tmp_path / "requirements.txt").read_text().splitlines()[1:] == project["dependencies"] + project[
        "optional-dependencies"
    ]["demo"]
    port = free_port()
    with background(
        "app.py",
        cwd=tmp_path,
        env=os.environ | {"GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": str(tmp_path / "uploads")},
    ) as space:
        wait_for_port(space, port)
        client = Client(f"http://127.0.0.1:{port}", verbose=False, analytics_enabled=False)
        assert (
            client.predict(handle_file(example_path()), api_name="/detect")["events"]
            == detect(example_path())["events"]
        )
