"""The same pictures give the same events, however they are stored."""

import io
import struct
import sys
from fractions import Fraction

import numpy as np
import pytest
from support import files
from support.common import assert_same_events
from support.files import FPS, on_screen, region

from echokeyframe import EchoKeyframeError
from echokeyframe.io import OUR_MARK, read_clip, read_pictures, write_video

UNTIMED = ("TIFF", "PNG", "JPEG", "NIfTI", "MetaImage", "NRRD", "np", "bare H.264")


@pytest.fixture(scope="module")
def frames():
    return files.real_frames()


@pytest.fixture(scope="module")
def expected(detect, cine):
    result = detect(cine.frames)
    assert result["beats"]
    return result["ed_frames"], result["es_frames"]


def difference(pictures, frames):
    assert pictures.shape == frames.shape
    return np.abs(pictures.astype(int) - frames).mean()


@pytest.mark.parametrize("name", files.WRITERS)
def test_every_format(name, frames, tmp_path):
    path, frames = tmp_path / "Écho 心.JPG", frames[:10]
    files.WRITERS[name](path, frames)
    clip = read_clip(path)
    assert difference(clip.frames, read_clip(frames).frames) < 2.5
    assert clip.fps == (None if name.startswith(UNTIMED) else pytest.approx(FPS, rel=0.02))
    assert [notice.flag for notice in clip.notices] == (["gif_timing"] if name == "GIF" else [])
    assert not clip.colour_doppler
    [(index, picture)] = read_pictures(path, {7})
    assert index == 7
    assert np.corrcoef(picture.ravel(), files.rgb(frames[7]).ravel())[0, 1] > 0.99


@pytest.mark.parametrize("name", ["DICOM JPEG YBR_FULL_422", "DICOM RLE", "MP4", "JPEG folder"])
def test_large_frames_shrink_alike_on_any_number_of_threads(name, frames, tmp_path):
    large = frames[:3].repeat(6, 1).repeat(6, 2)
    files.WRITERS[name](tmp_path / "a", large)
    assert difference(read_clip(tmp_path / "a", threads=2).frames, read_clip(large).frames) < 2.5


def test_real_awkward_files(real_data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(real_data)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    awkward = pytest.importorskip("awkward_files")
    pictures = read_pictures(real_data / "clips/ailabs_qc_seq2.mp4", range(24))
    frames = np.stack([picture[::4, ::4, 1][:86] for _, picture in pictures])
    causes = {"array_time_last": "axes", "nifti_time_first": "axes", "zipped_study": "Unpack"}
    causes |= {case.__name__: "3D volume" for case in awkward.REFUSED}
    for case in awkward.SAME + awkward.SAME_OR_NAMED + awkward.REFUSED:
        (folder := tmp_path / case.__name__).mkdir()
        path = case(frames, folder)
        if case.__name__ in causes:
            with pytest.raises(EchoKeyframeError, match=causes[case.__name__]):
                read_clip(path)
            continue
        # One case adds a banner above the sector, and some drop a last row or column.
        read = read_clip(path).frames[:, -len(frames[0]) :]
        assert difference(read, frames[:, : read.shape[1], : read.shape[2]]) < 3, case.__name__


def test_real_files_of_rare_formats(real_data):
    def pixels(name):
        return read_clip(real_data / name).frames

    assert (pixels("formats/dcm4che_jpeg-ls-Palette.dcm") == pixels("clips/dcm4che_US-PAL-8-10x-echo.dcm")).all()
    assert len(pixels("formats/ruby-dicom_implicit_us_jpeg2k-lossless-mono2-multiframe.dcm")) == 8
    assert len(pixels("formats/wikimedia_a4c_sequence.nii.gz")) == 20
    assert read_clip(real_data / "formats/pydicom-data_OBXXXX1A_rle_2frame.dcm").ecg_region


@pytest.mark.parametrize(("step", "unit", "fps"), [(0.02, "sec", 50), (20, "msec", 50), (1, "sec", None)])
def test_nifti_times_and_spacing(step, unit, fps, frames, tmp_path):
    clip = read_clip(files.nifti_of(tmp_path / "a", frames.T[:, :, None], step, unit))
    assert clip.fps == pytest.approx(fps)
    assert clip.spacings[0][1] == pytest.approx((0.3, 0.3))


def test_a_plus_sequence_with_a_long_header_and_its_data_beside_it(frames, tmp_path):
    fields = {f"Seq_Frame{index:04d}_Timestamp": 100 + index / 50 for index in range(len(frames))}
    fields |= {f"Seq_Frame{index:04d}_Transform": "0.123456 " * 300 for index in range(len(frames))}
    clip = read_clip(files.metaimage(tmp_path / "a.mhd", frames, data_file="a.raw", **fields))
    assert (clip.frames == frames).all()
    assert (clip.fps, clip.spacings) == (pytest.approx(50), ())


@pytest.mark.parametrize(
    ("header", "fps"),
    [
        ({"axis 2 index values": " ".join(str(index / 50) for index in range(30))}, 50),
        ({"axis 2 index values": " ".join(map(str, range(30)))}, None),
        ({"spacings": [0.3, 0.3, 20], "units": ["mm", "mm", "ms"]}, 50),
    ],
)
def test_nrrd_times(header, fps, frames, tmp_path):
    assert read_clip(files.nrrd_file(tmp_path / "a", frames, **header)).fps == pytest.approx(fps)


def test_variable_rate_video_keeps_each_time(frames, tmp_path):
    times_ms = np.cumsum([0] + [20, 50, 30] * 10)[:30]
    assert read_clip(files.video(tmp_path / "a", frames, times_ms=times_ms)).times_s == pytest.approx(times_ms / 1000)


def test_gif_times_are_doubted_and_never_made_up(frames, tmp_path):
    assert read_clip(files.pages(tmp_path / "a", frames[:4])).notices
    assert not read_clip(tmp_path / "a", fps=50).notices
    assert read_clip(files.pages(tmp_path / "b", frames[:4], duration=0)).fps is None


@pytest.mark.parametrize("count", [0, 9999])
def test_wrong_frame_count_in_an_avi_header(count, frames, tmp_path):
    data = bytearray(files.WRITERS["AVI MJPEG"](tmp_path / "a", frames).read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, count)
    struct.pack_into("<I", data, data.index(b"strh") + 40, count)
    assert len(read_clip(bytes(data)).frames) == len(frames)


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_is_applied(turns, mirror, frames):
    shown = frames[:3]
    stored = np.rot90(shown[..., ::-1] if mirror else shown, -turns, (1, 2))
    clip = read_clip(files.video(io.BytesIO(), stored, rotation=90 * turns, mirror=mirror))
    assert clip.source_size == shown.shape[:0:-1]
    assert difference(clip.frames, shown) < 2.5


def test_pixels_are_made_square(frames, tmp_path):
    narrow = np.ascontiguousarray(frames[:4, :, ::2])
    for path in (
        files.dicom(tmp_path / "a", narrow, PixelAspectRatio=[1, 2]),
        files.video(tmp_path / "b", narrow, aspect=Fraction(2)),
        files.metaimage(tmp_path / "c", narrow, ElementSpacing="0.6 0.3 1"),
    ):
        assert difference(read_clip(path).frames, frames[:4]) < 5


def test_a_video_is_written_under_a_folder_with_a_colon(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2027-01-04T12:30").mkdir()
    write_video("2027-01-04T12:30/a.mp4", frames[:4], FPS, marked=True)
    assert read_clip("2027-01-04T12:30/a.mp4").n_frames == 4
    assert OUR_MARK.encode() in (tmp_path / "2027-01-04T12:30/a.mp4").read_bytes()[:1024]


def test_held_frames_keep_the_sources_own_numbers(cine, detect, expected):
    result = detect(cine.frames.repeat(3, 0), fps=75)
    assert_same_events(result, *([3 * frame + 1 for frame in kind] for kind in expected))
    assert "repeated_frames" in result["flags"]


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
def test_only_the_sector_is_analysed(regions, cine, detect, expected, tmp_path):
    result = detect(files.dicom(tmp_path / "a", on_screen(cine.frames), SequenceOfUltrasoundRegions=regions))
    assert_same_events(result, *expected)
    left, top, right, bottom = result["crop"]
    assert 55 <= left < 220 < right <= 385
    assert 65 <= top < 198 < bottom <= 331


def test_a_tinted_map_and_two_panels(cine, detect, expected):
    frames = cine.frames
    assert_same_events(detect((files.rgb(frames) * (1, 0.8, 0.45)).astype(np.uint8)), *expected)
    two = detect(np.concatenate([frames, np.zeros_like(frames[..., :30]), frames], 2))
    assert_same_events(two, *expected)
    assert two["crop"][2] - two["crop"][0] <= frames.shape[2]


@pytest.mark.parametrize(("header_bpm", "warns"), [(80, False), (0, False), ("", False), (165, True), (40, True)])
def test_the_heart_rate_is_checked_against_the_header(header_bpm, warns, cine, detect, tmp_path):
    result = detect(files.dicom(tmp_path / "a", cine.frames, HeartRate=header_bpm))
    assert result["heart_rate_bpm"] == pytest.approx(60 * files.FPS / 18, rel=0.06)
    assert any("header's heart rate" in warning for warning in result["warnings"]) == warns
