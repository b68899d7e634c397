import json
import sys
import time

import pytest

from echokeyframe.benchmark import Measurement
from echokeyframe.benchmark.samples import FORMATS
from echokeyframe.benchmark.timing import time_call, time_python


def test_each_model_and_format_is_measured(command, tmp_path, monkeypatch):
    monkeypatch.setattr("echokeyframe.benchmark.calls.time_call", lambda work, *_: time_call(work, 1e-9))
    suites = ("models", "formats", "ecg", "live")
    status, printed = command("benchmark", "--quick", "--only", *suites, "--output", tmp_path / "times.json")
    rows = json.loads((tmp_path / "times.json").read_text())
    assert status == 0
    assert [row["case"].split(",")[0] for row in rows][:-4] == ["compact", "frameone", "lmp", *FORMATS]
    assert [row["unit"] for row in rows][-4:] == ["s", "s", "frames", "F1"]
    assert all(row["value"] > 0 and row["case"] in printed for row in rows)


def test_a_slow_first_call_does_not_count_and_a_faster_case_scores_above_one(monkeypatch):
    now = [0.0]
    durations = iter([1.0, *[0.125] * 20])
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    seconds = time_call(lambda: now.__setitem__(0, now[0] + next(durations)))
    assert Measurement("ours", seconds, "theirs", 0.5).ratio == 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_peak_memory_is_that_of_the_command_alone():
    assert 150 < time_python(["-c", "b'x' * 150_000_000"]).peak_mb < 200
