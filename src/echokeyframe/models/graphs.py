"""Makes a saved model's ONNX graph.

The graph is traced with the weights as inputs, so nothing in it depends on their values. It is then pointed at their
bytes in the safetensors file. Tracing takes most of a minute and pointing takes none, so a graph is used again for
other weights of the same network.
"""

import dataclasses
import hashlib
import json
import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn
from transformers import PreTrainedConfig

from echokeyframe.checkpoint import BOOKKEEPING_KEYS, Checkpoint
from echokeyframe.errors import EchoKeyframeError
from echokeyframe.hub import GRAPH_FILE
from echokeyframe.runtime import INPUT_NAME, TIE_LENGTH, OnnxNetwork, graph_tie, read_weights

if TYPE_CHECKING:
    from onnxscript import ir

    from echokeyframe.models.base import KeyframeModel

_NETWORK_KEY, _TIE_KEY = "echokeyframe.network", "echokeyframe.tie"
_TRACED_SHAPE = (2, 9)
"""Windows and frames. torch takes a size of 1 to be fixed."""
_CHECKED_SHAPES = ((1, 3), (3, 14))
_TOLERANCE = 2e-3
_HEADER_LENGTH_BYTES = 8


def write_graph(model: "KeyframeModel", checkpoint: Checkpoint, reusable: Iterable[Path], may_trace: bool) -> bool:
    """Write a graph into the checkpoint's folder, once it is seen to give the model's own curves.

    Args:
        model: the checkpoint, loaded on the CPU.
        checkpoint: its weights must be float32.
        reusable: graphs that may be of the same network.
        may_trace: whether to make a new graph if none of those is.

    Returns:
        Whether a graph was written.

    Raises:
        EchoKeyframeError: the network was traced, and that failed or gave other curves.
    """
    weights, network = read_weights(checkpoint), _network_key(model, checkpoint)
    for graph in _saved_graphs(reusable, network):
        # A damaged graph must not stop a model being saved. ONNX Runtime's errors share no narrower base class.
        with suppress(Exception):
            if _write_if_faithful(graph, model, checkpoint, weights):
                return True
    if not may_trace:
        return False
    graph = _trace(model)
    onnx.helper.set_model_props(graph, {_NETWORK_KEY: network})
    if not _write_if_faithful(graph, model, checkpoint, weights):
        raise EchoKeyframeError("The ONNX graph does not give the curves of the model, so it was not saved.")
    return True


def _network_key(model: "KeyframeModel", checkpoint: Checkpoint) -> str:
    """The same for models that differ only in their weights' values, or in settings outside the network."""
    outside = (*dataclasses.fields(checkpoint.settings), *dataclasses.fields(PreTrainedConfig))
    ignored = BOOKKEEPING_KEYS | {field.name for field in outside}
    # Defaults are left out, so that a release that adds a key does not outdate every graph.
    defaults = type(model.config)()
    changed = {
        field.name: getattr(model.config, field.name)
        for field in dataclasses.fields(model.config)
        if field.name not in ignored and getattr(model.config, field.name) != getattr(defaults, field.name)
    }
    shapes = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
    facts = [model.config.model_type, model.config.image_size, changed, shapes]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _saved_graphs(files: Iterable[Path], network: str) -> Iterator[onnx.ModelProto]:
    for file in filter(Path.is_file, files):
        try:
            graph = onnx.load(file, load_external_data=False)
        except DecodeError:
            continue
        if any((entry.key, entry.value) == (_NETWORK_KEY, network) for entry in graph.metadata_props):
            yield graph


class _WeightsAsInputs(nn.Module):
    def __init__(self, model: "KeyframeModel", names: list[str]) -> None:
        super().__init__()
        # In a closure, the model's own weights are no part of this module.
        self.call = lambda weights, pixel_values: torch.func.functional_call(model, weights, pixel_values)
        self.names = names

    def forward(self, pixel_values: Tensor, weights: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self.call(dict(zip(self.names, weights, strict=True)), pixel_values).curves.values())


def _trace(model: "KeyframeModel") -> onnx.ModelProto:
    weights = {name: tensor for name, tensor in model.state_dict().items() if tensor.is_floating_point()}
    example = torch.zeros(*_TRACED_SHAPE, model.config.image_size, model.config.image_size)
    curve_names = list(model(example).curves)
    try:
        with _quiet_exporter():
            program = torch.onnx.export(
                _WeightsAsInputs(model, list(weights)).eval(),
                (example, list(weights.values())),
                input_names=[INPUT_NAME, *(f"weights.{name}" for name in weights)],
                dynamic_shapes=({0: "batch", 1: "frames"}, [None] * len(weights)),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise EchoKeyframeError(f"The model cannot be exported to ONNX. {error.__cause__ or error}") from error
    assert program is not None
    _tidy(program.model.graph, curve_names)
    exported = program.model_proto
    graph = exported.graph
    used = {name for node in graph.node for name in node.input}
    for weight in graph.input[1:]:
        if weight.name in used:
            shape = weights[weight.name.removeprefix("weights.")].shape
            graph.initializer.add(
                name=weight.name, dims=shape, data_type=onnx.TensorProto.FLOAT, data_location=onnx.TensorProto.EXTERNAL
            )
    del graph.input[1:]
    graph.ClearField("value_info")
    return exported


def _tidy(graph: "ir.Graph", curve_names: list[str]) -> None:
    """Name the outputs, and drop the notes on each step, which hold this machine's paths and are most of the file."""
    values = [*graph.inputs, *graph.initializers.values()]
    for step, node in enumerate(graph.all_nodes()):
        node.name = None
        node.metadata_props.clear()
        values += node.outputs
        for number, value in enumerate(node.outputs):
            # torch names a value after its operation, and one of those is `view`, like a curve.
            value.name = f"{step}.{number}"
    graph.metadata_props.clear()
    for value in values:
        value.metadata_props.clear()
    for output, name in zip(graph.outputs, curve_names, strict=True):
        output.name = name


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of torchvision, which is not needed, and of its own deprecations."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _write_if_faithful(
    graph: onnx.ModelProto, model: "KeyframeModel", checkpoint: Checkpoint, weights: Mapping[str, bytes]
) -> bool:
    _point_at_weights(graph, weights)
    data = _tied(graph, checkpoint, weights)
    network, size = OnnxNetwork(data, weights), model.config.image_size
    for shape in _CHECKED_SHAPES:
        windows = np.random.default_rng(0).integers(0, 256, (*shape, size, size), np.uint8)
        curves, expected = network(windows), model.predict(windows)
        if curves.keys() != expected.keys():
            return False
        if not all(np.allclose(curves[name], expected[name], _TOLERANCE, _TOLERANCE) for name in expected):
            return False
    (checkpoint.folder / GRAPH_FILE).write_bytes(data)
    return True


def _point_at_weights(graph: onnx.ModelProto, weights: Mapping[str, bytes]) -> None:
    """A safetensors file is its header's length, a JSON header with each tensor's offsets, and then the tensors."""
    places = {}
    for file_name, data in weights.items():
        header_end = _HEADER_LENGTH_BYTES + int.from_bytes(data[:_HEADER_LENGTH_BYTES], "little")
        for name, entry in json.loads(data[_HEADER_LENGTH_BYTES:header_end]).items():
            if name != "__metadata__":
                start, stop = entry["data_offsets"]
                places[f"weights.{name}"] = {
                    "location": file_name,
                    "offset": header_end + start,
                    "length": stop - start,
                }
    for tensor in graph.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            del tensor.external_data[:]
            for key, value in places[tensor.name].items():
                tensor.external_data.add(key=key, value=str(value))


def _tied(graph: onnx.ModelProto, checkpoint: Checkpoint, weights: Mapping[str, bytes]) -> bytes:
    """The graph's file. It ends with a last entry of metadata, whose value is the tie of all that comes before."""
    onnx.helper.set_model_props(
        graph, {entry.key: entry.value for entry in graph.metadata_props if entry.key != _TIE_KEY}
    )
    blank = "0" * TIE_LENGTH
    # Protocol buffers that follow one another are read as one.
    last_entry = onnx.ModelProto(metadata_props=[onnx.StringStringEntryProto(key=_TIE_KEY, value=blank)])
    before = (graph.SerializeToString() + last_entry.SerializeToString()).removesuffix(blank.encode())
    return before + graph_tie(before, checkpoint, weights)
