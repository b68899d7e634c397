"""Opens a model by name, with the lightest runtime that can run it."""

import os
from functools import cache
from typing import Any

from echokeyframe.checkpoint import Checkpoint, find_checkpoint
from echokeyframe.devices import choose_device
from echokeyframe.families import Settings
from echokeyframe.flow import Detector
from echokeyframe.hub import DEFAULT_MODEL, GATE_MODEL
from echokeyframe.inference import Network
from echokeyframe.runtime import has_fresh_graph, open_graph


def open_detector(
    name: str | os.PathLike | Checkpoint = DEFAULT_MODEL,
    device: str | None = None,
    threads: int | None = 1,
    **hub_options: Any,
) -> Detector:
    """A detector that, on a CPU and with a graph that matches the weights, imports neither torch nor transformers.

    Args:
        name: `compact`, `frameone`, `lmp`, a saved folder, a Hub repo, or what `find_checkpoint` found.
        device: as `choose_device` takes it.
        threads: how many the network may use. With torch, this sets the whole process's, unless it is None.
        hub_options: such as `revision` and `token`.

    Raises:
        EchoKeyframeError: the model does not load, or there is no such device.
    """
    checkpoint = name if isinstance(name, Checkpoint) else find_checkpoint(name, **hub_options)
    device = choose_device(device)
    graph = open_graph(checkpoint, threads) if device == "cpu" else None
    network = graph or _torch_network(checkpoint, device, threads)
    return Detector(checkpoint.settings, network, gate_for(checkpoint.settings, device, threads))


def needs_torch(checkpoint: Checkpoint, device: str | None = None) -> bool:
    """Whether `open_detector` would import torch, which is too heavy for every one of many workers to do."""
    checkpoints = [checkpoint, find_checkpoint(GATE_MODEL)] if checkpoint.settings.needs_gate else [checkpoint]
    return choose_device(device) != "cpu" or not all(map(has_fresh_graph, checkpoints))


def gate_for(settings: Settings, device: str = "cpu", threads: int | None = None) -> Detector | None:
    """The second detector that a model with these settings needs, if any. A process opens it once."""
    return _open_gate(device, threads) if settings.needs_gate else None


@cache
def _open_gate(device: str, threads: int | None) -> Detector:
    return open_detector(GATE_MODEL, device, threads)


def _torch_network(checkpoint: Checkpoint, device: str, threads: int | None) -> Network:
    import torch

    from echokeyframe.models import load_model

    if threads is not None:
        torch.set_num_threads(threads)
    return load_model(checkpoint.folder).to(device).predict


__all__ = ["Checkpoint", "find_checkpoint", "gate_for", "needs_torch", "open_detector"]
