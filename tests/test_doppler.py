"""Colour Doppler is told from other colour, and flow is analysed as blood."""

import json

import cv2
import numpy as np
import pytest
from support import files

from echokeyframe.io import ClipReader, FrameReader, read_clip, read_pictures

RED, BLUE, CYAN = (230, 60, 0), (0, 90, 230), (0, 220, 220)
JET = (56, 50)


@pytest.fixture(scope="module")
def grey():
    return files.rgb(np.concatenate([files.real_frames()] * 2)[:40])


def sepia(frames):
    return (frames * (1, 0.8, 0.45)).astype(np.uint8)


def drawn(frames, draw):
    frames = frames.copy()
    for index, frame in enumerate(frames):
        draw(frame, index)
    return frames


def flow(frames, colours=(RED, BLUE)):
    def jet(frame, index):
        cv2.ellipse(frame, JET, (5 + index % 7, 9 + index % 5), 0, 0, 360, colours[index // 8 % len(colours)], -1)

    return drawn(frames, jet)


def tissue_doppler(frames):
    def paint(frame, index):
        is_muscle = frame[..., 0] > 25
        frame[is_muscle] = frame[is_muscle] // 3 + ((170, 0, 0) if index // 8 % 2 else (0, 0, 170))

    return drawn(frames, paint)


def furnished(frames):
    """A colour bar, coloured text, a thick scrolling ECG and a blinking heart."""

    def furnish(frame, index):
        frame[10:50, -10:-2], frame[50:90, -10:-2] = RED, BLUE
        cv2.putText(frame, f"{index}", (2, 12), 0, 0.4, RED)
        x = np.arange(frame.shape[1])
        trace = np.stack([x, 120 - 14 * np.exp(-(((x + 3 * index) % 50 - 9) ** 2) / 8)], -1).astype(np.int32)
        cv2.polylines(frame, [trace], False, CYAN, 2)
        cv2.circle(frame, (8, 28), 3, RED if index % 8 < 3 else (0, 0, 0), -1)

    return drawn(np.pad(frames, ((0, 0), (0, 32), (16, 16), (0, 0))), furnish)


def after_a_title(frames):
    return np.concatenate([np.full_like(frames[:6], BLUE), frames])


@pytest.mark.parametrize("store", ["array", "MP4", "DICOM"])
@pytest.mark.parametrize(
    ("change", "is_doppler"),
    [
        (flow, True),
        (lambda frames: flow(frames, [RED]), True),
        (lambda frames: flow(sepia(frames)), True),
        (lambda frames: furnished(flow(frames)), True),
        (tissue_doppler, True),
        (sepia, False),
        (furnished, False),
        (lambda frames: furnished(sepia(frames)), False),
        (after_a_title, False),
    ],
)
def test_doppler_is_told_from_other_colour(change, is_doppler, store, grey, tmp_path):
    source = change(grey[:30])
    if store == "MP4":
        source = files.video(tmp_path / "a", source)
    elif store == "DICOM":
        source = files.WRITERS["DICOM JPEG called RGB"](tmp_path / "a", source, pixels=np.asarray)
    assert read_clip(source).colour_doppler == is_doppler


@pytest.mark.parametrize(
    ("attributes", "is_doppler"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TTE", "0011"]}, True),
        ({"SequenceOfUltrasoundRegions": [files.region(0, 0, 111, 95), files.region(30, 30, 70, 70, 1, 2)]}, True),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TTE", "0001"], "UltrasoundColorDataPresent": 1}, False),
    ],
)
def test_the_header_may_say_so(attributes, is_doppler, grey, tmp_path):
    assert read_clip(files.dicom(tmp_path / "a", grey[:4], **attributes)).colour_doppler == is_doppler


@pytest.mark.parametrize("tint", [np.asarray, sepia])
@pytest.mark.parametrize("count", [10, 40])
def test_flow_is_dark_in_every_frame_and_tissue_is_untouched(tint, count, grey):
    plain = tint(grey[:count])
    frames = np.concatenate([part.frames for part in ClipReader(flow(plain)).parts(8)])
    assert (frames[:, JET[1], JET[0]] == 0).all()
    assert (frames[:, 70:] == read_clip(plain).frames[:, 70:]).all()
    assert tuple(next(read_pictures(flow(plain)))[1][JET[1], JET[0]]) == RED


def test_tissue_doppler_keeps_its_luminance(grey):
    painted = tissue_doppler(grey)
    assert (read_clip(painted).frames == [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in painted]).all()


def test_colour_that_is_switched_on_later_is_found(grey):
    clip = read_clip(np.concatenate([*[grey] * 3, flow(grey), flow(grey)]))
    assert clip.colour_doppler
    assert clip.frames[-1, JET[1], JET[0]] == 0


def test_live_flow_is_dark_once_it_is_recognised(grey):
    reader = FrameReader()
    *_, last = map(reader.read, flow(grey))
    assert last.colour_doppler
    assert last.frames[0, JET[1], JET[0]] == 0


def test_real_clips(real_data):
    """Model-labelled, from one frame of each. The rest have tinted maps, coloured ECGs, labels and logos."""
    with_doppler = {
        "ailabs_qc_BOF8PYU2.dcm",
        "dcm4che_US-PAL-8-10x-echo.dcm",
        "echoxflow_task1_tissue_doppler.gif",
        "echoxflow_task2_color_doppler.gif",
    }
    paths = [real_data / json.loads(line)["path"] for line in (real_data / "clips.jsonl").read_text().splitlines()]
    assert {path.name for path in paths if next(ClipReader(path).parts(30)).colour_doppler} == with_doppler
