"""The same pictures give the same events, however they are stored."""

import io
import struct
from fractions import Fraction

import numpy as np
import pytest
import torch
from pydicom import uid
from pydicom.tag import Tag
from support import files
from support.common import assert_same_events
from support.files import FPS, on_screen, region

from echokeyframe.io import read_clip, read_pictures


@pytest.fixture(scope="module")
def frames(cine):
    # The full range and a black corner, as on a scanner's screen, let deeper formats scale back to the same greys.
    frames = (cine.frames * (255 / cine.frames.max())).round().astype(np.uint8)
    frames[:, :16, :16] = 0
    return frames


@pytest.fixture(scope="module")
def expected(detect, frames):
    result = detect(frames)
    assert len(result["ed_frames"]) == len(result["es_frames"]) == 3
    return result["ed_frames"], result["es_frames"]


@pytest.mark.parametrize("name", files.WRITERS)
def test_every_format(name, frames, detect, expected, tmp_path):
    path = tmp_path / "Écho 心.JPG"
    files.WRITERS[name](path, frames)
    result = detect(path)
    assert_same_events(result, *expected)
    assert result["n_frames"] == len(frames)
    has_rate = not name.startswith(("TIFF", "PNG", "JPEG", "NIfTI", "npy"))
    assert result["fps"] == (pytest.approx(FPS, rel=0.02) if has_rate else None)
    assert np.abs(read_clip(path).frames.astype(int) - read_clip(frames).frames).mean() < 2.5
    [(index, picture)] = read_pictures(path, {7})
    assert index == 7
    assert np.corrcoef(picture[..., 1].ravel(), frames[7].ravel())[0, 1] > 0.99


@pytest.mark.parametrize(
    "convert",
    [
        files.rgb,
        lambda frames: frames / 255,
        lambda frames: frames.astype(np.float32),
        lambda frames: frames.astype(np.int64),
        lambda frames: frames[..., None],
        lambda frames: torch.tensor(frames),
        lambda frames: (torch.tensor(files.rgb(frames)).permute(0, 3, 1, 2) / 255).requires_grad_(),
        lambda frames: files.video(io.BytesIO(), frames),
        lambda frames: files.video(io.BytesIO(), frames).getvalue(),
    ],
)
def test_inputs_in_memory(convert, frames, detect, expected):
    result = detect(convert(frames))
    assert_same_events(result, *expected)
    assert result["source"] is None


def test_run_length_colour_is_read_by_plane(frames, tmp_path):
    few = frames[:3, 100:150, 120:181]
    path = files.dicom(tmp_path / "a", few, files.ybr, uid.RLELossless, PhotometricInterpretation="YBR_FULL")
    assert (read_clip(path).frames == few).all()


VECTOR = [0, 20, 30, 20, 40, 20]


@pytest.mark.parametrize(
    ("attributes", "timing", "last_ms"),
    [
        ({"FrameTimeVector": VECTOR, "FrameIncrementPointer": Tag("FrameTimeVector")}, "frame_time_vector", 130),
        ({"FrameTimeVector": VECTOR}, "frame_time", 200),
        ({"FrameTimeVector": [0, 20, 40, 60, 80, 100], "FrameTime": None}, "frame_time_vector", 100),
        ({"FrameTimeVector": [0, 20], "FrameIncrementPointer": Tag("FrameTimeVector")}, "frame_time", 200),
        ({"FrameTime": 0, "CineRate": 50}, "cine_rate", 100),
        ({"FrameTime": None, "RecommendedDisplayFrameRate": 30}, "unknown", None),
    ],
)
def test_dicom_timing(attributes, timing, last_ms, frames, tmp_path):
    clip = read_clip(files.dicom(tmp_path / "a", frames[:6], **attributes))
    assert clip.timing == timing
    assert clip.times_s is None if last_ms is None else clip.times_s[-1] == pytest.approx(last_ms / 1000)


def test_variable_rate_video_keeps_each_time(frames, detect, tmp_path):
    times_ms = np.cumsum([0] + [20, 50, 30] * 18)[:54]
    result = detect(files.video(tmp_path / "a", frames, times_ms=times_ms))
    assert (
        [event["time_s"] for event in result["events"]]
        == [times_ms[event["frame"]] / 1000 for event in result["events"]]
        != []
    )


def test_gif_times_are_doubted_and_never_made_up(frames, detect, tmp_path):
    assert "GIF" in detect(files.pages(tmp_path / "a", frames))["warnings"][0]
    assert detect(files.pages(tmp_path / "b", frames, duration=0))["fps"] is None


@pytest.mark.parametrize("count", [0, 9999])
def test_wrong_frame_count_in_an_avi_header(count, frames, tmp_path):
    data = bytearray(files.WRITERS["AVI MJPEG"](tmp_path / "a", frames).read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, count)
    struct.pack_into("<I", data, data.index(b"strh") + 40, count)
    assert len(read_clip(bytes(data)).frames) == len(frames)


def test_rotation_flag_is_applied(frames, tmp_path):
    clip = read_clip(files.video(tmp_path / "a", np.rot90(frames, -1, (1, 2)), rotation=90))
    assert clip.source_size == frames.shape[:0:-1]
    assert np.abs(clip.frames.astype(int) - read_clip(frames).frames).mean() < 2.5


def test_pixels_are_made_square(frames, detect, expected, tmp_path):
    narrow = np.ascontiguousarray(frames[..., ::2])
    for path in (
        files.dicom(tmp_path / "a", narrow, PixelAspectRatio=[1, 2]),
        files.video(tmp_path / "b", narrow, aspect=Fraction(2)),
    ):
        assert read_clip(path).frames.shape == frames.shape
        assert_same_events(detect(path), *expected)


def test_held_frames_keep_the_sources_own_numbers(frames, detect, expected):
    result = detect(frames.repeat(3, 0), fps=75)
    assert_same_events(result, *([3 * frame + 1 for frame in kind] for kind in expected))
    assert "repeats" in result["warnings"][0]


@pytest.mark.parametrize(
    "regions",
    [
        [],
        [region(60, 70, 379, 325)],
        [region(100, 120, 900, 700)],
        [region(40, 345, 440, 390, 4, 10)],
        [region(0, 0, 100, 60)],
    ],
    ids=["none", "right", "overshooting", "ECG strip", "wrong"],
)
def test_only_the_sector_is_analysed(regions, frames, detect, expected, tmp_path):
    result = detect(files.dicom(tmp_path / "a", on_screen(frames), SequenceOfUltrasoundRegions=regions))
    assert_same_events(result, *expected)
    left, top, right, bottom = result["crop"]
    assert 55 <= left < 170
    assert 65 <= top < 130
    assert 270 < right <= 385
    assert 250 < bottom <= 331


def test_a_tinted_map_and_two_panels(frames, detect, expected):
    assert_same_events(detect((files.rgb(frames) * (1, 0.8, 0.45)).astype(np.uint8)), *expected)
    two = detect(np.concatenate([frames, np.zeros_like(frames[..., :30]), frames], 2))
    assert_same_events(two, *expected)
    assert two["crop"][2] - two["crop"][0] <= frames.shape[2]


@pytest.mark.parametrize(("header_bpm", "warns"), [(80, False), (0, False), ("", False), (165, True), (40, True)])
def test_the_heart_rate_is_checked_against_the_header(header_bpm, warns, cine, detect, tmp_path):
    result = detect(files.dicom(tmp_path / "a", cine.frames, HeartRate=header_bpm))
    assert result["heart_rate_bpm"] == pytest.approx(60 * files.FPS / 18, rel=0.06)
    assert any("header's heart rate" in warning for warning in result["warnings"]) == warns
