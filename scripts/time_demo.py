"""Time the demo and the review in headless Chromium, from a reader's action to the picture on screen.

python scripts/time_demo.py
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from echokeyframe import demo, review
from echokeyframe.benchmark.samples import sample_frames, write_sample
from echokeyframe.benchmark.timing import time_call
from echokeyframe.detector import open_detector
from echokeyframe.result import Result
from echokeyframe.tables import download_text, identify

QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
TABLE_CLIPS = 20_000
REPEATS = 5
PAUSES_S = (2, 0)
"""How long the reader looks at each clip. With no pause, nothing can be loaded ahead."""
IS_SHOWN = """name => document.getElementById("clip-name")?.textContent.includes(name)
    && !document.getElementById("picture").hidden"""


def time_until_shown(page: Page, act: Callable[[], object], name: str) -> float:
    start = time.perf_counter()
    act()
    page.wait_for_function(IS_SHOWN, arg=name, timeout=120_000)
    return time.perf_counter() - start


def time_upload(page: Page, clip: Path) -> float:
    page.get_by_role("button", name="Clear").click()
    seconds = time_until_shown(page, partial(page.set_input_files, "#upload", clip), clip.name)
    page.keyboard.press("End")
    page.wait_for_selector("#picture")
    return seconds


def write_archive(folder: Path, clip: Path, result: Result) -> Path:
    """A table of links to one clip, named in the order in which they are reviewed."""
    content_id = identify(clip).content_id
    with (table := folder / "results.jsonl").open("w", encoding="utf-8") as lines:
        for number in range(TABLE_CLIPS):
            os.link(clip, folder / (name := f"{number:05d}.dcm"))
            lines.write(download_text(result | {"source": name}, "jsonl", False, False, content_id))
    return table


def time_review(page: Page, table: Path) -> None:
    start = time.perf_counter()
    with review.running(table, "timer") as address:
        time_until_shown(page, partial(page.goto, address), "00000.dcm")
        print(f"Review of {TABLE_CLIPS:,} clips: first picture after {time.perf_counter() - start:.1f} s")
        names = (f"{number:05d}.dcm" for number in range(1, TABLE_CLIPS))
        for pause_s in PAUSES_S:
            waits = []
            for _ in range(REPEATS):
                page.wait_for_timeout(1000 * pause_s)
                waits.append(time_until_shown(page, partial(page.keyboard.press, "Enter"), next(names)))
            print(f"Next clip after a {pause_s} s look: median {median(waits):.2f} s, longest {max(waits):.2f} s")


def main() -> None:
    detect, frames = open_detector(device="cpu"), sample_frames(200, 800, 600)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER).new_page()
        with demo.running() as address:
            page.goto(address)
            for file_format in ("DICOM jpeg", "H.264 MP4"):
                clip = write_sample(Path(folder, file_format), frames, file_format)
                call = time_call(partial(detect, clip))
                shown = median(time_upload(page, clip) for _ in range(3))
                print(f"{file_format}, {clip.stat().st_size / 1e6:.0f} MB: detection {call:.2f} s, page {shown:.2f} s")
        loop = write_sample(Path(folder, "loop"), frames[:80], "DICOM jpeg")
        time_review(page, write_archive(Path(folder), loop, detect(loop)))


if __name__ == "__main__":
    main()
