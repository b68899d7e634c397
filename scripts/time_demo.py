"""Time a running demo in headless Chromium, from choosing a 200-frame file to its keyframes on screen.

python scripts/time_demo.py [http://127.0.0.1:7860]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

import echokeyframe
from echokeyframe.benchmark.samples import sample_frames, write_sample
from echokeyframe.benchmark.timing import time_call

QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def time_upload(browser: Browser, url: str, path: Path) -> float:
    page = browser.new_page()
    page.goto(url)
    upload = page.locator("#upload input[type=file]")
    upload.wait_for(state="attached")
    page.wait_for_timeout(1500)
    start = time.perf_counter()
    upload.set_input_files(path)
    page.wait_for_function("document.querySelector('#keyframes img')?.complete")
    seconds = time.perf_counter() - start
    page.locator("#video video").wait_for()
    page.close()
    return seconds


url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:7860"
detect, frames = echokeyframe.load(), sample_frames(200, 800, 600)
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
    for file_format in ("DICOM jpeg", "H.264 MP4"):
        clip = write_sample(Path(folder, file_format), frames, file_format)
        call = time_call(lambda clip=clip: detect(clip))
        page = median(time_upload(chromium, url, clip) for _ in range(3))
        print(f"{file_format}, {clip.stat().st_size / 1e6:.0f} MB: pipeline {call:.2f} s, page {page:.2f} s")
