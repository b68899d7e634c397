"""The processor and the model by hand."""

import pickle

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoProcessor

import echokeyframe
from echokeyframe import EchoKeyframeError, EchoKeyframeProcessor, example_path, model_path
from echokeyframe.hub import BUNDLED


def by_hand(name):
    return AutoProcessor.from_pretrained(model_path(name)), AutoModel.from_pretrained(model_path(name))


@pytest.mark.parametrize("name", BUNDLED)
def test_a_mixed_batch_gives_the_pipelines_results(name, cine):
    processor, model = by_hand(name)
    model.config.update({"window": 32, "window_overlap": 8})
    title_card = np.full((6, *cine.frames.shape[1:]), 255, np.uint8)
    clips = [example_path(), np.concatenate([title_card, cine.frames]), title_card]
    inputs = processor(clips, return_tensors="pt", fps=40)
    outputs = model(**inputs, output_hidden_states=True)
    assert outputs.hidden_states[-1].shape[:2] == outputs.logits.shape[:2] == inputs["pixel_values"].shape[:2]
    expected = echokeyframe.EchoKeyframePipeline(model, device="cpu")(clips, fps=40, return_curves=True)
    for result, other in zip(processor.post_process_keyframes(outputs, inputs, True), expected, strict=True):
        assert result["curves"].get("phase") == pytest.approx(other["curves"].get("phase"), abs=1e-3)
        assert all(result[key] == other[key] for key in ("status", "beats", "ed_frames", "es_frames", "flags", "crop"))


def test_results_come_from_the_outputs_that_are_given(cine):
    processor, model = by_hand("frameone")
    model.config.always_answer = True
    inputs = pickle.loads(pickle.dumps(processor(cine.frames, return_tensors="pt"))).to("cpu")
    with torch.no_grad():
        outputs = model(**inputs)
    (result,) = processor.post_process_keyframes(outputs, inputs)
    outputs.phase = 1 - outputs.phase
    (swapped,) = processor.post_process_keyframes(outputs, inputs)
    assert swapped["es_frames"] == result["ed_frames"] != []


def test_parts_that_do_not_belong_together_are_refused(cine):
    processor, model = by_hand("compact")
    inputs = processor(example_path(), return_tensors="pt")
    outputs = model(**inputs)
    with pytest.raises(EchoKeyframeError, match="what the processor returned"):
        processor.post_process_keyframes(outputs, dict(inputs))
    with pytest.raises(EchoKeyframeError, match="not those of these inputs"):
        processor.post_process_keyframes(outputs, processor(cine.frames))
    with pytest.raises(EchoKeyframeError, match="another model"):
        processor.post_process_keyframes(outputs, inputs, model=by_hand("lmp")[1])
    rebuilt = type(outputs)(**outputs)
    with pytest.raises(EchoKeyframeError, match="Pass model=model"):
        processor.post_process_keyframes(rebuilt, inputs)
    assert processor.post_process_keyframes(rebuilt, inputs, model=model)[0]["status"] == "ok"


def test_a_processor_is_saved_with_its_model_or_alone(tmp_path):
    processor, model = by_hand("lmp")
    model.save_pretrained(tmp_path / "both")
    processor.save_pretrained(tmp_path / "both")
    processor.save_pretrained(tmp_path / "alone")
    for folder in ("both", "alone"):
        loaded = AutoProcessor.from_pretrained(tmp_path / folder)
        assert isinstance(loaded, EchoKeyframeProcessor)
        assert loaded.to_dict() == processor.to_dict()
    changed = AutoProcessor.from_pretrained(tmp_path / "both", window=123)
    with pytest.raises(EchoKeyframeError, match="other settings"):
        changed.save_pretrained(tmp_path / "both")
