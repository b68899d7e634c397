import os
import re
import zipfile

import pytest
from support.common import ROOT, python
from support.training import fresh_accelerator  # noqa: F401

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("hub_configs/*/README.md"))]


def page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text()], ids=page_name)
def test_python_snippets_run(page, tmp_path, monkeypatch):
    """Blocks marked `py` need a server or a repo, and the Hub and demo tests cover them."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(snippet, names)
    assert "echokeyframe" in names


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_wheel_holds_everything_that_detection_needs(tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert {
            "echokeyframe/py.typed",
            "echokeyframe/__init__.pyi",
            "echokeyframe/hub/card_template.md",
            "echokeyframe/weights/compact/model.onnx",
            "echokeyframe/demo/static/page.js",
            "echokeyframe/weights/lmp/README.md",
        } <= set(wheel.namelist())
    code = """
import sys
sys.modules.update(dict.fromkeys(["accelerate", "datasets", "evaluate", "gradio", "pydantic"]))
import echokeyframe.cli
print(echokeyframe.__file__)
sys.stderr = sys.stdout
try:
    echokeyframe.KeyframeMetric
except echokeyframe.EchoKeyframeError as error:
    print("The metric:", error)
print([echokeyframe.cli.main(call) for call in (["detect", "--example"], ["train"], ["demo"])])
"""
    printed = python("-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert printed.startswith(str(tmp_path))
    assert "The metric: This needs the 'train' extra" in printed
    assert printed.endswith("[0, 2, 2]\n")
    assert all(f'pip install ".[{extra}]"' in printed for extra in ("train", "demo"))
