"""Assembles ONNX graphs from NumPy weights. Imported only while a model is being built."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = NDArray[np.float32]

_FUSED_OPS = {"DynamicQuantizeMatMul", "MultiHeadAttention", "Gelu"}
# Without VNNI, x86 adds pairs of u8*s8 products in 16 bits. 7-bit weights cannot overflow that.
_LARGEST_WEIGHT = 63


class Graph:
    def __init__(self, int8: bool = False) -> None:
        self._int8 = int8
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Add a node with `count` outputs. An input is a value's name or a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{kind}{len(self._nodes)}_{index}" for index in range(count)]
        domain = "com.microsoft" if kind in _FUSED_OPS else ""
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def linear(self, value: str, weight: Weights, bias: Weights | None = None) -> str:
        """value @ weight.T + bias"""
        if bias is None:
            bias = np.zeros(len(weight), np.float32)
        if not self._int8:
            return self.op("Add", self.op("MatMul", value, weight.T), bias)
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(weight.T / scale).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", value, rounded, scale, "", bias)

    def model(
        self, inputs: Mapping[str, Sequence[int | str]], outputs: Mapping[str, str]
    ) -> onnx.ModelProto:
        """`inputs` gives each input's shape; `outputs` gives each output's value."""
        renames = [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        graph = helper.make_graph(
            self._nodes + renames,
            "langid",
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def save_with_weights_apart(model: onnx.ModelProto, path: Path) -> None:
    """ONNX Runtime maps a separate weights file instead of holding a second copy of it."""
    weights = path.with_suffix(".weights")
    onnx.save(model, path, save_as_external_data=True, location=weights.name)
    weights.chmod(path.stat().st_mode)
