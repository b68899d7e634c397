"""The flow's first and last steps, for those who call the model themselves."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from transformers import AutoProcessor, BatchFeature, ProcessorMixin, TensorType
from transformers.utils import cached_file

from echokeyframe.clip import Frames
from echokeyframe.decoding import Curves
from echokeyframe.detector import gate_for
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.families import FAMILIES, Settings, read_settings
from echokeyframe.families.compact import CompactSettings
from echokeyframe.flow import Detector
from echokeyframe.hub import CONFIG_FILE
from echokeyframe.hub.locations import PROCESSOR_FILE
from echokeyframe.io import Source, is_many, usable_cores
from echokeyframe.loading import Loaded, ReadOptions, load_source
from echokeyframe.models import MODELS, KeyframeModel, KeyframeOutput
from echokeyframe.models.storage import LOCATING_OPTIONS
from echokeyframe.models.whole_clips import PADDING
from echokeyframe.result import Result


class KeyframeInputs(BatchFeature):
    """A model's inputs.

    `pixel_values` is (clips, frames, size, size), from 0 to 1, with each distinct picture once. `scene_ids` is
    (clips, frames): the scene of each, from 0, or -1 where a shorter clip is padded.
    """

    clips: Sequence[Loaded] = ()
    """What the results are made from. `clips[i].prepared.positions` places each picture among the source's frames."""

    def __getstate__(self) -> dict[str, Any]:
        return {"data": self.data, "clips": self.clips}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.data, self.clips = state["data"], state["clips"]


class EchoKeyframeProcessor(ProcessorMixin):
    """Turns clips into a model's inputs, and its outputs into results.

    Args:
        settings: a model's config. By default, that of a compact model.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        super().__init__()
        self.settings = settings or CompactSettings()

    @property
    def model_input_names(self) -> list[str]:
        return ["pixel_values", "scene_ids"]

    def __call__(
        self,
        videos: Source | Iterable[Source],
        return_tensors: str | TensorType | None = None,
        *,
        fps: float | None = None,
        crop: Sequence[int] | None = None,
        ecg: bool = False,
    ) -> KeyframeInputs:
        """Read and prepare clips.

        Args:
            videos: a clip in any form that `docs/inputs.md` lists, or a list of them.
            return_tensors: `pt` for torch tensors. Otherwise they are NumPy arrays.
            fps: the frame rate, for a source that has none or a wrong one.
            crop: (left, top, right, bottom) in source pixels, in place of the sector that is found.
            ecg: also read an ECG that is burned into the picture.

        Returns:
            A batch for `model(**inputs)`, with one row for each clip.

        Raises:
            EchoKeyframeError: a clip cannot be read, or there is none.
        """
        reading = ReadOptions(fps, crop, ecg)
        clips = [self.load(source, reading) for source in (videos if is_many(videos) else [videos])]
        if not clips:
            raise EchoKeyframeError("There are no clips to process.")
        longest, size = max(len(clip.prepared.frames) for clip in clips), self.settings.image_size
        pixel_values = np.zeros((len(clips), longest, size, size), np.float32)
        scene_ids = np.full((len(clips), longest), PADDING)
        for row, clip in enumerate(clips):
            count = len(clip.prepared.frames)
            np.divide(clip.prepared.frames, 255, out=pixel_values[row, :count], dtype=np.float32)
            scene_ids[row, :count] = np.searchsorted(clip.prepared.cuts, np.arange(count), "right")
        inputs = KeyframeInputs({"pixel_values": pixel_values, "scene_ids": scene_ids}, return_tensors)
        inputs.clips = clips
        return inputs

    def load(self, source: Source, options: ReadOptions, threads: int | None = None) -> Loaded:
        """One clip, as the flow takes it."""
        gate = gate_for(self.settings)
        for_gate = gate.settings.preprocessing if gate else None
        return load_source(source, options, self.settings.preprocessing, for_gate, threads or usable_cores())

    def post_process_keyframes(
        self,
        outputs: KeyframeOutput,
        inputs: KeyframeInputs,
        return_curves: bool = False,
        model: KeyframeModel | None = None,
    ) -> list[Result]:
        """The pipeline's result for each clip.

        Args:
            outputs: what `model(**inputs)` returned.
            inputs: what this processor returned.
            return_curves: add the per-frame curves.
            model: takes the further looks that a doubtful clip needs. By default, the one that gave `outputs`.

        Raises:
            EchoKeyframeError: the inputs or outputs do not belong together, or a further look has no model.
        """
        clips, model = getattr(inputs, "clips", ()), model or outputs.model
        if not clips:
            raise EchoKeyframeError("inputs must be what the processor returned. Move it with inputs.to(device).")
        curves = {name: curve.detach().float().cpu().numpy() for name, curve in outputs.curves.items()}
        if any(curve.shape[:2] != tuple(inputs["scene_ids"].shape) for curve in curves.values()):
            raise EchoKeyframeError("These outputs are not those of these inputs.")
        settings = model.config if model else self.settings
        if settings.image_size != self.settings.image_size or settings.needs_gate > self.settings.needs_gate:
            raise EchoKeyframeError("This processor was made for another model. Load both from the same folder.")
        known = [
            {name: curve[row, : len(clip.prepared.frames)] for name, curve in curves.items()}
            for row, clip in enumerate(clips)
        ]
        detector = Detector(settings, model.predict if model else _no_model, gate_for(settings))
        detections = detector.find(clips, known)
        return [detector.report(*found, return_curves) for found in zip(clips, detections, strict=True)]

    def to_dict(self) -> dict[str, Any]:
        return {"processor_class": type(self).__name__, **_as_config(self.settings)}

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike, **kwargs: Any) -> Self:  # type: ignore[override]
        """The processor of a saved model, or one that was saved alone. Any setting can be given to override it."""
        locating = {key: kwargs[key] for key in LOCATING_OPTIONS if key in kwargs}
        name = pretrained_model_name_or_path
        file = cached_file(name, CONFIG_FILE, _raise_exceptions_for_missing_entries=False, **locating)
        saved = json.loads(Path(file or str(cached_file(name, PROCESSOR_FILE, **locating))).read_bytes())
        return cls(read_settings(saved | kwargs))

    def save_pretrained(self, save_directory: str | os.PathLike, push_to_hub: bool = False, **kwargs: Any) -> list[str]:
        """A model's own `save_pretrained` saves its processor. This is for saving one alone.

        Raises:
            EchoKeyframeError: the folder holds a model with other settings, which would be used in place of these.
        """
        config, file = Path(save_directory, CONFIG_FILE), Path(save_directory, PROCESSOR_FILE)
        if config.is_file():
            if _as_config(read_settings(json.loads(config.read_bytes()))) != _as_config(self.settings):
                raise EchoKeyframeError(
                    f"{config} has other settings. Change them on model.config, and save the model."
                )
            if file.is_file() and not push_to_hub:
                return [str(file)]
        return super().save_pretrained(str(save_directory), push_to_hub, **kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: str = "AutoProcessor") -> None:
        """Do nothing, as in `KeyframeConfig`."""


def _as_config(settings: Settings) -> dict[str, Any]:
    names = (field.name for field in fields(FAMILIES[settings.model_type]))
    return {"model_type": settings.model_type} | {name: getattr(settings, name) for name in names}


def _no_model(_windows: Frames) -> Curves:
    raise EchoKeyframeError("A clip needs a further look, and these outputs have lost their model. Pass model=model.")


for _config in MODELS:
    AutoProcessor.register(_config, EchoKeyframeProcessor, exist_ok=True)
