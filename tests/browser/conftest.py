"""One Chromium, and one tab, for every test of the demo and the review."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from browser.tab import Tab

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def only_tab():
    chromium = os.environ.get("ECHOKEYFRAME_TEST_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on PATH, or ECHOKEYFRAME_TEST_BROWSER")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER).new_page(has_touch=True)
        page.set_default_timeout(60_000)
        yield Tab(page)


@pytest.fixture
def tab(only_tab):
    yield only_tab
    faults = only_tab.faults.copy()
    only_tab.reset()
    assert faults == []


@pytest.fixture(scope="package")
def numbered(cine):
    """Frames whose top left corner has the grey level 4 x their index, so that a test can see which is on screen."""
    frames = cine.frames.copy()
    frames[:, :16, :16] = 4 * np.arange(len(frames))[:, None, None]
    return frames
