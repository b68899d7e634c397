"""In a folder, only the frames of one cine are read as one."""

import cv2
import numpy as np
import pytest
from support import files

from echokeyframe import EchoKeyframeError
from echokeyframe.errors import NotACineError
from echokeyframe.io import find_clips, read_clip, write_video


@pytest.fixture(scope="module")
def frames():
    return files.real_frames()[:12]


@pytest.fixture(scope="module")
def stills():
    """Eight different pictures behind one fan, with one scanner's text."""
    fan = cv2.fillConvexPoly(np.zeros((96, 112), np.uint8), np.array([(56, 14), (4, 92), (108, 92)]), 1)
    patterns = np.random.default_rng(0).integers(0, 200, (8, 16, 16), np.uint8)
    pictures = [fan * cv2.resize(pattern, (112, 96), interpolation=cv2.INTER_CUBIC) for pattern in patterns]
    return np.stack([cv2.putText(picture, "ADULT ECHO", (2, 10), 0, 0.4, 255) for picture in pictures])


def found(folder):
    return [clip.removeprefix(str(folder)).lstrip("/\\") for clip in find_clips([str(folder)])]


@pytest.mark.parametrize(
    "write",
    [
        lambda path, stills: files.folder(path, stills, "jpg"),
        lambda path, stills: files.folder(path, [still[index:] for index, still in enumerate(stills)]),
        lambda path, stills: files.pages(path, stills, "TIFF"),
        lambda path, stills: files.dicom_series(path, stills, step_s=None),
    ],
    ids=["pictures", "pictures of many sizes", "pages", "DICOM with no times"],
)
def test_unrelated_stills_are_not_a_cine(write, stills, tmp_path):
    write(tmp_path / "a", stills)
    with pytest.raises(NotACineError, match="unrelated stills"):
        read_clip(tmp_path / "a")


def test_stills_from_real_clips_are_not_a_cine(real_data, tmp_path):
    paths = sorted((real_data / "clips").glob("ailabs_qc_seq*.mp4"))
    stills = [cv2.resize(read_clip(path).frames[0], (160, 120)) for path in paths]
    with pytest.raises(NotACineError, match="unrelated stills"):
        read_clip(files.folder(tmp_path / "a", stills))


def test_a_cine_may_be_frozen_or_have_a_cut(frames, stills, tmp_path):
    assert read_clip(files.folder(tmp_path / "a", frames[:1].repeat(6, 0))).n_frames == 6
    assert read_clip(files.folder(tmp_path / "b", [*frames, stills[0], *frames[:, ::-1]])).n_frames == 25


def test_numbered_loops_are_each_a_clip(frames, tmp_path):
    names = [files.pages(tmp_path / f"patient{number}.tif", frames, "TIFF").name for number in range(1, 7)]
    assert found(tmp_path) == names
    with pytest.raises(EchoKeyframeError, match="pass a list of its files"):
        read_clip(tmp_path)


@pytest.mark.parametrize(
    ("options", "fps"),
    [({}, 25), ({"step_s": None}, None), ({"step_s": 0.001, "FrameTime": 20}, 50), ({"InstanceNumber": 1}, 25)],
    ids=["times", "no times", "the times of the split", "no numbers"],
)
def test_a_file_for_each_frame(options, fps, frames, tmp_path):
    files.dicom_series(tmp_path, frames, **options)
    assert found(tmp_path) == [""]
    clip = read_clip(tmp_path, tags=["SeriesInstanceUID"])
    assert (clip.frames == frames).all()
    assert (clip.fps, clip.tags, clip.notices) == (pytest.approx(fps), {"SeriesInstanceUID": "1.2.3"}, ())


def test_a_study_of_loops_stills_and_two_split_loops_in_one_series(frames, tmp_path):
    stills = files.dicom_series(tmp_path, frames[:6], "still", step_s=9)
    first = files.dicom_series(tmp_path, frames, "first", first=10, start_s=100)
    second = files.dicom_series(tmp_path, frames[::-1], "second", first=30, start_s=200)
    loop = files.dicom(tmp_path / "loop", frames, SeriesInstanceUID="1.2.3")
    assert found(tmp_path) == sorted(path.name for path in [*stills, first[0], second[0], loop])
    assert (read_clip(first[0]).frames == frames).all()
    assert (read_clip(second[0]).frames == frames[::-1]).all()
    for path, reason in [(stills[0], "still picture"), (first[1], "one frame of a series")]:
        with pytest.raises(NotACineError, match=reason):
            read_clip(path)


def test_the_slices_of_a_volume_are_not_a_series(frames, tmp_path):
    for index, frame in enumerate(frames):
        files.dicom_series(tmp_path, [frame], first=index + 1, step_s=None, ImagePositionPatient=[0, 0, index])
    assert len(found(tmp_path)) == len(frames)


def test_a_missing_or_cut_frame_of_a_series_is_told(frames, tmp_path):
    paths = files.dicom_series(tmp_path, frames)
    paths[4].unlink()
    assert [notice.flag for notice in read_clip(tmp_path).notices] == ["frame_gaps"]
    paths[5].write_bytes(paths[5].read_bytes()[:-99])
    with pytest.raises(EchoKeyframeError, match=f"{paths[5].name}: the file is cut off"):
        read_clip(tmp_path)


def test_our_own_videos_are_passed_over_unless_they_are_named(frames, tmp_path):
    write_video(tmp_path / "clip.mp4", frames, 25)
    write_video(ours := tmp_path / "annotated.mp4", frames, 25, marked=True)
    assert found(tmp_path) == ["clip.mp4"]
    assert find_clips([str(ours)]) == [str(ours)]
