"""A DICOM header is checked against its pixels, and its facts reach the clip."""

from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.tag import Tag
from support import files
from support.files import item, raw_dicom, region, rgb, ybr

from echokeyframe import EchoKeyframeError
from echokeyframe.clip import Box
from echokeyframe.errors import NotACineError
from echokeyframe.io import check_tags, read_clip, read_pictures


@pytest.fixture(scope="module")
def frames():
    """Odd each way, as the frames that get padded are."""
    return np.ascontiguousarray(files.real_frames()[:11, :95, :111])


def padded(values, axis_count, extra):
    """The bytes of an array, with zeros after each run over its last axes."""
    rows = values.reshape(-1, np.prod(values.shape[-axis_count:]))
    return np.pad(rows, ((0, 0), (0, extra))).tobytes()


def planes(frames):
    return np.moveaxis(frames, -1, 1)


def swapped(frames):
    data = frames.tobytes()
    return np.frombuffer(data + bytes(len(data) % 2), "u2").byteswap().tobytes()


def each(encode, frames):
    return [bytes(encode(frame)) for frame in frames]


unconverted = partial(imagecodecs.jpeg8_encode, level=98, colorspace="RGB", outcolorspace="RGB", subsampling="444")
RGB, YBR, YBR_422 = ({"PhotometricInterpretation": name} for name in ("RGB", "YBR_FULL", "YBR_FULL_422"))
MISDESCRIBED = {
    "full pixels called 422": (lambda f: ybr(f).tobytes(), YBR_422),
    "RGB called 422": (lambda f: rgb(f).tobytes(), YBR_422),
    "padded RGB frames called 422": (lambda f: padded(rgb(f), 3, 1), YBR_422),
    "422 rows padded to a pair": (lambda f: files.subsampled(np.pad(f, ((0, 0), (0, 0), (0, 1)))).tobytes(), YBR_422),
    "RGB rows padded": (lambda f: padded(rgb(f), 2, 3), RGB),
    "padding at the end": (lambda f: f.tobytes() + bytes(501), {}),
    "padding at the end that divides among the frames": (lambda f: f.tobytes() + bytes(11 * 9), {}),
    "colour called grey": (lambda f: rgb(f).tobytes(), {}),
    "grey called colour": (lambda f: f.tobytes(), RGB),
    "8 bits called 16": (lambda f: f.tobytes(), {"BitsAllocated": 16, "BitsStored": 16}),
    "16 bits called 8": (lambda f: (f.astype("<u2") * 257).tobytes(), {}),
    "planes called pixels": (lambda f: planes(rgb(f)).tobytes(), RGB),
    "pixels called planes": (lambda f: rgb(f).tobytes(), RGB | {"PlanarConfiguration": 1}),
    "YBR planes called RGB pixels": (lambda f: planes(ybr(f)).tobytes(), RGB),
    "YBR called RGB": (lambda f: ybr(f).tobytes(), RGB),
    "RGB called YBR": (lambda f: rgb(f).tobytes(), YBR),
    "JPEG-LS YBR called RGB": (lambda f: each(imagecodecs.jpegls_encode, ybr(f)), RGB | {"syntax": uid.JPEGLSLossless}),
    "JPEG RGB called YBR": (lambda f: each(unconverted, rgb(f)), YBR | {"syntax": uid.JPEGBaseline8Bit}),
    "JPEG YBR called RGB": (lambda f: each(unconverted, ybr(f)), RGB | {"syntax": uid.JPEGBaseline8Bit}),
}
ODDLY_STORED = {
    "big-endian words": (swapped, {"syntax": uid.ExplicitVRBigEndian, "vr": "OW"}),
    "item tags in native data": (lambda f: encapsulate([frame.tobytes() for frame in f]), {}),
    "encapsulated uncompressed": (lambda f: [f.tobytes()], {"syntax": "1.2.840.10008.1.2.1.98"}),
    "native data called JPEG": (lambda f: f.tobytes(), {"syntax": uid.JPEGBaseline8Bit}),
    "JPEG called native": (lambda f: each(partial(imagecodecs.jpeg8_encode, level=98), f), {}),
    "JPEG 2000 called JPEG": (lambda f: each(imagecodecs.jpeg2k_encode, f), {"syntax": uid.JPEGBaseline8Bit}),
}


@pytest.mark.parametrize("name", MISDESCRIBED | ODDLY_STORED)
def test_pixels_that_belie_their_header_are_read_rightly(name, frames, tmp_path):
    store, attributes = (MISDESCRIBED | ODDLY_STORED)[name]
    path = raw_dicom(tmp_path / "a", frames.shape, store(frames), **attributes)
    clip = read_clip(path)
    assert np.abs(clip.frames.astype(int) - frames).mean() < 1
    [(_, last)] = read_pictures(path, {10})
    assert np.abs(last.astype(int) - rgb(frames[10])).mean() < 1
    assert not any(notice.needs_review for notice in clip.notices)
    assert name in ODDLY_STORED or {notice.flag for notice in clip.notices} == {"header_corrected"}


@settings(max_examples=30)
@given(count=st.integers(2, 11), width=st.integers(90, 111), by_row=st.booleans(), extra=st.integers(1, 8))
def test_any_padding_is_found(count, width, by_row, extra, frames, tmp_path_factory):
    frames = frames[:count, :, :width]
    data = padded(frames, 1 if by_row else 2, extra)
    assert (read_clip(raw_dicom(tmp_path_factory.getbasetemp() / "padded", frames.shape, data)).frames == frames).all()


def test_a_tinted_picture_keeps_the_planes_and_colours_of_its_header(frames, tmp_path):
    tinted = (rgb(frames) * (1, 0.7, 0.3)).astype(np.uint8)
    for planar, stored in enumerate([tinted, planes(tinted)]):
        path = raw_dicom(tmp_path / "a", frames.shape, stored.tobytes(), PlanarConfiguration=planar, **RGB)
        assert (next(read_pictures(path))[1] == tinted[0]).all()


@pytest.mark.parametrize(
    ("store", "cause"),
    [
        (lambda f: f.tobytes()[:-30], "pixel data has 115,966 bytes and its header describes 115,995"),
        (lambda f: f[:, :, :-7].tobytes(), "scrambled"),
        (lambda f: f.tobytes() + f.tobytes()[5000:5999], "scrambled"),
        (lambda f: f[:6].tobytes(), "fewer frames than its header says: 6 and not 11"),
        (lambda f: f.repeat(5, 0).tobytes(), "3D volume"),
    ],
)
def test_a_length_with_no_safe_reading_is_named_and_not_called_damage(store, cause, frames, tmp_path):
    with pytest.raises(EchoKeyframeError, match=cause) as raised:
        read_clip(raw_dicom(tmp_path / "a", frames.shape, store(frames)))
    assert "damaged" not in str(raised.value)


@pytest.mark.parametrize("name", ["DICOM raw", "DICOM JPEG grey", "DICOM H.264"])
@pytest.mark.parametrize(("declared", "needs_review"), [(9, False), (11, False), (5, True), (None, True)])
def test_every_frame_is_read_when_the_count_is_wrong(name, declared, needs_review, tmp_path):
    clip = read_clip(files.WRITERS[name](tmp_path / "a", files.real_frames()[:10], NumberOfFrames=declared), fps=50)
    assert clip.n_frames == 10
    assert [(notice.flag, notice.needs_review) for notice in clip.notices] == [("frame_count", needs_review)]
    assert read_clip(tmp_path / "a").fps == pytest.approx(files.FPS)


def test_compressed_frames_of_another_size_are_named(frames, tmp_path):
    for name in ("DICOM JPEG grey", "DICOM JPEG-LS"):
        with pytest.raises(EchoKeyframeError, match="111 x 95 pixels, but its header says 111 x 90"):
            read_clip(files.WRITERS[name](tmp_path / "a", frames, Rows=90))


def test_a_philips_volume_is_known_by_its_private_tag(frames, tmp_path):
    dataset = pydicom.dcmread(files.dicom(tmp_path / "a", frames[:10], NumberOfFrames=5))
    dataset.add_new(0x30011001, "UL", 2)
    with pytest.raises(NotACineError, match="3D volume"):
        read_clip(dataset)


@pytest.mark.parametrize("bits", [8, 12])
def test_a_still_is_not_a_cine_whether_or_not_it_decodes(bits, frames, tmp_path):
    with pytest.raises(NotACineError, match="still"):
        read_clip(files.dicom(tmp_path / "a", frames[:1], NumberOfFrames=None, BitsAllocated=bits))


VECTOR = [0, 20, 30, 20, 40, 20]
BY_VECTOR = {"FrameIncrementPointer": Tag("FrameTimeVector")}


def groups(sequence, keyword, values):
    per_frame = [item(**{sequence: [item(**{keyword: value})]}) for value in values]
    return {"PerFrameFunctionalGroupsSequence": per_frame, "FrameTime": None}


OFFSETS = groups("TemporalPositionSequence", "TemporalPositionTimeOffset", np.arange(6) * 0.03 + 2)
MOMENTS = [f"20270104235959.{hundredths}" for hundredths in (90, 92, 94, 96, 98)] + ["20270105000000.00"]


@pytest.mark.parametrize(
    ("attributes", "timing", "last_ms"),
    [
        ({"FrameTimeVector": VECTOR} | BY_VECTOR, "frame_time_vector", 130),
        ({"FrameTimeVector": [0, 20, 0, 20, 40, 20]} | BY_VECTOR, "frame_time_vector", 100),
        ({"FrameTimeVector": VECTOR}, "frame_time", 200),
        ({"FrameTimeVector": [0, 20, 40, 60, 80, 100], "FrameTime": None}, "frame_time_vector", 100),
        ({"FrameTimeVector": [0, 20]} | BY_VECTOR, "frame_time", 200),
        ({"FrameTime": 0, "CineRate": 50}, "cine_rate", 100),
        ({"FrameTime": None, "RecommendedDisplayFrameRate": 30}, "unknown", None),
        (OFFSETS | {"SOPClassUID": uid.EnhancedUSVolumeStorage}, "header", 150),
        (groups("FrameContentSequence", "FrameReferenceDateTime", MOMENTS), "header", 100),
        (groups("FrameContentSequence", "FrameAcquisitionDateTime", MOMENTS[:1] * 6), "unknown", None),
    ],
)
def test_timing(attributes, timing, last_ms, frames, tmp_path):
    clip = read_clip(files.dicom(tmp_path / "a", frames[:6], **attributes))
    assert clip.timing == timing
    assert clip.times_s is None if last_ms is None else clip.times_s[-1] == pytest.approx(last_ms / 1000, abs=1e-5)


def test_a_movie_gives_its_own_times_where_the_header_has_none(tmp_path):
    clip = read_clip(files.WRITERS["DICOM H.264"](tmp_path / "a", files.real_frames()[:6], FrameTime=None))
    assert (clip.timing, clip.fps) == ("timestamps", pytest.approx(files.FPS))


def test_an_enhanced_image_of_several_planes_is_a_volume(frames, tmp_path):
    positions = groups("PlanePositionVolumeSequence", "ImagePositionVolume", [[0, 0, z % 3] for z in range(6)])
    with pytest.raises(NotACineError, match="3D volume"):
        read_clip(files.dicom(tmp_path / "a", frames[:6], SOPClassUID=uid.EnhancedUSVolumeStorage, **positions))


WHOLE = (0, 0, 110, 94)


@pytest.mark.parametrize(
    ("attributes", "spacing"),
    [
        ({"SequenceOfUltrasoundRegions": [region(*WHOLE, deltas_cm=(0.03, -0.04))]}, (0.3, 0.4)),
        ({"SequenceOfUltrasoundRegions": [region(*WHOLE, 0, 0), region(*WHOLE, deltas_cm=(0.05, 0.05))]}, (0.5, 0.5)),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 20, 20, deltas_cm=(0.03, 0.03))]}, None),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 221, 189, deltas_cm=(0.03, 0.03))]}, None),
        ({"SequenceOfUltrasoundRegions": [region(*WHOLE, deltas_cm=(0.0, 0.0))]}, None),
        ({"PixelSpacing": [0.4, 0.3]}, (0.3, 0.4)),
        ({"PixelSpacing": [1, 1]}, None),
    ],
    ids=["flipped", "after a placeholder", "elsewhere", "resized picture", "zero", "rows first", "default"],
)
def test_pixel_spacing(attributes, spacing, frames, tmp_path):
    clip = read_clip(files.dicom(tmp_path / "a", frames, **attributes))
    assert clip.spacing_in(Box(10, 10, 100, 90)) == pytest.approx(spacing)


@pytest.mark.parametrize(
    ("waves_ms", "found"), [([48.4, 345.0], (1, 9)), (130.0, (3,)), ([-500.0, 10.0, 900.0], (0,)), (900.0, None)]
)
def test_r_waves_fall_on_the_nearest_frames_of_the_headers_times(waves_ms, found, frames, tmp_path):
    path = files.dicom(tmp_path / "a", frames, RWaveTimeVector=waves_ms)
    assert read_clip(path).r_wave_frames == read_clip(path, fps=100, ecg=True).r_wave_frames == found


def test_the_box_of_a_burned_in_ecg(frames, tmp_path):
    regions = [region(0, 0, 110, 70), region(5, 75, 100, 90, 4, 10)]
    assert read_clip(files.dicom(tmp_path / "a", frames, SequenceOfUltrasoundRegions=regions)).ecg_region == (
        5,
        75,
        101,
        91,
    )


def test_only_the_tags_that_are_named_are_given(frames, tmp_path):
    path = files.dicom(tmp_path / "a", frames, PatientID="MRN1", StudyInstanceUID="1.2.3", InstanceNumber=0)
    assert read_clip(path).tags == {}
    assert read_clip(path, tags=["StudyInstanceUID", "ImageType", "InstanceNumber", "StudyDate"]).tags == {
        "StudyInstanceUID": "1.2.3",
        "ImageType": "DERIVED\\SECONDARY",
        "InstanceNumber": "0",
        "StudyDate": None,
    }
    assert read_clip(frames, tags=["StudyDate"]).tags == {"StudyDate": None}


@pytest.mark.parametrize(
    ("keyword", "cause"),
    [("StudyInstanceUid", "such as StudyInstanceUID"), ("", "not a DICOM"), ("PixelData", "binary")],
)
def test_a_bad_keyword_is_refused_before_any_reading(keyword, cause):
    with pytest.raises(EchoKeyframeError, match=cause):
        check_tags([keyword])
