import json
import math
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echokeyframe.clip import Box, ClipInfo
from echokeyframe.ecg import agreement, cross_check
from echokeyframe.io import read_clip, write_dicom, write_video
from echokeyframe.result import Keyframe, build_result
from echokeyframe.simulation.ecg_trace import DISPLAYS, GREEN, GREY, RED, TEAL, WHITE, draw_trace

R_WAVES = (5, 19, 33)
PLAIN = {
    "colour": GREEN,
    "thickness": 1,
    "left": 0.05,
    "right": 0.9,
    "baseline": 0.88,
    "amplitude": 0.09,
    "cycle_width": 0.22,
    "qrs": "qRs",
    "t_wave": 0.3,
    "wander": 0.05,
    "cursor": "bar",
    "cursor_colour": WHITE,
    "end_marks": False,
    "breathing": False,
}


@pytest.fixture(scope="module")
def sector():
    """A fan of drifting speckle, which ends just above the plain trace."""
    rng = np.random.default_rng(0)
    speckle = cv2.resize(rng.rayleigh(55, (160, 90)).clip(0, 255).astype(np.uint8), (400, 320))
    fan = cv2.ellipse(np.zeros((240, 400), np.uint8), (200, 0), (185, 185), 0, 50, 130, 1, -1)
    return np.stack([speckle[2 * index : 2 * index + 240] * fan for index in range(40)])


def traced(sector, r_waves=R_WAVES, **style):
    return draw_trace(sector, r_waves, **PLAIN | style)


def read(source):
    return read_clip(source, ecg=True).r_wave_frames


def assert_near(found, expected):
    assert found is not None
    assert len(found) == len(expected), found
    assert np.abs(np.subtract(found, expected)).max() <= 1, found


@pytest.mark.parametrize("display", DISPLAYS)
@pytest.mark.parametrize(
    "style",
    [
        {},
        {"colour": GREY, "amplitude": -0.08},
        {"colour": TEAL, "baseline": 0.68, "cursor": "tick", "cursor_colour": RED},
        {"cursor": "gap", "end_marks": True, "qrs": "RS", "thickness": 2},
        {"breathing": True, "baseline": 0.8, "amplitude": -0.08},
    ],
    ids=["plain", "grey and inverted", "across the sector", "gap and end marks", "with breathing"],
)
def test_reads_each_kind_of_display(sector, display, style):
    assert_near(read(traced(sector, display=display, **style)), R_WAVES)


@pytest.mark.parametrize("display", DISPLAYS)
def test_reads_through_compression(sector, display, tmp_path):
    frames = traced(sector, display=display)
    write_dicom(tmp_path / "loop.dcm", frames, 25)
    write_video(tmp_path / "loop.mp4", frames, 25)
    assert_near(read(tmp_path / "loop.dcm"), R_WAVES)
    assert_near(read(tmp_path / "loop.mp4"), R_WAVES)


def test_reads_most_random_styles_and_none_wrongly(sector):
    readings = [read(draw_trace(sector, R_WAVES, seed, amplitude=0.08, cycle_width=0.2)) for seed in range(24)]
    found = [reading for reading in readings if reading]
    assert len(found) >= 20
    for reading in found:
        assert_near(reading, R_WAVES)


@pytest.mark.parametrize("signal", ["flat", "noise", "breathing"])
def test_a_trace_with_no_beats_gives_nothing(sector, signal):
    assert [read(draw_trace(sector, R_WAVES, seed, signal=signal)) for seed in range(8)] == [None] * 8


def test_no_trace_or_no_cursor_gives_nothing(sector):
    strip = traced(sector, display="cursor")[0, 188:]
    still_trace = np.repeat(sector[..., None], 3, -1)
    still_trace[:, 188:] = strip
    assert read(sector) is None
    assert read(still_trace) is None
    assert read(traced(sector, display="growing")[:3]) is None
    assert read(np.zeros((8, 16, 16), np.uint8)) is None


def test_a_trace_that_is_hidden_for_a_beat_gives_nothing(sector):
    frames = traced(sector, display="cursor", cycle_width=0.3)
    frames[:, 188:, 160:230] = 0
    assert read(frames) is None


def test_reads_an_irregular_rhythm_and_a_dark_trace(sector):
    assert_near(read(traced(sector, (3, 12, 26, 36), display="wiped")), (3, 12, 26, 36))
    assert_near(read(~traced(sector, display="growing")), R_WAVES)


@pytest.mark.parametrize("display", ["cursor", "growing"])
def test_reads_a_long_looped_export(sector, display):
    loop = traced(sector[:28], (1, 15), display=display)
    assert_near(read(np.concatenate([loop] * 7)), range(1, 196, 14))


def test_reads_a_trace_that_grows_and_then_scrolls(sector):
    scrolling = traced(sector, display="scrolling", right=0.6, cycle_width=0.21, baseline=0.9)
    # Until frame 12, the line stands still and grows at its speed of 6 pixels a frame.
    for index in range(12):
        scrolling[index, 188:] = scrolling[12, 188:]
        scrolling[index, 188:, 240 - 6 * (12 - index) :] = 0
    assert_near(read(scrolling), R_WAVES)


def test_a_scrolling_trace_is_timed_by_a_still_cursor_but_not_by_a_box(sector):
    frames = traced(sector, display="scrolling", cycle_width=0.21)
    # The trace moves 6 pixels a frame, so it reaches this column 4 frames after its right end.
    frames[:, 202:221, 336] = 255
    assert_near(read(frames), np.add(R_WAVES, 4))
    frames[:, 100:221, 336] = 255
    assert read(frames) is None


def test_reading_the_ecg_leaves_the_events_alone(detect, cine):
    frames = draw_trace(np.pad(cine.frames, ((0, 0), (0, 50), (70, 70))), (9, 27, 45), **PLAIN, display="growing")
    plain, checked = detect(frames, fps=24), detect(frames, fps=24, ecg=True)
    assert plain["r_wave_frames"] is None
    assert_near(checked["r_wave_frames"], (9, 27, 45))
    assert checked["events"] == plain["events"]


def test_needs_no_torch():
    code = "import sys, echokeyframe.ecg; sys.exit('torch' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def check(r_waves, eds, ess, n_frames=100):
    clip = ClipInfo(n_frames=n_frames, source_size=(64, 64), r_wave_frames=r_waves)
    keyframes = sorted([*(Keyframe("ED", f) for f in eds), *(Keyframe("ES", f) for f in ess)], key=lambda k: k.frame)
    notices, factor = cross_check(clip, keyframes)
    assert (factor < 1) == bool(notices) == any(notice.needs_review for notice in notices)
    return notices, agreement(build_result(clip, keyframes, Box(0, 0, 64, 64)))


@pytest.mark.parametrize(
    ("r_waves", "eds", "ess"),
    [
        ((10, 40, 70), (12, 40, 67), (22, 52, 82)),
        ((1, 33, 65, 98), (33, 65), (12, 45, 77)),
        ((33, 65), (1, 33, 65, 98), (12, 45, 77)),
        ((10, 30), (10, 30, 50, 70), (18, 38, 58, 78)),
        (None, (10,), (22,)),
    ],
    ids=["near", "R waves at the edges", "EDs at the edges", "the ECG stops early", "no ECG"],
)
def test_agreement_is_not_flagged(r_waves, eds, ess):
    assert check(r_waves, eds, ess)[0] == []


@pytest.mark.parametrize(
    ("r_waves", "eds", "ess", "words"),
    [
        ((10, 40, 70), (10, 70), (22, 82), "an R wave has no ED near it (frame 40)"),
        ((10, 40, 70), (10, 25, 40, 70), (18, 32, 52, 82), "an ED has no R wave near it (frame 25)"),
        ((0,), (), (0,), "swapped (frame 0)"),
        ((0, 99), (), (), "(frames 0, 99)"),
    ],
    ids=["a missed beat", "an invented beat", "a swap at the edge", "a refusal"],
)
def test_disagreement_is_flagged(r_waves, eds, ess, words):
    (notice,), found = check(r_waves, eds, ess)
    assert notice.flag == "ecg_disagrees"
    assert words in notice.text
    assert not found.agrees


def test_agreement_gives_pairs_and_signed_offsets():
    found = check((10, 40, 70), (12, 39, 77), (22, 52, 88))[1]
    assert (found.pairs, found.lone_eds, found.lone_r_waves) == ([(10, 12), (40, 39)], [77], [70])
    assert (found.offsets, found.tolerance) == ([2, -1, 7], 3)


@given(cycle=st.integers(7, 90), beats=st.integers(1, 5), start=st.integers(0, 6), systole=st.floats(0.28, 0.55))
def test_every_swap_is_flagged(cycle, beats, start, systole):
    eds = tuple(range(start, start + beats * cycle, cycle))
    ess = tuple(ed + round(systole * cycle) for ed in eds)
    n_frames = start + beats * cycle
    assert check(eds, eds, ess, n_frames)[0] == []
    assert check(eds, ess, eds, n_frames)[0]


@pytest.fixture(scope="module")
def real_labels(real_data):
    lines = [line for name in ("clips", "hard") for line in (real_data / f"{name}.jsonl").read_text().splitlines()]
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def real_readings(real_data, real_labels):
    """The clips that were labelled from a trace. Stress loops of half a cycle start on an R wave, and show none."""
    with_trace = [row for row in real_labels if row.get("ed_basis") == "ecg" and row["frames"] >= 0.7 * row["cycle"]]
    return [(row, read(real_data / row["path"])) for row in with_trace]


def test_real_r_waves_match_the_labels(real_readings):
    matching = 0
    for row, r_waves in real_readings:
        tolerance = math.ceil(row["cycle"] / 10)
        for r_wave in r_waves or ():
            if row["span"][0] <= r_wave <= row["span"][1]:
                assert min(abs(r_wave - frame) for frame in row["ed"] + row["unsure"]) <= tolerance, row["path"]
        matching += bool(r_waves) and all(np.abs(np.subtract(r_waves, ed)).min() <= tolerance for ed in row["ed"])
    assert matching >= 0.85 * len(real_readings) > 0


def test_real_swaps_are_flagged(real_readings):
    for row, r_waves in real_readings:
        if r_waves:
            (notice,), _ = check(r_waves, row["es"], row["ed"], row["frames"])
            assert "an ED has no R wave" in notice.text, row["path"]


def test_real_lungs_give_no_r_waves(real_data, real_labels):
    lungs = [row["path"] for row in real_labels if "lung" in row["view"].lower()]
    assert lungs
    assert [path for path in lungs[::10] if read(real_data / path)] == []
