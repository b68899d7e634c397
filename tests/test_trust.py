"""What is not a whole, single, beating heart: fragments, freezes, panels and doubt."""

import cv2
import numpy as np
import pytest
from support.common import assert_same_events

import echokeyframe
from echokeyframe import simulate
from echokeyframe.doubts import REVIEW_BELOW
from echokeyframe.hub import BUNDLED
from echokeyframe.io import write_dicom, write_video


def heart(seed, view="A4C", n_frames=60, frames_per_cycle=20):
    return simulate(seed, view=view, n_frames=n_frames, frames_per_cycle=frames_per_cycle, size=128, plain=True).frames


def test_a_clear_heart_needs_no_review(detect):
    result = detect(echokeyframe.example_path())
    assert (result["needs_review"], result["flags"], result["view"]) == (False, [], "A4C")
    assert REVIEW_BELOW <= result["confidence"] <= 1


def test_three_frames_give_no_beat(detect):
    frames = heart(1, n_frames=50, frames_per_cycle=50)
    for result in detect([frames[start : start + 3] for start in range(0, 48, 4)]):
        assert result["status"] == "no_heartbeat"
        assert len(result["flags"]) == len(result["warnings"])
    assert "too_few_frames" in detect(frames[::8][:3])["flags"]


@pytest.mark.parametrize("length", [5, 6, 8])
def test_a_piece_of_systole_is_not_passed_off_as_a_beat(length, detect):
    frames = heart(1, n_frames=60, frames_per_cycle=50)
    results = detect([frames[start : start + length] for start in range(0, 50, 4)])
    assert not [result for result in results if result["beats"] and not result["needs_review"]]


@pytest.mark.parametrize("at", [22, 27, 33])
def test_a_freeze_does_not_change_the_rate(at, detect, cine):
    frozen = np.insert(cine.frames, [at] * 5, cine.frames[at], axis=0)
    plain, result = detect([cine.frames, frozen], fps=cine.fps)
    assert result["heart_rate_bpm"] == pytest.approx(plain["heart_rate_bpm"], rel=0.04)
    assert (result["flags"], result["needs_review"]) == (["freeze"], False)


def test_a_heart_that_the_probe_only_passes_is_found_and_flagged(real_data, detect):
    result = detect(real_data / "hard/usapp_3_18_0.mp4")
    assert result["ed_frames"] == pytest.approx([13, 29, 45], abs=4)
    assert (result["needs_review"], "heart_in_part" in result["flags"]) == (True, True)


def test_a_very_slow_export_is_not_refused(detect):
    cine = simulate(2, view="A4C", n_frames=620, frames_per_cycle=280, size=96, plain=True)
    assert detect(cine.frames)["es_frames"] == pytest.approx(cine.es_frames, abs=28)


def test_a_mouses_rate_is_believed_unless_the_times_are_those_of_playback(detect, cine, tmp_path):
    write_dicom(tmp_path / "mouse.dcm", cine.frames, fps=150)
    write_video(tmp_path / "sped_up.mp4", heart(2, frames_per_cycle=8), fps=60, marked=False)
    mouse, sped_up = detect([tmp_path / "mouse.dcm", tmp_path / "sped_up.mp4"])
    assert (mouse["heart_rate_bpm"], mouse["flags"]) == (pytest.approx(500, rel=0.06), [])
    assert (sped_up["flags"], sped_up["needs_review"]) == (["implausible_rate"], False)


@pytest.mark.parametrize("gap", [0, 6])
def test_one_of_several_panels_is_analysed(gap, detect):
    hearts = [heart(3), heart(4, "PLAX", frames_per_cycle=15), heart(5, "PSAX", frames_per_cycle=26), heart(6, "A2C")]
    panels = [np.pad(frames, ((0, 0), (0, gap), (0, gap))) for frames in hearts]
    height, width = panels[0].shape[1:]
    result = detect(np.block([panels[:2], panels[2:]]))
    left, top, right, bottom = result["crop"]
    (column,), (row,) = {(left + 3) // width, (right - 3) // width}, {(top + 3) // height, (bottom - 3) // height}
    alone = detect(hearts[2 * row + column])
    assert "several_panels" in result["flags"]
    inner = [
        [frame for frame in each[key] if 2 < frame < 57]
        for each in (result, alone)
        for key in ("ed_frames", "es_frames")
    ]
    assert_same_events({"ed_frames": inner[0], "es_frames": inner[1]}, inner[2], inner[3], within=2)


def test_a_shadow_does_not_split_a_fan_into_panels(detect):
    frames = heart(3)
    frames[:, :, 98:103] = 0
    assert "several_panels" not in detect(frames)["flags"]


def test_the_heart_is_chosen_beside_a_larger_lung(detect):
    lung = simulate(1, view="none", variant="lung", n_frames=60, size=128, plain=True).frames
    small = np.stack([cv2.resize(frame, (130, 104), interpolation=cv2.INTER_AREA) for frame in heart(3)])
    result = detect(np.concatenate([lung, np.pad(small, ((0, 0), (12, 12), (8, 0)))], axis=2))
    assert result["status"] == "ok"
    assert result["crop"][0] >= lung.shape[2]


def test_shuffled_frames_are_not_refused_in_silence(detect, cine):
    result = detect(np.random.default_rng(0).permutation(cine.frames))
    assert result["needs_review"]


@pytest.mark.parametrize("name", BUNDLED)
def test_no_model_finds_a_heartbeat_in_other_organs(name):
    clips = [simulate(seed, view="none", n_frames=50, size=104, split="test").frames for seed in range(30)]
    results = echokeyframe.load(name, "cpu")(clips)
    assert sum(result["status"] == "ok" for result in results) <= 2
