"""Frames that come one at a time."""

import json
import runpy
from itertools import pairwise
from statistics import median

import numpy as np
import pytest
from PIL import Image
from support.common import assert_same_events, read_lines

import echokeyframe
from echokeyframe import EchoKeyframeError
from echokeyframe.io import read_clip


def play(feed, frames):
    """The events as a result, and how many frames late each came."""
    given = [(now, event) for now, frame in enumerate(frames) for event in feed.push(frame)]
    given += [(len(frames), event) for event in feed.close()]
    events = [event for _, event in given]
    frames_of = {f"{kind.lower()}_frames": [e["frame"] for e in events if e["type"] == kind] for kind in ("ED", "ES")}
    return {"events": events, **frames_of}, [now - event["frame"] for now, event in given]


@pytest.fixture(scope="module")
def loop():
    """Five beats of a real heart."""
    return np.tile(read_clip(echokeyframe.example_path()).frames[:28], (5, 1, 1))


def test_each_event_is_given_once_and_soon(detect, loop):
    whole = detect(loop, fps=50)
    result, delays = play(detect.live(fps=50), loop)
    assert_same_events(result, whole["ed_frames"], whole["es_frames"], within=2)
    assert all(first["type"] != second["type"] for first, second in pairwise(result["events"]))
    assert median(delays) <= 10
    assert json.loads(json.dumps(result)) == result
    for event in result["events"][1:-1]:
        assert event.keys() == whole["events"][0].keys()
        assert (event["time_s"], event["at_edge"]) == (pytest.approx(event["frame"] / 50), False)


def test_a_reused_buffer_pil_frames_and_repeats(detect, loop):
    expected, _ = play(detect.live(), loop[:60])
    feed, buffer, events = detect.live(), np.empty_like(loop[0]), []
    for frame in loop[:60]:
        buffer[:] = frame
        events += feed.push(buffer)
    assert events + feed.close() == expected["events"]
    assert play(detect.live(), list(map(Image.fromarray, loop[:60])))[0] == expected
    doubled, _ = play(detect.live(), loop[:60].repeat(2, 0))
    for key in ("ed_frames", "es_frames"):
        # An event that lies just outside the clip may or may not be put on its edge.
        found, wanted = (
            [frame for frame in frames if 1 < frame < 118] for frames in (doubled[key], 2 * np.array(expected[key]))
        )
        assert found == pytest.approx(wanted, abs=5)


@pytest.mark.parametrize("model", ["compact", "lmp"])
def test_no_event_is_given_while_the_scanner_is_frozen_or_shows_noise(model, loop):
    frozen = loop[55:56].repeat(70, 0)
    noise = np.random.default_rng(0).integers(0, 256, (40, *loop.shape[1:]), np.uint8)
    result, _ = play(echokeyframe.load(model, "cpu").live(fps=50), np.concatenate([noise, frozen, loop[:112]]))
    assert len(result["events"]) >= 4
    assert result["events"][0]["frame"] >= 105


def test_a_cut_is_no_event_and_no_beat_spans_it(detect, loop):
    frames = np.concatenate([loop[:69], loop[10:90, ::-1]])
    whole, (result, _) = detect(frames), play(detect.live(), frames)
    assert_same_events(result, whole["ed_frames"], whole["es_frames"], within=2)
    assert [event["after_gap"] for event in result["events"]] == [event["after_gap"] for event in whole["events"]]


def test_a_feed_outlasts_a_change_of_size_and_a_bad_frame(detect, loop):
    feed = detect.live()
    with pytest.raises(EchoKeyframeError):
        feed.push(None)
    result, _ = play(feed, [*loop[:56], *loop[:56, 4:-4, 4:-4]])
    whole = detect(loop[:112])
    assert_same_events(result, whole["ed_frames"], whole["es_frames"], within=2)
    assert feed.close() == detect.live().close() == []
    with pytest.raises(EchoKeyframeError, match="closed"):
        feed.push(loop[0])
    with pytest.raises(EchoKeyframeError, match="crop must be"):
        detect.live(crop=(0, 0, 5000, 5000)).push(loop[0])


def test_real_clips_score_as_they_do_whole(real_data):
    labels, score = read_lines(real_data / "clips.jsonl"), runpy.run_path(str(real_data / "score.py"))["score"]
    detector, whole, live, delays = echokeyframe.open_detector(device="cpu"), [], [], []
    for label in labels:
        frames = read_clip(real_data / label["path"]).frames
        result, late = play(echokeyframe.LiveFeed(detector, fps=50), frames)
        whole.append(detector(frames) | {"source": label["path"]})
        live.append(result | {"source": label["path"]})
        delays += late
    expected, found = score(labels, whole), score(labels, live)
    assert found["groups"]["all"]["f1"] >= expected["groups"]["all"]["f1"] - 0.03
    assert found["no_heart"]["refused"] >= expected["no_heart"]["refused"] - 1
    assert median(delays) <= 10
