"""The `echo-keyframe` pipeline: the flow's three steps, under the names that transformers gives them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
from transformers import AutoModel, Pipeline
from transformers.pipelines import PIPELINE_REGISTRY

from echokeyframe.decoding import Detection
from echokeyframe.detector import gate_for
from echokeyframe.devices import choose_device
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.flow import Detector, Loaded, ReadOptions, unreadable_result
from echokeyframe.hub import DEFAULT_MODEL, model_path
from echokeyframe.io import Source, is_many, usable_cores
from echokeyframe.live import LiveFeed
from echokeyframe.models import KeyframeModel, load_model
from echokeyframe.parallel import ordered_map
from echokeyframe.processor import EchoKeyframeProcessor
from echokeyframe.result import Result

TASK = "echo-keyframe"
_READING_OPTIONS = ("fps", "crop", "ecg")
_REPORTING_OPTIONS = ("return_curves",)

_Found = tuple[Loaded, Detection]


class EchoKeyframePipeline(Pipeline):
    """Finds the ED and ES frames of every beat. Options given when it is made hold for every call."""

    model: KeyframeModel
    processor: EchoKeyframeProcessor
    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __init__(self, model: KeyframeModel, *, device: Any = None, **kwargs: Any) -> None:
        # `pipeline()` hands this on, though it concerns only loading.
        kwargs.pop("local_files_only", None)
        if isinstance(device, str | torch.device):
            device = choose_device(str(device))
        super().__init__(model, device=device, **kwargs)
        # A model object, or a checkpoint from before there were processors, brings none. Its config has it all.
        if self.processor is None:
            self.processor = EchoKeyframeProcessor(model.config)
        elif isinstance(self.processor, str):
            self.processor = EchoKeyframeProcessor.from_pretrained(self.processor)

    @property
    def detector(self) -> Detector:
        """The flow, with this pipeline's model as its network."""
        config = self.model.config
        return Detector(config, self.model.predict, gate_for(config, str(self.device)))

    def __call__(  # type: ignore[override]
        self,
        inputs: Source | Iterable[Source],
        *,
        batch_size: int | None = None,
        num_workers: int | None = None,
        **options: Any,
    ) -> Any:
        """Analyse one clip, or many.

        Args:
            inputs: a clip in any form that `docs/inputs.md` lists, or a list, data set or other iterable of them.
            batch_size: how many clips go to the network together. It changes no result.
            num_workers: how many clips are decoded at once, in threads. By default, one for each core.
            options: `fps`, `crop` and `ecg`, as in `ReadOptions`, and `return_curves`.

        Returns:
            One result, or a list in which a clip that cannot be read has the status `error`.

        Raises:
            EchoKeyframeError: a lone clip cannot be read, or an option's value is not valid.
            TypeError: there is no such option.
        """
        if is_many(inputs):
            return list(self.stream(inputs, batch_size=batch_size, num_workers=num_workers, **options))
        reading, reporting = self._options(options)
        return self.run_single(inputs, reading, {}, reporting)

    def stream(
        self, inputs: Iterable[Source], *, batch_size: int | None = None, num_workers: int | None = None, **options: Any
    ) -> Iterator[Result]:
        """As a call with many clips, but yields the results in order, while the next few inputs are decoded."""
        reading, reporting = self._options(options)
        batch_size = batch_size if batch_size is not None else self._batch_size or 1
        if batch_size < 1:
            raise EchoKeyframeError(f"batch_size must be at least 1, not {batch_size}.")
        workers = num_workers or self._num_workers or usable_cores()

        def preprocess(source: Source) -> Loaded | Result:
            try:
                return self.preprocess(source, threads=1, **reading)
            except EchoKeyframeError as error:
                return unreadable_result(source, error)

        with ThreadPoolExecutor(workers) as pool:
            queue = ordered_map(pool, preprocess, inputs if is_many(inputs) else [inputs], max(workers, batch_size))
            while batch := list(islice(queue, batch_size)):
                found = iter(self.forward([item for item in batch if isinstance(item, Loaded)]))
                for item in batch:
                    yield self.postprocess(next(found), **reporting) if isinstance(item, Loaded) else item

    def live(self, fps: float | None = None, crop: Sequence[int] | None = None) -> LiveFeed:
        """Start a feed that takes frames one at a time. The arguments are those of `LiveFeed`."""
        defaults = ReadOptions(**self._preprocess_params)
        # A feed makes many small passes, which ONNX Runtime runs faster than torch does.
        detector = replace(self.detector, network=self.model.saved_graph() or self.model.predict)
        return LiveFeed(detector, defaults.fps if fps is None else fps, defaults.crop if crop is None else crop)

    def preprocess(self, input_: Source, threads: int | None = None, **options: Any) -> Loaded:  # type: ignore[override]
        return self.processor.load(input_, ReadOptions(**options), threads)

    def _forward(self, loaded: Loaded | list[Loaded]) -> _Found | list[_Found]:  # type: ignore[override]
        # The stock batching pads clips of unequal length with black frames, so clips are batched here.
        batch = loaded if isinstance(loaded, list) else [loaded]
        found = list(zip(batch, self.detector.find(batch), strict=True))
        return found if isinstance(loaded, list) else found[0]

    def postprocess(self, found: _Found, return_curves: bool = False) -> Result:  # type: ignore[override]
        return self.detector.report(*found, return_curves)

    def save_pretrained(self, save_directory: str | os.PathLike, **kwargs: Any) -> None:
        """Save the model, whose files hold all that the pipeline needs."""
        self.model.save_pretrained(save_directory, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """Publish the model, as `KeyframeModel.push_to_hub` does."""
        return self.model.push_to_hub(repo_id, **kwargs)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        known = (*_READING_OPTIONS, *_REPORTING_OPTIONS)
        if unknown := sorted(options.keys() - known):
            raise TypeError(f"Unknown option '{unknown[0]}'. The options are {', '.join(known)}.")
        reading = {name: options[name] for name in _READING_OPTIONS if name in options}
        ReadOptions(**reading)  # A wrong value is an error of the call, and not of each clip.
        return reading, {}, {name: options[name] for name in _REPORTING_OPTIONS if name in options}

    def _options(self, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        reading, _, reporting = self._sanitize_parameters(**options)
        return self._preprocess_params | reading, self._postprocess_params | reporting


def load(
    name: str | os.PathLike = DEFAULT_MODEL, device: str | int | torch.device | None = None, **hub_options: Any
) -> EchoKeyframePipeline:
    """The pipeline for a model. It never runs code from a repo.

    Args:
        name: `compact`, `frameone`, `lmp`, a saved folder, or a Hub repo as owner/name.
        device: such as `cpu` or `cuda:0`. By default, a GPU if there is one.
        hub_options: such as `revision` and `token`.

    Raises:
        EchoKeyframeError: the model does not load, or there is no such device.
    """
    return EchoKeyframePipeline(load_model(name, **hub_options), task=TASK, device=device)


PIPELINE_REGISTRY.register_pipeline(
    TASK, EchoKeyframePipeline, pt_model=AutoModel, default={"model": (model_path(DEFAULT_MODEL), None)}, type="video"
)
