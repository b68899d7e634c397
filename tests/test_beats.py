"""The numbers that are made from a clip's events."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echokeyframe.beats import Keyframe
from echokeyframe.clip import Box, ClipInfo
from echokeyframe.result import build_result


def result_of(eds, n_frames=400, scores=None, freezes=()):
    """At 100 fps, with each ES 10 frames after its ED."""
    events = [(kind, frame + delay) for frame in eds for kind, delay in (("ED", 0), ("ES", 10))]
    keyframes = [Keyframe(kind, frame, (scores or {}).get(frame, 0.9)) for kind, frame in events if frame < n_frames]
    clip = ClipInfo(n_frames=n_frames, source_size=(64, 64), times_s=np.arange(n_frames) / 100)
    return build_result(clip, keyframes, Box(0, 0, 64, 64), freezes=freezes)


def test_a_doubtful_ed_on_the_edge_does_not_move_the_rate():
    assert result_of([0, 50, 150, 250], scores={0: 0.3})["heart_rate_bpm"] == 60


def test_an_invented_beat_moves_neither_the_rate_nor_the_other_beats():
    result = result_of([20, 105, 129, 214], scores={129: 0.9})
    assert result["heart_rate_bpm"] == pytest.approx(60_000 / 850, abs=0.1)
    assert [beat["regular"] for beat in result["beats"]] == [True, False, True, None]


def test_the_rate_in_fibrillation_is_the_mean_of_all_beats():
    assert result_of([20, 80, 200, 280, 380])["heart_rate_bpm"] == pytest.approx(60_000 / 900, abs=0.1)


def test_one_ed_gives_a_rate_from_es_to_es():
    clip = ClipInfo(n_frames=140, source_size=(64, 64), times_s=np.arange(140) / 100)
    keyframes = [Keyframe("ES", 20), Keyframe("ED", 80), Keyframe("ES", 120)]
    assert build_result(clip, keyframes, Box(0, 0, 64, 64))["heart_rate_bpm"] == 60


@pytest.mark.parametrize("eds", [[20, 120, 240, 340], [120, 240]])
def test_time_spent_frozen_is_not_counted(eds):
    result = result_of(eds, freezes=[range(160, 180)])
    assert result["heart_rate_bpm"] == 60
    (frozen,) = (beat for beat in result["beats"] if beat["ed_frame"] == 120)
    assert (frozen["systole_ms"], frozen["cycle_ms"], frozen["regular"]) == (100, None, None)


@pytest.mark.parametrize(
    ("eds", "scores", "best"),
    [
        ([0, 100, 200], {}, 100),  # The first is on the edge, and the last is not whole.
        ([20, 120, 220], {20: 0.3}, 120),
        ([20, 80, 180, 280, 380], {80: 0.99, 90: 0.99}, 180),  # The first is early, and the second follows it.
    ],
)
def test_the_best_beat_is_whole_regular_sure_and_inside(eds, scores, best):
    result = result_of(eds, scores=scores)
    assert result["beats"][result["best_beat"]]["ed_frame"] == best


@given(st.dictionaries(st.integers(0, 99), st.tuples(st.sampled_from(["ED", "ES"]), st.floats(0, 1), st.booleans())))
def test_any_events_give_a_best_beat_exactly_when_there_is_a_beat(events):
    keyframes = [Keyframe(kind, frame, *rest) for frame, (kind, *rest) in sorted(events.items())]
    clip = ClipInfo(n_frames=100, source_size=(64, 64), times_s=np.arange(100) / 50)
    result = build_result(clip, keyframes, Box(0, 0, 64, 64))
    assert result["best_beat"] in (range(len(result["beats"])) or [None])
    assert result["heart_rate_bpm"] is None or result["heart_rate_bpm"] > 0
