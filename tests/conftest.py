import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import echokeyframe
from echokeyframe.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# Tests run side by side, so each keeps to one thread, and so do the processes that it starts.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def detect():
    return echokeyframe.load(device="cpu")


@pytest.fixture(scope="session")
def cine():
    """Three beats, with none near an edge."""
    return echokeyframe.simulate(34, view="A4C", n_frames=54, frames_per_cycle=18, bpm=80, size=256, plain=True)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ECHOKEYFRAME_TEST_DATA")
    if not folder or not Path(folder, "clips.jsonl").exists():
        pytest.skip("set ECHOKEYFRAME_TEST_DATA to the folder of real clips")
    return Path(folder).resolve()


@pytest.fixture
def command(capsys):
    """Runs `echokeyframe ...` in this process, and gives its exit status and all that it printed."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
