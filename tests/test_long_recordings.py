"""Recordings that are prepared in parts, and the windows that they are analysed in."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.common import assert_same_events

import echokeyframe
from echokeyframe import loading
from echokeyframe.families.compact import CompactSettings
from echokeyframe.inference import predict_curves
from echokeyframe.io import read_clip
from echokeyframe.preprocessing import Preprocessing

PART = 200


@pytest.fixture(scope="module")
def loop():
    return np.tile(read_clip(echokeyframe.example_path()).frames[:28, ::2, ::2], (15, 1, 1))


@pytest.fixture
def in_parts(monkeypatch):
    return lambda: monkeypatch.setattr(loading, "_PART_FRAMES", PART)


@pytest.mark.parametrize("count", [PART + 1, 2 * PART + 20])
def test_seams_leave_no_trace(count, detect, loop, in_parts):
    whole = detect(loop[:count], fps=30)
    in_parts()
    result = detect(loop[:count], fps=30)
    assert_same_events(result, whole["ed_frames"], whole["es_frames"])
    assert [result[key] for key in ("n_frames", "fps")] == [count, 30]
    assert "scene_cuts" not in result["flags"]


@pytest.mark.parametrize("at", [PART - 100, PART - 64, PART - 1, PART, PART + 3])
def test_a_cut_near_a_seam_is_found_once(at, loop, in_parts):
    in_parts()
    frames = np.concatenate([loop[:at], loop[:120, ::-1]])
    prepared = loading.load_source(frames, loading.ReadOptions(), Preprocessing()).prepared
    assert prepared.positions[prepared.cuts].tolist() == [at]
    assert (np.diff(prepared.positions) > 0).all()


@pytest.mark.parametrize("length", [20, 2 * PART])
def test_no_beat_is_timed_across_a_freeze_on_a_seam(length, detect, loop, in_parts):
    in_parts()
    at = PART - 10
    result = detect(np.concatenate([loop[:at], loop[at : at + 1].repeat(length, 0), loop[at : at + 150]]), fps=30)
    assert len(result["beats"]) >= 9
    assert max(beat["cycle_ms"] or 0 for beat in result["beats"]) < 1100


def test_memory_grows_only_by_the_small_frames(loop, in_parts):
    in_parts()

    def peak(count):
        frames = [loop[index % len(loop)] for index in range(count)]
        tracemalloc.start()
        try:
            loading.load_source(frames, loading.ReadOptions(), Preprocessing(image_size=16))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(7 * PART) - peak(3 * PART) < 0.2 * 4 * PART * loop[0].size


@given(st.lists(st.integers(1, 90), min_size=1, max_size=4), st.integers(2, 40), st.booleans(), st.data())
def test_batched_windows_give_each_frame_its_own_value(lengths, window, taper, data):
    settings = CompactSettings(window=window, window_overlap=data.draw(st.integers(0, window - 1)), taper_windows=taper)
    clips = [
        np.random.default_rng(seed).integers(0, 256, (count, 1, 1), np.uint8) for seed, count in enumerate(lengths)
    ]
    curves = predict_curves(settings, lambda windows: {"value": windows[..., 0, 0], "row": windows[..., 0]}, clips)
    for clip, found in zip(clips, curves, strict=True):
        np.testing.assert_allclose(found["value"], clip[:, 0, 0], atol=1e-3)
        np.testing.assert_allclose(found["row"], clip[:, 0], atol=1e-3)
