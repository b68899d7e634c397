import json
import os
import sys
from itertools import pairwise

import numpy as np
import pydicom
import pytest
import torch
from datasets import Dataset, Video
from PIL import Image
from support import files
from support.common import ROOT, assert_same_events, python
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

import echokeyframe
from echokeyframe import EchoKeyframeError, example_path, simulate

OFFLINE_EXAMPLE = """
import json, os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
{}
print(json.dumps(pipeline("echo-keyframe")(echokeyframe.example_path())))
"""


@pytest.mark.parametrize(
    "imports",
    [
        "import echokeyframe; from transformers import pipeline",
        "from transformers import pipeline; import echokeyframe",
    ],
)
def test_the_default_pipeline_needs_no_network(imports):
    code = OFFLINE_EXAMPLE.format(imports)
    assert_same_events(json.loads(python("-c", code)), ed=[21], es=[4])


def test_the_result_describes_each_beat(detect, cine):
    result = detect(cine.frames, fps=cine.fps, return_curves=True)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert_same_events(result, cine.ed_frames, cine.es_frames)
    assert (result["status"], result["timing"], result["n_frames"]) == ("ok", "given", 54)
    assert result["heart_rate_bpm"] == pytest.approx(80, rel=0.08)
    assert all(first["type"] != second["type"] for first, second in pairwise(result["events"]))
    beat = result["beats"][0]
    assert beat["systole_ms"] == pytest.approx(1000 * (beat["es_frame"] - beat["ed_frame"]) / cine.fps, abs=0.1)
    assert beat["cycle_ms"] == pytest.approx(750, rel=0.12)
    assert beat["regular"] is True
    assert np.corrcoef(result["curves"]["phase"], cine.phase)[0, 1] > 0.8


def test_without_a_rate_there_are_no_times(detect, cine):
    result = detect(cine.frames)
    assert (result["fps"], result["heart_rate_bpm"], result["timing"]) == (None, None, "unknown")
    assert {event["time_s"] for event in result["events"]} == {None}
    assert {beat["systole_ms"] for beat in result["beats"]} == {None}


def test_every_kind_of_collection_gives_the_results_of_single_calls(detect, cine, tmp_path):
    paths = [example_path(), str(files.video(tmp_path / "a.mp4", cine.frames))]
    alone, table = [detect(path) for path in paths], Dataset.from_dict({"path": paths})
    videos = Dataset.from_dict({"video": paths}).cast_column("video", Video(decode=False))
    for inputs in (paths, tuple(paths), iter(paths), np.array(paths), table["path"], KeyDataset(table, "path"), videos):
        assert detect(inputs, batch_size=2) == alone
    assert detect([]) == []


def test_frames_and_a_pydicom_dataset_are_each_one_clip(detect, cine):
    assert detect([Image.fromarray(frame) for frame in cine.frames]) == detect(cine.frames)
    assert detect(pydicom.dcmread(example_path()))["events"] == detect(example_path())["events"]


def test_a_streamed_data_set_is_read_as_its_results_are_taken(detect):
    read = []

    def rows():
        for number in range(50):
            read.append(number)
            yield {"video": example_path()}

    results = detect.stream(rows(), num_workers=1)
    assert next(results) == detect(example_path())
    assert len(read) < 5
    streamed = Dataset.from_dict({"video": [example_path()] * 2}).to_iterable_dataset()
    assert detect(streamed) == [detect(example_path())] * 2


def test_batch_size_batches_and_changes_no_result(detect, cine):
    clips = [cine.frames[start : start + 30] for start in (0, 7, 14, 21)]
    clips += [cine.frames, cine.frames[:1].repeat(9, 0), "missing.dcm", cine.frames[:23]]
    alone, sizes = detect(clips), []
    with detect.model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0]))):
        batched = detect(clips, batch_size=8)
    assert max(sizes) > 1
    for one, other in zip(alone, batched, strict=True):
        # A kernel may add in another order for a batch, which can move a rounded score's last digit.
        assert other["confidence"] == pytest.approx(one["confidence"], abs=0.0011)
        assert [other[key] for key in ("status", "beats", "flags")] == [
            one[key] for key in ("status", "beats", "flags")
        ]


def test_the_three_steps_are_the_stock_ones(detect):
    assert detect.postprocess(detect.forward(detect.preprocess(example_path()))) == detect(example_path())


def test_result_features_let_map_start_on_clips_with_no_events(detect, cine, tmp_path):
    np.save(tmp_path / "frozen.npy", cine.frames[:1].repeat(9, 0))
    paths = [str(tmp_path / "missing.dcm"), str(tmp_path / "frozen.npy"), example_path()]
    results = Dataset.from_dict({"clip": paths}).map(
        lambda row: detect([row["clip"]])[0],
        remove_columns="clip",
        features=echokeyframe.RESULT_FEATURES,
        writer_batch_size=1,
        new_fingerprint="results",
    )
    assert results.to_list() == detect(paths)


FORKED = """
import multiprocessing, torch, echokeyframe
torch.set_num_threads(2)
detectors = [echokeyframe.load("frameone", "cpu"), echokeyframe.open_detector(threads=2)]
def work(number):
    return detectors[number](echokeyframe.example_path())["ed_frames"]
expected = [work(0), work(1)]
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(work, [0, 1]).get(120) == expected
print("answered")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_process_that_is_forked_after_a_call_does_not_hang():
    # Spinning threads would make this slow on a busy machine.
    assert python("-c", FORKED, env=os.environ | {"OMP_WAIT_POLICY": "passive"}) == "answered\n"


@pytest.mark.skipif(torch.accelerator.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("device", ["cuda", "cuda:1", "0", "mps", "gpu"])
def test_a_device_that_is_not_there_is_named(device, command):
    status, printed = command("detect", "--example", "--device", device)
    assert (status, f"'{device}'" in printed) == (2, True)
    with pytest.raises(EchoKeyframeError, match="Use cpu"):
        echokeyframe.load(device=device)


def test_every_export_is_listed_and_documented():
    page = (ROOT / "docs" / "api.md").read_text()
    assert set(echokeyframe.__all__) <= set(dir(echokeyframe))
    assert [name for name in echokeyframe.__all__ if f"`{name}" not in page or not getattr(echokeyframe, name)] == []


def test_one_bad_file_does_not_stop_a_list(detect, tmp_path):
    bad, good = detect([tmp_path / "missing.dcm", example_path()])
    assert (bad["status"], bad["source"], good["status"]) == ("error", str(tmp_path / "missing.dcm"), "ok")
    assert "no such file" in bad["error"]


@pytest.mark.parametrize("model", ["compact", "frameone", "lmp"])
def test_frozen_and_noise_clips_have_no_heartbeat(model, cine):
    detect, rng = echokeyframe.load(model), np.random.default_rng(0)
    frozen = cine.frames[:1].repeat(60, 0)
    noisy_still = (frozen + rng.normal(0, 6, frozen.shape)).clip(0, 255)
    for frames in (
        frozen,
        noisy_still,
        rng.integers(0, 256, (90, 112, 112), np.uint8),
        np.zeros((30, 64, 64)),
        cine.frames[:2],
    ):
        result = detect(frames, fps=30)
        assert (result["status"], result["events"], result["beats"], result["view"]) == ("no_heartbeat", [], [], None)


def test_most_scenes_with_no_heart_are_refused(detect):
    results = detect(simulate(seed, view="none", n_frames=50, size=104, split="test").frames for seed in range(40))
    assert sum(result["status"] == "no_heartbeat" for result in results) >= 36


def test_half_a_beat_has_both_events_on_its_edges(detect, cine):
    first = cine.ed_frames[0]
    last = next(frame for frame in cine.es_frames if frame > first)
    result = detect(cine.frames[first : last + 1])
    assert_same_events(result, [0], [last - first])
    assert all(event["at_edge"] for event in result["events"])


@pytest.mark.parametrize(("cycle", "count"), [(6, 60), (30, 700), (150, 400)])
def test_fast_slow_and_long_clips(cycle, count, detect):
    cine = simulate(5, view="A4C", n_frames=count, frames_per_cycle=cycle, size=104, plain=True)
    result, margin = detect(cine.frames), max(cycle // 10, 1)

    def inner(frames):
        return [frame for frame in frames if 2 * margin <= frame < count - 2 * margin]

    for found, truth in ((result["ed_frames"], cine.ed_frames), (result["es_frames"], cine.es_frames)):
        assert all(min(abs(frame - other) for other in found) <= margin for frame in inner(truth))
        assert all(min(abs(frame - other) for other in truth) <= margin for frame in inner(found))


def test_irregular_beats_are_flagged(detect):
    cine = simulate(6, view="A4C", n_frames=200, frames_per_cycle=20, bpm=70, rhythm="pause", size=104, plain=True)
    assert np.diff(cine.ed_frames).max() > 30
    beats = [beat for beat in detect(cine.frames, fps=cine.fps)["beats"] if beat["cycle_ms"]]
    assert [beat for beat in beats if not beat["regular"]] == [max(beats, key=lambda beat: beat["cycle_ms"])]


@pytest.mark.parametrize("seed", [2, 9, 18])
def test_only_the_part_that_shows_a_heart_is_reported(seed, detect, cine):
    elsewhere = simulate(seed, view="none", n_frames=50, size=256).frames
    result = detect(np.concatenate([cine.frames, elsewhere]))
    assert_same_events(result, cine.ed_frames, cine.es_frames)


@pytest.mark.parametrize("extra", ["blank frame", "title card", "fade", "freeze"])
def test_what_an_export_adds_at_either_end_changes_no_event(extra, detect, cine):
    def added(picture):
        return {
            "blank frame": picture[None] * 0,
            "title card": np.full((20, *picture.shape), 255, np.uint8),
            "fade": (picture * np.linspace(0, 0.9, 9)[:, None, None]).astype(np.uint8),
            "freeze": picture[None].repeat(80, 0),
        }[extra]

    before, alone = added(cine.frames[0]), detect(cine.frames)
    result = detect(np.concatenate([before, cine.frames, added(cine.frames[-1])[::-1]]), return_curves=True)
    assert_same_events(result, *(np.add(alone[key], len(before)) for key in ("ed_frames", "es_frames")))
    assert len(result["curves"]["phase"]) == result["n_frames"]


def test_no_beat_spans_a_cut(detect, cine):
    other = simulate(3, view="PSAX", n_frames=60, frames_per_cycle=20, size=256, plain=True).frames
    result, cut = detect(np.concatenate([cine.frames, other])), len(cine.frames)
    spans = [(beat["ed_frame"] < cut, (beat["next_ed_frame"] or beat["es_frame"]) < cut) for beat in result["beats"]]
    assert set(spans) == {(True, True), (False, False)}
    assert any("cuts" in warning for warning in result["warnings"])


def test_crop_overrides_the_sector(detect, cine):
    frozen = cine.frames[:1].repeat(len(cine.frames), 0)
    both = np.concatenate([cine.frames, frozen], 2)
    assert detect(both, crop=(320, 0, 640, 256))["status"] == "no_heartbeat"
    result = detect(both, crop=(0, 0, 320, 256))
    assert result["crop"] == [0, 0, 320, 256]
    assert_same_events(result, cine.ed_frames, cine.es_frames)
    with pytest.raises(EchoKeyframeError, match="inside the 640 x 256 picture"):
        detect(both, crop=(0, 0, 700, 256))


def test_wrong_options_and_names_are_refused(detect, cine):
    with pytest.raises(TypeError, match="fsp"):
        detect(cine.frames, fsp=30)
    with pytest.raises(EchoKeyframeError, match="positive"):
        detect(cine.frames, fps=0)
    for name in ("compcat", "./runs/missing", "tests/missing"):
        with pytest.raises(EchoKeyframeError, match="expected compact"):
            echokeyframe.load(name)


def test_a_saved_pipeline_and_a_model_object(detect, tmp_path):
    detect.save_pretrained(tmp_path)
    for model in (str(tmp_path), detect.model):
        assert pipeline("echo-keyframe", model=model, device="cpu")(example_path()) == detect(example_path())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("model", ["compact", "frameone", "lmp"])
def test_cuda_gives_the_events_of_the_cpu(model, cine):
    on_cpu = echokeyframe.load(model, "cpu")(cine.frames)
    assert_same_events(echokeyframe.load(model, "cuda")(cine.frames), on_cpu["ed_frames"], on_cpu["es_frames"])
