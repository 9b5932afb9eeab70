"""Silero's 8 kHz VAD, rebuilt to take a block of frames in one run.

The package ships the result, because Silero's own package needs torch.
"""

from importlib.metadata import distribution

import numpy as np
import onnx
from onnx import numpy_helper

from langid.audio.vad import CONTEXT_SAMPLES, FRAME_SAMPLES, STATE_WIDTH
from langid.export.graph import Graph, Weights


def _published_weights() -> dict[str, Weights]:
    path = str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx"))
    # The published graph is one `If` on the sample rate; its else branch is the 8 kHz model.
    choice = next(n for n in onnx.load(path).graph.node if n.op_type == "If")
    branch = next(attribute.g for attribute in choice.attribute if attribute.name == "else_branch")
    return {
        node.output[0].rpartition("__")[2]: numpy_helper.to_array(node.attribute[0].t)
        for node in branch.node
        if node.op_type == "Constant"
    }


def _lstm_weights(weights: dict[str, Weights]) -> list[Weights]:
    """Torch and ONNX put an LSTM's four gates in different orders."""
    in_onnx_order = []
    for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
        entry, forget, cell, output = np.split(weights[f"decoder.rnn.{name}"], 4)
        in_onnx_order.append(np.concatenate([entry, output, forget, cell])[None])
    inputs, recurrent, *biases = in_onnx_order
    return [inputs, recurrent, np.concatenate(biases, axis=1)]


def vad_graph() -> onnx.ModelProto:
    weights, graph = _published_weights(), Graph()
    op = graph.op
    padded = op("Pad", "frames", [0, 0, 0, CONTEXT_SAMPLES], mode="reflect")
    # Convolutions over so few steps run faster as matrix products. Shape: frames, steps, channels.
    windows = op("Gather", padded, np.arange(128) + 64 * np.arange(4)[:, None], axis=1)
    spectrum = op("MatMul", windows, weights["stft.forward_basis_buffer"][:, 0].T)
    real, imaginary = graph.ops("Split", 2, op("Mul", spectrum, spectrum), [65, 65], axis=2)
    hidden, steps = op("Flatten", op("Sqrt", op("Add", real, imaginary))), 4
    for index, stride in enumerate((1, 2, 2, 1)):
        name = f"encoder.{index}.reparam_conv"
        kernel = weights[f"{name}.weight"]
        taps = [np.eye(steps, k=tap - 1)[::stride] for tap in range(3)]
        matrix = np.sum([np.kron(taps[tap], kernel[:, :, tap]) for tap in range(3)], axis=0)
        steps = len(taps[0])
        hidden = op("Relu", graph.linear(hidden, matrix, np.tile(weights[f"{name}.bias"], steps)))
    sequence, next_hidden, next_cell = graph.ops(
        "LSTM", 3, op("Unsqueeze", hidden, [1]), *_lstm_weights(weights), "", "hidden", "cell",
        hidden_size=STATE_WIDTH, direction="forward",
    )  # fmt: skip
    logits = graph.linear(
        op("Relu", op("Flatten", sequence)),
        weights["decoder.decoder.2.weight"][:, :, 0],
        weights["decoder.decoder.2.bias"],
    )
    state = [1, 1, STATE_WIDTH]
    return graph.model(
        {"frames": ["count", CONTEXT_SAMPLES + FRAME_SAMPLES], "hidden": state, "cell": state},
        {"speech": op("Sigmoid", logits), "next_hidden": next_hidden, "next_cell": next_cell},
    )
