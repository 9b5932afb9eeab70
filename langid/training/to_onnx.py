"""The trained network as an ONNX graph, from torch's exporter."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from langid.training.network import Network

_EXAMPLE_STEPS, _EXAMPLE_SAMPLES = 6, 4_000


class _Embedding(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> Tensor:
        return self.network.embedding(features[None])[0]


def embedding_graph(network: Network) -> bytes:
    """features (steps, width) -> embedding. The output layer is kept apart, for adaptation."""
    length = _EXAMPLE_SAMPLES if network.filterbank else _EXAMPLE_STEPS
    # A kernel cached by an earlier export would tie the LSTM to the example's length.
    torch.ops.aten.lstm.input._dispatch_cache.clear()
    # The exporter warns about torch's own internals, which a user can do nothing about.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Embedding(network).eval(),
            (torch.zeros(length, network.feature_width),),
            input_names=["features"],
            output_names=["embedding"],
            dynamic_shapes=({0: "steps"},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # It holds stack traces, with the paths of the machine that trained the model.
    for part in (model.graph, *model.graph.node):
        part.ClearField("metadata_props")
    # The filterbank needs the precision, and its network is small.
    if not network.filterbank:
        _store_in_float16(model.graph)
    return bytes(model.SerializeToString())


def _store_in_float16(graph: onnx.GraphProto) -> None:
    """Halves the file. ONNX Runtime casts the matrices back to float32 as it loads them."""
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) > 1:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, f"{name}_float16"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
