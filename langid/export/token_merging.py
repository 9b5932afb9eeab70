"""Token merging (Bolya et al., 2023), between neighbouring frames only.

A layer's cost is proportional to its frames. A merged frame is the mean of its members, and
attention weights it by their number, its size (the paper's proportional attention).
"""

import numpy as np
from onnx import TensorProto

from langid.export.graph import Graph
from langid.model.encoder import SILENT_TAIL_FRAMES

# A snippet with fewer frames is cheap already, and needs them all.
LEAST_FRAMES = 64
# Multiplies the cost of a merge that is next to a cheaper one. Without it a whole vowel collapses
# into one frame, which triples the error that merging makes.
_CHAIN_PENALTY = 10.0
_NEVER = 1e30


def merge_targets(graph: Graph, hidden: str, sizes: str, width: int, share: float) -> str:
    """For each frame, the index of the one that it joins, as a float. Shape (batch, frames).

    `share` is how many are left, as a share of the frames that the snippet began with.
    """
    op = graph.op

    def neighbours(value: str, apart: int = 1) -> tuple[str, str]:
        return op("Slice", value, [apart], [2**31], [1]), op("Slice", value, [0], [-apart], [1])

    whole = op("ReduceMax", op("ReduceSum", sizes, [1]), [0], keepdims=0)
    count = op("Max", op("Ceil", op("Mul", whole, share)), op("Min", whole, float(LEAST_FRAMES)))
    normed = op("LayerNormalization", hidden, np.ones(width))
    distances = op("ReduceSumSquare", op("Sub", *neighbours(normed)), [2], keepdims=0)
    costs = op("Mul", distances, op("Add", *neighbours(sizes)))
    # Whisper pools information about the whole snippet in the silent frames, so none is merged.
    costs = op("Slice", costs, [0], [-SILENT_TAIL_FRAMES], [1])
    beside = op("Min", *neighbours(op("Pad", costs, [0, 1, 0, 1], _NEVER), 2))
    costs = op("Where", op("Greater", costs, beside), op("Mul", costs, _CHAIN_PENALTY), costs)
    # Keep the costliest boundaries. The frame after each one starts a merged frame.
    costs = op("Pad", costs, [0, 1, 0, SILENT_TAIL_FRAMES], _NEVER)
    _, firsts = graph.ops("TopK", 2, costs, op("Cast", count, to=TensorProto.INT64))
    ones = op("Expand", 1.0, op("Shape", firsts))
    is_first = op("ScatterElements", op("Mul", costs, 0.0), firsts, ones, axis=1)
    return op("Sub", op("CumSum", is_first, 1), 1.0)


def merged(graph: Graph, hidden: str, sizes: str, targets: str) -> tuple[str, str]:
    """One snippet's frames, and their sizes, after merging."""
    op = graph.op
    every_target = op("Range", 0.0, op("Add", op("ReduceMax", targets, keepdims=0), 1.0), 1.0)
    members = op("Where", op("Equal", op("Unsqueeze", every_target, [1]), targets), sizes, 0.0)
    totals = op("ReduceSum", members, [1])
    return op("MatMul", op("Div", members, totals), hidden), op("Transpose", totals)
