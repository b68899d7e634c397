"""Runs a checkpoint's graph with ONNX Runtime. No torch.

The graph holds no weights: it points at their bytes in the safetensors file.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echokeyframe.checkpoint import BOOKKEEPING_KEYS, Checkpoint
from echokeyframe.clip import Frames
from echokeyframe.families import FAMILIES
from echokeyframe.hub import GRAPH_FILE, weight_files
from echokeyframe.io import usable_cores

INPUT_NAME = "pixel_values"
TIE_LENGTH = 64
_ONLY_FATAL_ERRORS = 4
_MOST_USEFUL_THREADS = 4
"""ONNX Runtime's own default is every core of the host, even in a container that has few."""


class OnnxNetwork:
    """The flow's `Network`, on a CPU. It runs the bytes that it was given, whatever happens to their files."""

    def __init__(self, graph: bytes, weights: Mapping[str, bytes], threads: int | None = 1) -> None:
        self._graph, self._weights, self._threads = graph, weights, threads
        # A session's threads do not survive a fork, so a child opens its own. Closing its parent's would hang.
        self._sessions = {os.getpid(): self._open(threads)}

    def __call__(self, windows: Frames) -> dict[str, NDArray]:
        if os.getpid() not in self._sessions:
            self._sessions[os.getpid()] = self._open(threads=1)
        session = self._sessions[os.getpid()]
        curves = session.run(None, {INPUT_NAME: np.divide(windows, 255, dtype=np.float32)})
        return {output.name: curve for output, curve in zip(session.get_outputs(), curves, strict=True)}

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNetwork, (self._graph, self._weights, self._threads)

    def _open(self, threads: int | None) -> Any:
        import onnxruntime  # Only a process that runs the network pays for this.

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or min(usable_cores(), _MOST_USEFUL_THREADS)
        options.log_severity_level = _ONLY_FATAL_ERRORS
        # Idle threads would otherwise spin on the cores that decode the next clip.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A plan of memory for each length of clip would add up over an archive.
        options.enable_mem_pattern = False
        buffers = [np.frombuffer(data, np.uint8) for data in self._weights.values()]
        options.add_external_initializers_from_files_in_memory(list(self._weights), buffers, list(map(len, buffers)))
        return onnxruntime.InferenceSession(self._graph, options, providers=["CPUExecutionProvider"])


def has_fresh_graph(checkpoint: Checkpoint) -> bool:
    """False if there is no graph, or it is damaged, or it was made for other weights or another network."""
    return _read_fresh_graph(checkpoint) is not None


def open_graph(checkpoint: Checkpoint, threads: int | None = 1) -> OnnxNetwork | None:
    """None unless the checkpoint has a fresh graph that this ONNX Runtime can run."""
    files = _read_fresh_graph(checkpoint)
    if files is None:
        return None
    try:
        return OnnxNetwork(*files, threads)
    except Exception:
        # Such as a graph from a newer exporter. ONNX Runtime's errors share no narrower base class.
        return None


def _read_fresh_graph(checkpoint: Checkpoint) -> tuple[bytes, dict[str, bytes]] | None:
    if not (checkpoint.folder / GRAPH_FILE).is_file():
        return None
    graph, weights = (checkpoint.folder / GRAPH_FILE).read_bytes(), read_weights(checkpoint)
    # The tie is the last thing in the file, so it is checked without parsing a graph that may be damaged.
    is_fresh = graph[-TIE_LENGTH:] == graph_tie(graph[:-TIE_LENGTH], checkpoint, weights)
    return (graph, weights) if is_fresh else None


def read_weights(checkpoint: Checkpoint) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in weight_files(checkpoint.folder)}


def network_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a config that may shape the network."""
    settings = {field.name for field in fields(FAMILIES[config["model_type"]])} - {"image_size"}
    return {key: value for key, value in config.items() if key not in BOOKKEEPING_KEYS | settings}


def graph_tie(graph: bytes, checkpoint: Checkpoint, weights: Mapping[str, bytes]) -> bytes:
    """A digest, in hexadecimal, of a graph, its weights, and each key of the config that may shape the network."""
    digest = hashlib.sha256(json.dumps(network_config(checkpoint.config), sort_keys=True).encode())
    for data in (graph, *weights.values()):
        digest.update(data)
    return digest.hexdigest().encode()
