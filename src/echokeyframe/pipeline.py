"""The `echo-keyframe` pipeline: read, preprocess, forward, decode."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from echokeyframe.decoding import Detection
from echokeyframe.hub import DEFAULT_MODEL, locate_model
from echokeyframe.inference import find_keyframes
from echokeyframe.io import Source, check_fps, usable_cores
from echokeyframe.models import KeyframeModel, load_model
from echokeyframe.notices import Notice
from echokeyframe.parallel import ordered_map
from echokeyframe.preprocessing.loading import Loaded, load_source, try_load_source
from echokeyframe.result import Result, build_result

TASK = "echo-keyframe"
_USUAL_BPM = (28, 240)
_DOUBTFUL_SCORE = 0.5
_RATE_MISMATCH = 1.5
# transformers hands these on to the pipeline, though they concern loading or batching that it does not do.
_STOCK_OPTIONS = {"local_files_only", "batch_size", "num_workers"}


class EchoKeyframePipeline(Pipeline):
    """Finds the ED and ES frames of every beat.

    Call it with one clip for one result, or with a list or other iterable for a list of results.

    Args:
        fps: the frame rate, for a source that has none or a wrong one.
        crop: (left, top, right, bottom) in source pixels, in place of the sector that is found.
        return_curves: add the model's per-frame curves.
    """

    model: KeyframeModel
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __call__(self, inputs: Source | Iterable[Source], **kwargs: Any) -> Any:  # type: ignore[override]
        if _is_many(inputs):
            return list(self.stream(inputs, **kwargs))
        reading, reporting = self._options(kwargs)
        return self.finish(self.preprocess(inputs, **reading), **reporting)

    def stream(self, inputs: Iterable[Source], **kwargs: Any) -> Iterator[Result]:
        """Yield results in order, while the next few inputs are decoded."""
        reading, reporting = self._options(kwargs)
        load = partial(try_load_source, settings=self.model.config.preprocessing, **reading)
        with ThreadPoolExecutor(usable_cores()) as pool:
            for loaded in ordered_map(pool, load, inputs, usable_cores()):
                yield self.finish(loaded, **reporting)

    def finish(self, loaded: Loaded | Result, return_curves: bool = False) -> Result:
        """The steps after `preprocess`. An input that could not be read has its result already."""
        return self.postprocess(self._forward(loaded), return_curves) if isinstance(loaded, Loaded) else loaded

    def preprocess(self, input_: Source, fps: float | None = None, crop: Sequence[int] | None = None) -> Loaded:  # type: ignore[override]
        return load_source(input_, self.model.config.preprocessing, fps, crop, usable_cores())

    def _forward(self, loaded: Loaded) -> tuple[Loaded, Detection]:  # type: ignore[override]
        return loaded, find_keyframes(self.model.eval() if self.model.training else self.model, loaded.prepared)

    def postprocess(self, outputs: tuple[Loaded, Detection], return_curves: bool = False) -> Result:  # type: ignore[override]
        loaded, detection = outputs
        result = build_result(loaded.clip, detection.keyframes, loaded.prepared.crop, detection.view)
        if detection.keyframes:
            doubts = _doubts(result, loaded, detection)
            result = build_result(loaded.clip, detection.keyframes, loaded.prepared.crop, detection.view, doubts)
        if return_curves:
            result["curves"] = {
                name: np.round(curve.astype(float), 4).tolist() for name, curve in detection.curves.items()
            }
            result["curves"] |= {"axis": detection.axis} if detection.axis else {}
        return result

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """The model's config holds all that the pipeline needs."""
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        return self.model.push_to_hub(repo_id, **kwargs)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        if unknown := sorted(kwargs.keys() - {"fps", "crop", "return_curves"} - _STOCK_OPTIONS):
            raise TypeError(f"Unknown option '{unknown[0]}'. The options are fps, crop and return_curves.")
        check_fps(kwargs.get("fps"))
        reading = {key: value for key, value in kwargs.items() if key in ("fps", "crop")}
        return reading, {}, {key: kwargs[key] for key in ("return_curves",) if key in kwargs}

    def _options(self, kwargs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        reading, _, reporting = self._sanitize_parameters(**kwargs)
        return self._preprocess_params | reading, self._postprocess_params | reporting


def load(
    name: str | os.PathLike = DEFAULT_MODEL, device: str | int | torch.device | None = None, **hub_options: Any
) -> EchoKeyframePipeline:
    """The pipeline for a bundled model (`compact`, `frameone` or `lmp`), a saved folder or a Hub repo."""
    return EchoKeyframePipeline(load_model(name, **hub_options), task=TASK, device=device)  # type: ignore[arg-type]


def _is_many(inputs: object) -> bool:
    if isinstance(inputs, str | bytes | bytearray | memoryview | os.PathLike | Mapping) or hasattr(inputs, "read"):
        return False
    if hasattr(inputs, "ndim"):
        return inputs.ndim == 1 and np.asarray(inputs).dtype.kind in "OU"
    return isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")


def _doubts(result: Result, loaded: Loaded, detection: Detection) -> list[Notice]:
    rate, heart = result["heart_rate_bpm"], detection.curves.get("heart")
    scanner_rate = loaded.clip.scanner_bpm
    repeated = 1 - len(loaded.prepared.frames) / loaded.clip.n_frames
    checks = {
        "The clip has cuts, and each scene was analysed alone.": loaded.prepared.cuts,
        "Some frames are repeats, so times may be those of an export and not of the scan.": repeated > 0.1,
        "The heart rate is implausible: the clip may be a slow-motion or sped-up export.": rate
        and not _USUAL_BPM[0] <= rate <= _USUAL_BPM[1],
        "The header's heart rate is far from this one: the frame times or the beats may be wrong.": rate
        and scanner_rate
        and max(rate / scanner_rate, scanner_rate / rate) > _RATE_MISMATCH,
        "A beating heart is in view for only part of the clip.": heart is not None
        and np.mean(heart < _DOUBTFUL_SCORE) > 0.15,
        "Most events have low scores: check them by eye.": np.median([k.score for k in detection.keyframes])
        < _DOUBTFUL_SCORE,
    }
    flags = ("scene_cuts", "repeated_frames", "implausible_rate", "rate_mismatch", "heart_in_part", "low_scores")
    return [Notice(flag, text) for flag, (text, applies) in zip(flags, checks.items(), strict=True) if applies]


PIPELINE_REGISTRY.register_pipeline(
    TASK, EchoKeyframePipeline, pt_model=AutoModel, default={"model": (locate_model(DEFAULT_MODEL), None)}, type="video"
)
