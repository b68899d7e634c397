"""What users pass in from Python, and reading in parts or live."""

import io
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
import torch
from PIL import Image
from support import files
from support.common import python

from echokeyframe import EchoKeyframeError
from echokeyframe.io import ClipReader, FrameReader, example_path, is_many, read_clip


@pytest.fixture(scope="module")
def frames():
    return files.real_frames()


def channels_first(frames):
    return torch.tensor(files.rgb(frames)).permute(0, 3, 1, 2)


class Decoder:
    """As much of torchcodec's `VideoDecoder` as is used. That library needs a system FFmpeg."""

    def __init__(self, frames):
        self.frames, self.metadata = channels_first(frames), SimpleNamespace(average_fps=50)

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, index):
        return self.frames[index]

    def get_frames_in_range(self, start, stop):
        return SimpleNamespace(data=self.frames[start:stop], pts_seconds=torch.arange(start, stop) / 50)


def encoded(frames):
    return files.video(io.BytesIO(), frames).getvalue()


ONE_CLIP = {
    "RGB": files.rgb,
    "floats to 1": lambda frames: frames / 255,
    "floats to 255": lambda frames: frames.astype(np.float32),
    "integers": lambda frames: frames.astype(np.int64),
    "one channel": lambda frames: frames[..., None],
    "tensor": torch.tensor,
    "tensor with a gradient": lambda frames: (channels_first(frames) / 255).requires_grad_(),
    "(3, T, H, W)": lambda frames: channels_first(frames).transpose(0, 1),
    "PIL frames": lambda frames: [Image.fromarray(frame).convert("RGBA") for frame in frames],
    "PIL palette frames": lambda frames: [Image.fromarray(frame).convert("P") for frame in frames],
    "OpenCV frames": lambda frames: list(files.rgb(frames)),
    "grey frames": tuple,
    "tensor frames": lambda frames: list(channels_first(frames)),
    "file": lambda frames: io.BytesIO(encoded(frames)),
    "bytes": encoded,
    "decoder": Decoder,
    "row with a decoder": lambda frames: {"loop": Decoder(frames), "path": "elsewhere"},
    "undecoded video": lambda frames: {"bytes": encoded(frames), "path": None},
    "row with an undecoded video": lambda frames: {"id": 7, "loop": {"bytes": encoded(frames), "path": None}},
    "clip": read_clip,
}


@pytest.mark.parametrize("name", ONE_CLIP)
def test_inputs_in_memory(name, frames):
    source = ONE_CLIP[name](frames)
    assert not is_many(source)
    assert is_many([source, source])
    clip = read_clip(source)
    assert np.abs(clip.frames.astype(int) - frames).mean() < 2.5
    assert clip.source is None


@pytest.mark.parametrize("inputs", [[], ["a.dcm"], iter(["a.dcm"]), np.array(["a.dcm", "b.dcm"])])
def test_many_clips(inputs):
    assert is_many(inputs)


def test_a_decoder_gives_its_times(frames):
    assert read_clip(Decoder(frames)).fps == pytest.approx(50)


def test_a_pydicom_dataset_reads_as_its_file_does():
    dataset, expected = pydicom.dcmread(example_path()), read_clip(example_path())
    assert not is_many(dataset)
    clip = read_clip(dataset)
    assert (clip.frames == expected.frames).all()
    assert (clip.fps, clip.sop_instance_uid) == (expected.fps, expected.sop_instance_uid)
    dataset.decompress()
    assert np.abs(read_clip(dataset).frames.astype(int) - expected.frames).mean() < 1
    with pytest.raises(EchoKeyframeError, match="stop_before_pixels"):
        read_clip(pydicom.dcmread(example_path(), stop_before_pixels=True))


def test_frames_of_two_sizes_are_refused(frames):
    with pytest.raises(EchoKeyframeError, match="frame 2 differs in size"):
        read_clip([frames[0], frames[1], frames[2, 1:]])


def test_a_clip_takes_a_new_rate_and_a_crop_may_be_an_array(detect):
    result = detect(read_clip(example_path()), fps=100, crop=np.array([60, 20, 280, 210]))
    assert (result["fps"], result["timing"], result["crop"]) == (100, "given", [60, 20, 280, 210])
    assert read_clip(example_path(), crop=np.array([60, 20, 280, 210])).n_frames == 30


@pytest.mark.parametrize("name", ["MP4", "DICOM 12 bits stored", "npz compressed"])
def test_parts_add_up_to_the_whole(name, frames, tmp_path):
    fading = (frames * np.linspace(1, 0.1, len(frames))[:, None, None]).astype(np.uint8)
    files.WRITERS[name](tmp_path / "a", fading)
    whole, shown = read_clip(tmp_path / "a"), []
    reader = ClipReader(tmp_path / "a", watch=shown.append)
    parts = list(reader.parts(7))
    assert [part.n_frames for part in parts] == [7, 7, 7, 7, 2]
    assert (np.concatenate([part.frames for part in parts]) == whole.frames).all()
    assert reader.info.n_frames == len(shown) == 30
    assert reader.info.fps == whole.fps == pytest.approx(parts[1].fps)


def test_live_frames_shrink_as_a_clips_do(frames):
    large, reader = files.rgb(frames[:3].repeat(4, 1).repeat(4, 2)), FrameReader()
    live = [reader.read(frame) for frame in (large[0], Image.fromarray(large[1]), torch.tensor(large[2]) / 255)]
    assert np.abs(np.concatenate([one.frames for one in live]).astype(int) - read_clip(large).frames).max() <= 1
    assert live[0].source_size == (448, 384)


def test_reading_dicom_imports_no_other_reader():
    code = "import sys; from echokeyframe.io import *; read_clip(example_path()); print(*sys.modules)"
    assert not {"av", "nibabel", "nrrd", "imagecodecs", "scipy", "torch"} & set(python("-c", code).split())
