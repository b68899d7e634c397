"""Runs a network over the processor's batches, whose clips may be padded, cut into scenes, or longer than a window."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from echokeyframe.families import Settings
from echokeyframe.models.outputs import KeyframeOutput
from echokeyframe.preprocessing.frames import MIN_PICTURES
from echokeyframe.windows import plan_windows, window_shares

PADDING = -1
"""The `scene_ids` of frames that only pad a clip."""


def forward_clips(
    forward_windows: Callable[[Tensor], KeyframeOutput], settings: Settings, pixel_values: Tensor, scene_ids: Tensor
) -> KeyframeOutput:
    """Each scene's windows are run alone and merged, as in the flow. Padding and scenes too short to run give zeros."""
    clips, frames = scene_ids.shape
    places: list[tuple[int, slice, Tensor]] = []
    for clip, ids in enumerate(scene_ids.tolist()):
        for scene in _scenes(ids):
            windows = plan_windows(scene.stop - scene.start, settings.window, settings.window_overlap)
            for window, share in zip(windows, window_shares(windows, settings.taper_windows), strict=True):
                place = slice(scene.start + window.start, scene.start + window.stop)
                places.append((clip, place, torch.from_numpy(share)))
    outputs = [forward_windows(pixel_values[clip, place][None]) for clip, place, _ in places]
    # With nothing to run, blank frames still give each field's shape.
    template = (
        outputs[0] if outputs else forward_windows(pixel_values.new_zeros(1, MIN_PICTURES, *pixel_values.shape[2:]))
    )

    def merged(pieces: list[Tensor], like: Tensor) -> Tensor:
        whole = like.new_zeros(clips, frames, *like.shape[2:])
        for (clip, place, share), (values,) in zip(places, pieces, strict=True):
            whole[clip, place] += values * share.to(values).view(-1, *[1] * (values.ndim - 1))
        return whole

    fields: dict[str, Any] = {
        name: merged([output[name] for output in outputs], template[name]) for name in ("logits", *template.curves)
    }
    hidden_states = tuple(
        merged([output["hidden_states"][layer] for output in outputs], like)
        for layer, like in enumerate(template["hidden_states"])
    )
    return type(template)(hidden_states=hidden_states, **fields)


def _scenes(ids: list[int]) -> list[slice]:
    scenes, start = [], 0
    for scene_id, run in groupby(ids):
        stop = start + len(list(run))
        if scene_id != PADDING and stop - start >= MIN_PICTURES:
            scenes.append(slice(start, stop))
        start = stop
    return scenes
