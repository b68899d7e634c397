import json
import os
import shutil
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect, sync_playwright
from support import files
from support.common import background, free_port, wait_for_port

from echokeyframe.data.sources import load_sources, parse_source

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="module")
def url(uploads):
    port = free_port()
    with background(
        "-m", "echokeyframe", "demo", "--port", port, env=os.environ | {"GRADIO_TEMP_DIR": str(uploads)}
    ) as server:
        wait_for_port(server, port)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def page(url):
    chromium = os.environ.get("ECHOKEYFRAME_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on PATH, or ECHOKEYFRAME_TEST_BROWSER")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER).new_page()
        outside = []
        page.route(
            lambda address: not address.startswith(url),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        expect.set_options(timeout=60_000)
        page.goto(url)
        yield page
        assert outside == []


def test_upload_correct_download_and_a_broken_file(page, cine, detect, tmp_path):
    loop = files.dicom(tmp_path / "IM0001", cine.frames)
    result = detect(loop)
    beat = result["beats"][0]
    page.locator("#upload input[type=file]").set_input_files(loop)
    rows = page.locator("#beats tbody tr")
    expect(rows).to_have_count(len(result["beats"]))
    assert rows.first.locator("td").all_inner_texts()[1:3] == [str(beat["ed_frame"]), str(beat["es_frame"])]
    expect(page.locator("#keyframes img")).to_have_count(len(result["events"]))
    expect(page.locator("#video video")).to_be_visible()

    moved = beat["es_frame"] + 2
    page.locator("#slider input[type=range]").fill(str(moved - 1))
    expect(page.locator("#frame img")).to_have_attribute("alt", f"frame {moved - 1}")
    page.get_by_role("button", name="Frame ▶").click()
    expect(page.locator("#frame img")).to_have_attribute("alt", f"frame {moved}")
    page.get_by_role("button", name="Move nearest event here").click()
    expect(rows.first.locator("td").nth(2)).to_have_text(str(moved))
    corrected = [moved if frame == beat["es_frame"] else frame for frame in result["es_frames"]]
    for kind in ("CSV", "JSON"):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Download {kind}").click()
        download.value.save_as(labels := tmp_path / download.value.suggested_filename)
        [row], _ = load_sources([parse_source(str(labels))], tmp_path)
        assert (row["path"], row["ed_frames"], row["es_frames"]) == (str(loop), result["ed_frames"], corrected)

    page.get_by_role("button", name="Delete this event").click()
    expect(page.locator("#summary")).to_contain_text("two ED marks in a row")
    page.get_by_role("button", name="Add ES").click()
    expect(page.locator("#summary")).not_to_contain_text("in a row")

    (broken := tmp_path / "broken.dcm").write_bytes(loop.read_bytes()[:5000])
    page.locator("#upload").get_by_label("Clear").click()
    page.locator("#upload input[type=file]").set_input_files(broken)
    expect(page.locator("#summary")).to_contain_text("broken.dcm: the file is cut off")
    expect(rows).to_have_count(0)


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("button", name="Simulated PLAX").click()
    expect(page.locator("#frame img")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("#frame img").bounding_box()["width"] > 250


def test_examples_models_and_no_heartbeat(page, cine, tmp_path):
    page.get_by_role("button", name="Simulated PLAX").click()
    expect(page.locator("#summary")).to_contain_text("simulated_plax.mp4")
    expect(page.locator("#curve img")).to_be_visible()
    before = page.locator("#curve img").get_attribute("src")
    page.get_by_label("frameone").check()
    expect(page.locator(f'#curve img:not([src="{before}"])')).to_be_visible()
    page.locator("#upload input[type=file]").set_input_files(
        files.video(tmp_path / "frozen.mp4", cine.frames[:1].repeat(20, 0))
    )
    expect(page.locator("#summary")).to_contain_text("No heartbeat found")


def test_five_visitors_at_once_each_get_their_own_result(url, uploads, cine, detect, tmp_path):
    clips = []
    for visitor in range(5):
        (tmp_path / str(visitor)).mkdir()
        clips.append(files.dicom(tmp_path / str(visitor) / "loop.dcm", cine.frames[3 * visitor :]))

    def visit(clip):
        return Client(url, verbose=False, analytics_enabled=False).predict(
            handle_file(clip), "compact", api_name="/detect"
        )

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(visit, clips)) == [detect(clip) | {"source": "loop.dcm"} for clip in clips]
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{url}/gradio_api/file={next(Path(uploads).rglob('loop.dcm'))}")


def test_private_defaults(url):
    config = json.load(urllib.request.urlopen(f"{url}/config"))
    assert (config["analytics_enabled"], config["run_history"], config["max_file_size"]) == (False, False, 500 * 2**20)
    assert list(json.load(urllib.request.urlopen(f"{url}/gradio_api/info"))["named_endpoints"]) == ["/detect"]
