import base64
import http.client
import json
import os
import signal
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect
from support import files
from support.common import background, free_port, wait_for_port, wait_until
from support.training import forget_accelerator, write_recipe

from browser.tab import PHONE
from echokeyframe.clip import Box
from echokeyframe.demo import analysis, app, running, uploads
from echokeyframe.notices import Notice
from echokeyframe.result import Keyframe, build_result
from echokeyframe.tables import read_labels

ED, ES = [3, 21, 39], [10, 28, 46]


@pytest.fixture(scope="module")
def upload_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="module")
def url(upload_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(upload_folder))
        patch.setattr(uploads, "_SWEEP_EVERY_S", 0.2)
        with running(port=free_port()) as address:
            yield address


@pytest.fixture
def demo(tab, url):
    if tab.page.url != url:
        tab.page.goto(url)
    expect(tab["#editor"]).not_to_have_attribute("inert", "")
    tab.click("Clear")
    tab["#model"].select_option("compact")
    tab.questions.clear()
    return tab


@pytest.fixture
def loop(numbered, tmp_path):
    return files.dicom(tmp_path / "IM0001", numbered)


@pytest.fixture
def open_known(demo, loop, monkeypatch):
    """Opens the loop with these events, whatever the weights would find."""
    real_open = analysis.Analyst.open

    def open_with(ed=ED, es=ES, after_gap=None, notices=()):
        events = sorted([(frame, "ED") for frame in ed] + [(frame, "ES") for frame in es])
        keyframes = [Keyframe(kind, frame, 0.9, frame == after_gap) for frame, kind in events]

        def known_open(*arguments):
            opened = real_open(*arguments)
            result = build_result(opened.clip, keyframes, Box(*opened.detected["crop"]), "A4C", notices)
            return replace(opened, detected=result, marked=result)

        monkeypatch.setattr(analysis.Analyst, "open", known_open)
        choose(demo, loop)
        demo.expect_clip(loop.name)

    return open_with


def choose(tab, path):
    tab["#upload"].set_input_files(path)


def drop(tab, path):
    tab["#stage"].evaluate(
        """(stage, [name, base64]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt())], name));
            stage.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
        }""",
        [path.name, base64.b64encode(path.read_bytes()).decode()],
    )


def download(tab, kind, folder):
    with tab.page.expect_download() as started:
        tab.click(f"Download {kind}")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def api_client(url):
    # The default timeout of 5 s is too short on a busy machine.
    return Client(url, verbose=False, analytics_enabled=False, download_files=False, httpx_kwargs={"timeout": 120})


def begin_upload(url, path):
    """Sends the start of a file, and gives the open connection."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    start = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="half.dcm"\r\n\r\n' + bytes(200_000)
    headers = {"Content-Type": "multipart/form-data; boundary=edge", "Content-Length": "9000000"}
    connection.request("POST", path, start, headers)
    return connection


def test_an_upload_shows_the_pipelines_result_and_stays_off_the_disk(demo, loop, detect, upload_folder):
    result = detect(loop)
    choose(demo, loop)
    demo.expect_clip("IM0001 · compact")
    assert demo.marks == (result["ed_frames"], result["es_frames"])
    expect(demo["#beats tbody tr"]).to_have_count(len(result["beats"]))
    demo.expect_text("#trust", "confidence")
    assert len(demo["#curve polyline"].get_attribute("points").split()) == result["n_frames"]
    demo.assert_fits("#stage", "#timeline", "#controls", "#verdict")
    assert not [path for path in files_in(upload_folder) if path.stat().st_size == loop.stat().st_size]


def test_only_the_latest_choice_is_shown_and_it_is_named_with_its_model(demo, loop, cine, tmp_path):
    second = files.video(tmp_path / "second.mp4", cine.frames[:30])
    demo.add_latency(300)
    choose(demo, loop)
    demo.click("Simulated PLAX")
    drop(demo, second)
    demo["#model"].select_option("frameone")
    demo.expect_clip("second.mp4 · frameone")
    demo.press("End")
    expect(demo["#picture"]).to_be_visible()
    demo.page.wait_for_timeout(700)  # Time for any earlier answer to arrive.
    demo.expect_clip("second.mp4 · frameone")
    assert demo.frame == 29


def test_a_second_file_that_is_dropped_is_analysed(demo, open_known, cine, tmp_path):
    open_known()
    drop(demo, files.video(tmp_path / "second.mp4", cine.frames))
    demo.expect_clip("second.mp4")


def test_corrections_are_not_discarded_without_a_question(demo, open_known, tmp_path):
    open_known()
    demo.press("Shift+ArrowRight")
    demo.agrees = False
    demo["#model"].select_option("lmp")
    demo.click("Clear")
    demo.click("Simulated AF")
    with demo.page.expect_event("dialog"):
        demo.page.evaluate("location.reload()")
    assert demo.questions == ["confirm", "confirm", "confirm", "beforeunload"]
    assert (demo.marks, demo["#model"].input_value()) == (([4, 21, 39], ES), "compact")
    download(demo, "CSV", tmp_path)
    demo.click("Clear")
    assert (len(demo.questions), demo.marks) == (4, ([], []))


def test_moving_an_event_keeps_the_gap_the_rate_and_the_warnings(demo, open_known, tmp_path):
    warning = Notice("heart_in_part", "A beating heart is in view for only part of the clip.")
    open_known([2, 14, 44], [7, 19, 49], after_gap=44, notices=[warning])
    headline = demo["#headline"].inner_text()
    demo.press("4", "3", "d")
    demo.expect_text("#beats tbody tr:last-child td:nth-child(2)", "43")
    assert (demo["#headline"].inner_text(), demo["#notes"].inner_text()) == (headline, warning.text)
    expect(demo["#gaps span"]).to_have_count(1)
    saved = json.loads(download(demo, "JSON", tmp_path).read_text())
    assert [beat["next_ed_frame"] for beat in saved["beats"]] == [14, None, None]
    assert saved["flags"] == [warning.flag]


def test_quick_keys_on_a_slow_link_act_on_what_is_on_screen(demo, open_known, loop, tmp_path):
    open_known()
    demo.add_latency(300)
    demo.press("w", "Home", *["ArrowRight"] * 50)
    assert demo.frame == 50
    expect(demo["#picture"]).to_be_visible()
    assert demo.brightest(4, 4, 1, 1) == pytest.approx(4 * 50, abs=1)
    demo.press("ArrowLeft", "s", "9", "9", "9")
    assert demo.frame == 53
    demo.press("d", "Home", "ArrowDown", "Delete")
    [label] = read_labels(str(download(demo, "CSV", tmp_path))).clips
    assert (label.path, label.ed_frames, label.es_frames) == (loop, [21, 39, 53], [10, 28, 49])


def test_every_edit_can_be_undone(demo, open_known):
    open_known()
    demo.press("ArrowDown", "Delete")
    demo.expect_text("#notes", "two ED marks in a row")
    demo.press("ArrowRight", "s", "x")
    assert demo.marks == ([11, 28, 46], ED)
    demo.press("ArrowRight", "Shift+D")
    assert demo.marks == ([11, 12, 28, 46], ED)
    demo.press("n")
    demo.expect_text("#headline", "No heartbeat")
    demo.press("z", "Control+z", "z", "z", "z", "z")
    assert (demo.marks, demo.frame) == ((ED, ES), 10)
    demo.press(*["Shift+ArrowLeft"] * 9)
    assert demo.marks == (ED, [4, 28, 46])


def test_downloads_are_trained_on(demo, open_known, loop, cine, command, tmp_path, monkeypatch):
    open_known()
    demo.press("ArrowRight", "d", "Enter")
    download(demo, "CSV", tmp_path)
    choose(demo, lung := files.video(tmp_path / "1.2.840.7", cine.frames[::-1]))
    demo.expect_clip(lung.name)
    demo.press("n")
    labels = [tmp_path / "IM0001.csv", download(demo, "JSON", tmp_path)]
    assert labels[1].name == "1.2.840.7.json"
    clips = [clip for path in labels for clip in read_labels(str(path)).clips]
    assert [(clip.path, clip.ed_frames, clip.complete) for clip in clips] == [
        (loop, [4, 21, 39], True),
        (lung, [], True),
    ]

    recipe = write_recipe(tmp_path, data=[], steps=1, batch_size=2)
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    try:
        status, printed = command(
            "train", recipe, "--data", labels[0], "--data", labels[1], "--output", tmp_path / "run"
        )
    finally:
        forget_accelerator()
    assert status == 0, printed
    assert (tmp_path / "run/model.safetensors").exists()


def test_a_clip_and_its_edits_outlast_other_callers_and_a_lost_connection(demo, open_known, url, tmp_path):
    open_known()
    demo.press("Shift+ArrowRight")
    for _ in range(52):
        call = json.dumps({"data": [None, "compact"]}).encode()
        request = urllib.request.Request(f"{url}gradio_api/call/detect", call, {"Content-Type": "application/json"})
        event = json.load(urllib.request.urlopen(request))["event_id"]
        assert b"No file was sent" in urllib.request.urlopen(f"{request.full_url}/{event}").read()
    demo.page.context.set_offline(True)
    demo.press("Shift+ArrowRight")
    demo.click("Download CSV")
    demo.expect_text("#message", "does not answer")
    demo.page.context.set_offline(False)
    assert json.loads(download(demo, "JSON", tmp_path).read_text())["ed_frames"] == [5, 21, 39]


def test_the_first_example_has_whole_beats_and_af_is_irregular(demo):
    demo["#examples button"].first.click()
    demo.expect_text("#headline", "bpm")
    assert demo["#beats tbody tr"].count() >= 2
    demo.click("Simulated AF")
    demo.expect_clip("simulated_af.mp4")
    assert "irregular" in demo["#beats"].inner_text()


def test_playback_shows_each_event_on_its_own_frame_only(demo, open_known):
    open_known()
    demo.press("End")
    expect(demo["#picture"]).to_be_visible()
    demo.press("Space")
    shown = demo.page.evaluate(
        """async () => {
            const shown = {};
            while (!(46 in shown && 3 in shown)) {
                await new Promise(requestAnimationFrame);
                shown[document.getElementById("frame").value] = document.getElementById("badge").textContent;
            }
            return shown;
        }"""
    )
    demo.press("Space")
    marked = {int(frame): badge for frame, badge in shown.items() if badge}
    assert marked == dict.fromkeys(ED, "ED") | dict.fromkeys(ES, "ES")


def test_a_phone_in_dark_mode_fits_and_works_by_touch(demo, open_known, url):
    demo.page.set_viewport_size(PHONE)
    demo.page.emulate_media(color_scheme="dark")
    open_known()
    demo.page.evaluate("scrollTo(0, 0)")
    demo.assert_fits("#headline", "#stage", "#timeline", "#controls", "#verdict")
    text_colour = demo["#headline"].evaluate("headline => getComputedStyle(headline).color.match(/\\d+/g).map(Number)")
    assert min(text_colour) > 200

    y = demo["#marks .ED"].first.bounding_box()["y"] + 10
    demo.swipe(y, *(demo.place_of(frame, 54) for frame in (21, 23, 25)))
    expect(demo["#picture"]).to_have_attribute("aria-label", "ED frame 25")
    assert demo.marks == ([3, 25, 39], ES)
    for label in ("Undo", "Next frame", "Move ED here", "Next event", "Delete", "Add ES here", "Accept"):
        demo.page.get_by_role("button", name=label).tap()
    assert demo.marks == ([3, 22, 39], ES)
    expect(demo["#accept"]).to_have_attribute("aria-pressed", "true")


def test_no_name_is_shown_until_the_whole_picture_is_asked_for(demo, cine, tmp_path):
    screens = files.on_screen(cine.frames)
    choose(demo, files.dicom(tmp_path / "frozen.dcm", screens[:1].repeat(20, 0)))
    demo.expect_text("#stage-note", "Whole picture")
    expect(demo["#picture"]).to_be_hidden()
    demo.press("w")
    expect(demo["#picture"]).to_be_visible()
    assert demo.brightest(20, 22, 120, 20) > 200

    choose(demo, files.dicom(tmp_path / "moving.dcm", screens))
    demo.expect_clip("moving.dcm")
    assert demo["#picture"].evaluate("canvas => canvas.height") < 300


def test_files_that_cannot_be_used_say_why_and_names_stay_text(demo, loop, tmp_path, monkeypatch):
    (broken := tmp_path / "<b>${x}.dcm").write_bytes(loop.read_bytes()[:5000])
    choose(demo, broken)
    demo.expect_text("#stage-note", "<b>${x}.dcm: ")
    expect(demo["#download-csv"]).to_be_disabled()
    monkeypatch.setattr(analysis, "MAX_FRAMES", 53)
    choose(demo, loop)
    demo.expect_text("#stage-note", "up to 53 frames")
    monkeypatch.setattr(app, "_MAX_UPLOAD_BYTES", 1000)
    choose(demo, broken)
    demo.expect_text("#stage-note", "files of up to")


def test_five_callers_at_once_each_get_their_own_result(url, upload_folder, cine, detect, tmp_path):
    clips = []
    for visitor in range(5):
        (tmp_path / str(visitor)).mkdir()
        clips.append(files.dicom(tmp_path / str(visitor) / "loop.dcm", cine.frames[3 * visitor :]))
    client = api_client(url)
    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda clip: client.predict(handle_file(clip), "compact", api_name="/detect"), clips))
    client.close()
    for result, clip in zip(results, clips, strict=True):
        assert (result["source"], result["beats"]) == ("loop.dcm", detect(clip)["beats"])
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{url}gradio_api/file={next(Path(upload_folder).rglob('loop.dcm'))}")


def test_an_upload_that_is_broken_off_is_deleted(url, upload_folder, monkeypatch):
    before = len(files_in(upload_folder))
    connections = [begin_upload(url, path) for path in ("/editor/reel?name=a&model=compact", "/gradio_api/upload")]
    wait_until(lambda: len(files_in(upload_folder)) > before)
    for connection in connections:
        connection.close()
    monkeypatch.setattr(uploads, "UPLOAD_LIFE_S", 0)
    wait_until(lambda: not files_in(upload_folder), seconds=20)


def test_stalled_uploads_do_not_shut_other_visitors_out(url, monkeypatch):
    monkeypatch.setattr(app, "_LONGEST_SILENCE_S", 0.1)
    for connection in [begin_upload(url, "/editor/reel?name=a&model=compact") for _ in range(6)]:
        assert json.load(connection.getresponse()) == {"problem": "The upload was broken off."}
        connection.close()


def test_stopping_the_demo_deletes_its_uploads_and_those_of_one_that_was_killed(loop, tmp_path):
    abandoned = tmp_path / "temporary/echokeyframe-uploads-old"
    abandoned.mkdir(parents=True)
    (abandoned / "loop.dcm").touch()
    os.utime(abandoned, (0, 0))
    port, environment = free_port(), os.environ | {"GRADIO_TEMP_DIR": str(abandoned.parent)}
    with background("-m", "echokeyframe", "demo", "--port", port, env=environment) as server:
        wait_for_port(server, port)
        client = api_client(f"http://127.0.0.1:{port}")
        assert client.predict(handle_file(loop), api_name="/detect")["n_frames"] == 54
        client.close()
        unfinished = begin_upload(client.src, "/gradio_api/upload")
        wait_until(lambda: len(files_in(abandoned.parent)) >= 2)
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
        unfinished.close()
    assert files_in(abandoned.parent) == []


def test_private_defaults(url):
    config = json.load(urllib.request.urlopen(f"{url}config"))
    assert (config["analytics_enabled"], config["run_history"], config["max_file_size"]) == (False, False, 500 * 2**20)
    assert list(json.load(urllib.request.urlopen(f"{url}gradio_api/info"))["named_endpoints"]) == ["/detect"]
