from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from echokeyframe.decoding import TrajectorySettings, decode_heat, decode_threshold, decode_trajectory, global_extremes
from echokeyframe.decoding.trajectory import filter_projection, principal_axis
from echokeyframe.windows import merge_windows, plan_windows

SETTINGS = TrajectorySettings()
curves = st.integers(3, 80).flatmap(lambda length: arrays(np.float64, (4, length), elements=st.floats(0, 1, width=16)))


def frames_of(keyframes, kind):
    return [keyframe.frame for keyframe in keyframes if keyframe.type == kind]


@given(curves)
def test_every_decoder_alternates_inside_the_clip(values):
    trajectory = decode_trajectory(values[:2].T, 30, np.ones(2), SETTINGS)
    for keyframes in (
        decode_heat(*values),
        decode_threshold(values[0]),
        global_extremes(values[0]),
        trajectory.keyframes,
    ):
        assert all(a.type != b.type and a.frame < b.frame for a, b in pairwise(keyframes))
        assert all(0 <= keyframe.frame < values.shape[1] and 0 <= keyframe.score <= 1 for keyframe in keyframes)


@given(st.integers(2, 40), st.lists(st.floats(1, 2.5), min_size=2, max_size=12))
def test_heat_decoding_finds_events_at_any_rhythm(pace, gaps):
    events = np.cumsum([round(pace * gap) for gap in gaps])
    frames = np.arange(events[-1] + pace)
    ed, es = (
        np.exp(-0.5 * ((frames[:, None] - events[start::2]) / (0.1 * pace + 0.4)) ** 2).max(1) for start in (0, 1)
    )
    keyframes = decode_heat(ed, es, np.searchsorted(events, frames, "right") % 2 * 0.9 + 0.05, np.ones(len(frames)))
    assert (frames_of(keyframes, "ED"), frames_of(keyframes, "ES")) == (events[::2].tolist(), events[1::2].tolist())


def test_heat_decoding_marks_a_gap_and_refuses_without_a_heart():
    frames = np.arange(100)
    ed, es, systole = (frames % 20 == 5) * 0.9, (frames % 20 == 13) * 0.9, (np.abs(frames % 20 - 9) < 4) * 0.9 + 0.05
    keyframes = decode_heat(ed, es, systole, (np.abs(frames - 49.5) > 10) * 1.0)
    assert frames_of(keyframes, "ED") == [5, 25, 65, 85]
    assert [keyframe.frame for keyframe in keyframes if keyframe.after_gap] == [65]
    assert decode_heat(ed, es, systole, np.zeros(100)) == []


def test_a_fairly_sure_heart_must_fill_most_of_the_clip_but_may_be_lost_briefly():
    frames = np.arange(100)
    ed, es, systole = (frames % 20 == 5) * 0.9, (frames % 20 == 13) * 0.9, (np.abs(frames % 20 - 9) < 4) * 0.9 + 0.05
    assert frames_of(decode_heat(ed, es, systole, (np.abs(frames - 39) > 2) * 0.75), "ED") == [5, 25, 45, 65, 85]
    assert decode_heat(ed, es, systole, (frames < 60) * 0.75) == []


def test_threshold_decoding_ignores_chatter_and_a_cut_slope():
    phase = np.array([0.7, 0.6, 0.3, 0.05, 0.3, 0.52, 0.48, 0.53, 0.8, 0.95, 0.8, 0.4, 0.2, 0.02])
    keyframes = decode_threshold(phase)
    assert (frames_of(keyframes, "ED"), frames_of(keyframes, "ES")) == ([9], [3, 13])
    assert decode_threshold(np.full(20, 0.5)) == []


def trajectory(degrees, drift=0.0, noise=0.0, count=200):
    """A thin loop with ES at frames 10, 50, ... and ED at 30, 70, ..., at 50 fps."""
    frames, angle = np.arange(count), np.radians(degrees)
    along = np.cos(2 * np.pi * (frames - 10) / 40) + drift * np.sin(2 * np.pi * frames / 330)
    axis, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    points = np.outer(along, axis) + 0.1 * np.outer(np.sin(2 * np.pi * (frames - 10) / 40), across) + (3, -2)
    return points + np.random.default_rng(degrees).normal(0, noise, points.shape), axis


@given(st.integers(0, 359), st.sampled_from([0, 2.5]), st.sampled_from([0, 0.03]))
def test_algorithm_1_finds_known_extrema_through_drift_and_noise(degrees, drift, noise):
    points, axis = trajectory(degrees, drift, noise)
    detection = decode_trajectory(points, 50, axis, SETTINGS)
    assert np.dot(detection.axis, axis) > 0.97
    for kind, first in (("ES", 10), ("ED", 30)):
        assert frames_of(detection.keyframes, kind) == pytest.approx(
            range(first, 200, 40), abs=2 if drift or noise else 0
        )


def test_ransac_ignores_large_jumps_across_the_axis():
    points, axis = trajectory(20)
    points[::25] += (-4, 10)
    assert abs(principal_axis(points, SETTINGS) @ axis) > 0.99


def test_the_high_pass_runs_only_where_there_is_wander():
    frames = np.arange(400)
    beat, wander = np.cos(2 * np.pi * frames / 40), np.sin(2 * np.pi * frames / 400)
    assert np.abs(filter_projection(beat + 0.2 * wander, 50, SETTINGS) - beat - 0.2 * wander).max() < 0.02
    assert np.abs(filter_projection(beat + wander, 50, SETTINGS) - beat)[40:-40].max() < 0.1


def test_algorithm_1_invents_nothing():
    points, axis = trajectory(0, count=61)
    assert [keyframe.frame for keyframe in decode_trajectory(points, 50, axis, SETTINGS).keyframes] == [10, 30, 50]
    assert decode_trajectory(np.random.default_rng(0).normal(size=(200, 2)), 50, axis, SETTINGS).keyframes == []
    assert decode_trajectory(np.ones((50, 2)), 50, axis, SETTINGS).keyframes == []


@given(st.integers(1, 300), st.integers(2, 60), st.floats(0, 0.9), st.booleans())
def test_windows_cover_the_clip_and_merge_back(count, length, overlap, taper):
    windows, values = (
        plan_windows(count, length, int(overlap * length)),
        np.random.default_rng(count).random((count, 2)),
    )
    assert {window.stop - window.start for window in windows} == {min(length, count)}
    assert merge_windows(windows, [values[window] for window in windows], taper) == pytest.approx(values, abs=1e-5)


def test_half_overlapping_windows_are_averaged():
    windows = plan_windows(6, 4, 2)
    assert merge_windows(windows, [np.zeros(4), np.ones(4)]).tolist() == [0, 0, 0.5, 0.5, 1, 1]
