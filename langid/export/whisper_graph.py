"""Whisper's encoder and first decoder step, as one ONNX graph that runs on a snippet's length.

Whisper expects 30 s of input and names languages worse without the padding. But the padding's
keys and values barely depend on the speech before it, so we compute them once, keep a sample,
and let every snippet attend to that sample as if the whole of it were there.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from safetensors import safe_open

from langid.audio.line import LINE_RATE_HZ, at_level, to_samples
from langid.export.graph import Graph, Weights, save_with_weights_apart
from langid.export.token_merging import merge_targets, merged
from langid.model.encoder import FEATURE_POOL_FRAMES, SNIPPET_RMS
from langid.model.mel import MEL_BANDS, log_mel
from langid.model.runtime import open_session

FULL_FRAMES = 1_500
HEAD_WIDTH = 64
_FIRST_PADDING_FRAME = 160
_KEPT_PADDING_FRAMES = 64
# At full weight the padding drowns a short snippet. This weight is as accurate on 1 s of speech,
# and more accurate on 3 s.
PADDING_WEIGHT = 0.4
_NO_SPEECH_TOKEN = 50_362


class _WeightsFile(Mapping[str, Weights]):
    """Reads each array when it is asked for, since Whisper medium's come to 3 GB."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with safe_open(path, "numpy") as file:
            self._names = {name.removeprefix("model."): name for name in file.keys()}  # noqa: SIM118

    def __getitem__(self, name: str) -> Weights:
        with safe_open(self._path, "numpy") as file:
            return np.asarray(file.get_tensor(self._names[name]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True)
class Checkpoint:
    weights: Mapping[str, Weights]
    layers: int
    width: int
    start_token: int
    language_tokens: dict[str, int]
    frame_shares: dict[str, float] = field(default_factory=dict)
    """The layers that merge frames, each with the share of a snippet's frames that it leaves."""
    padding_weight: float = PADDING_WEIGHT

    @classmethod
    def read(cls, folder: Path) -> Checkpoint:
        config = json.loads((folder / "config.json").read_bytes())
        tokens = json.loads((folder / "generation_config.json").read_bytes())["lang_to_id"]
        return cls(
            _WeightsFile(folder / "model.safetensors"),
            config["encoder_layers"],
            config["d_model"],
            config["decoder_start_token_id"],
            {name.strip("<|>"): token for name, token in tokens.items()},
        )

    @property
    def start(self) -> Weights:
        """The decoder's one input."""
        token = self.weights["decoder.embed_tokens.weight"][self.start_token]
        return np.asarray(token + self.weights["decoder.embed_positions.weight"][0])

    def projection(self, name: str) -> tuple[Weights, Weights]:
        weight = self.weights[f"{name}.weight"]
        return weight, self.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))


def feature_layers(layers: int) -> list[int]:
    """Three of the upper layers, where the language shows best."""
    return [layers * sixths // 6 - 1 for sixths in (3, 4, 5)]


def padding_bias(kept_frames: int, weight: float = PADDING_WEIGHT) -> float:
    """The attention bias that weights a kept frame of padding by the frames that it replaces."""
    return float(np.log(weight * (FULL_FRAMES - _FIRST_PADDING_FRAME) / kept_frames))


class WhisperGraph:
    """mel -> `logits` (the languages, then Whisper's no-speech token) and `features`.

    With no `padding` and no int8 this is Whisper exactly.
    """

    def __init__(
        self, checkpoint: Checkpoint, padding: dict[str, Weights] | None = None, int8: bool = False
    ) -> None:
        self._checkpoint = checkpoint
        self._weights = checkpoint.weights
        self._projection = checkpoint.projection
        self._padding = padding
        self._graph = Graph(int8)
        # The keys, values and encoder output, by name. `padding` is appended to each.
        self.attended: dict[str, str] = {}

        hidden = self._embed()
        op, frames = self._graph.op, self._graph.op("Shape", hidden, end=2)
        self._resize(op("Expand", 1.0, frames))
        # For each of the snippet's original frames, the index of the merged frame that holds it.
        self._targets = op("Range", 0, op("Gather", frames, 1), 1)
        self._layers = []
        for index in range(checkpoint.layers):
            hidden = self._encoder_layer(hidden, f"encoder.layers.{index}.")
            self._layers.append((hidden, self._targets))
        self._encoded = self._with_padding(self._norm(hidden, "encoder.layer_norm"), "encoded")

    def model(self, outputs: dict[str, str] | None = None) -> onnx.ModelProto:
        """With `outputs` of the encoder's, the decoder is left out."""
        outputs = outputs or {"logits": self._decode(), "features": self._features(self._layers)}
        return self._graph.model({"mel": [1, MEL_BANDS, "frames"]}, outputs)

    def _embed(self) -> str:
        op, weights = self._graph.op, self._weights
        hidden = op("Transpose", "mel", perm=[0, 2, 1])
        # Each convolution as a matrix product over three shifted copies, so that it can be int8.
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            padded = op("Pad", hidden, [0, 1, 0, 0, 1, 0])
            spans = ((0, -2), (1, -1), (2, 2**31))
            shifted = [op("Slice", padded, [start], [end], [1], [stride]) for start, end in spans]
            kernel = weights[f"{name}.weight"].transpose(0, 2, 1)
            product = self._graph.linear(
                op("Concat", *shifted, axis=2),
                kernel.reshape(len(kernel), -1),
                weights[f"{name}.bias"],
            )
            hidden = op("Gelu", product)
        frames = op("Shape", hidden, start=1, end=2)
        positions = op("Slice", weights["encoder.embed_positions.weight"], [0], frames)
        return op("Add", hidden, positions)

    def _resize(self, sizes: str) -> None:
        """Proportional attention: a merged frame is weighted by the number of its members."""
        op, self._sizes = self._graph.op, sizes
        self._key_bias = op("Log", sizes)
        if self._padding is not None:
            kept = self._padding["encoded"].shape[1]
            bias = padding_bias(kept, self._checkpoint.padding_weight)
            self._key_bias = op("Concat", self._key_bias, [[bias] * kept], axis=1)
        shape = op("Concat", [1], op("Shape", sizes), [1], axis=0)
        self._square_bias = op("Expand", self._key_bias, shape)

    def _merged(self, hidden: str, share: float) -> str:
        graph = self._graph
        targets = merge_targets(graph, hidden, self._sizes, self._checkpoint.width, share)
        hidden, sizes = merged(graph, hidden, self._sizes, targets)
        self._resize(sizes)
        indices = graph.op("Cast", graph.op("Squeeze", targets, [0]), to=onnx.TensorProto.INT64)
        self._targets = graph.op("Gather", indices, self._targets)
        return hidden

    def _with_padding(self, value: str, name: str) -> str:
        self.attended[name] = value
        if self._padding is None:
            return value
        return self._graph.op("Concat", value, self._padding[name], axis=1)

    def _encoder_layer(self, hidden: str, layer: str) -> str:
        graph = self._graph
        parts = [self._projection(f"{layer}self_attn.{part}_proj") for part in "qkv"]
        weight, bias = (np.concatenate(column) for column in zip(*parts, strict=True))
        joined = self._normed_linear(hidden, f"{layer}self_attn_layer_norm", weight, bias)
        query, key, value = graph.ops("Split", 3, joined, [len(b) for _, b in parts], axis=2)
        key = self._with_padding(key, f"{layer}key")
        value = self._with_padding(value, f"{layer}value")
        mixed = graph.op(
            "MultiHeadAttention", query, key, value, "", "", self._square_bias,
            num_heads=self._checkpoint.width // HEAD_WIDTH, scale=HEAD_WIDTH**-0.5,
        )  # fmt: skip
        update = graph.linear(mixed, *self._projection(f"{layer}self_attn.out_proj"))
        hidden = graph.op("Add", hidden, update)
        if share := self._checkpoint.frame_shares.get(layer):
            hidden = self._merged(hidden, share)
        return self._feed_forward(hidden, layer)

    def _decode(self) -> str:
        graph, weights, checkpoint = self._graph, self._weights, self._checkpoint
        encoded = graph.op("Squeeze", self._encoded, [0])
        embeddings = weights["decoder.embed_tokens.weight"]
        hidden = graph.op("Identity", checkpoint.start[None])
        for index in range(checkpoint.layers):
            layer = f"decoder.layers.{index}."
            # A lone token attends to itself alone, which leaves two projections in a row.
            value_weight, value_bias = self._projection(f"{layer}self_attn.v_proj")
            out_weight, out_bias = self._projection(f"{layer}self_attn.out_proj")
            update = self._normed_linear(
                hidden,
                f"{layer}self_attn_layer_norm",
                out_weight @ value_weight,
                out_weight @ value_bias + out_bias,
            )
            hidden = self._cross_attention(graph.op("Add", hidden, update), encoded, layer)
            hidden = self._feed_forward(hidden, layer)
        tokens = [*checkpoint.language_tokens.values(), _NO_SPEECH_TOKEN]
        return graph.op("MatMul", self._norm(hidden, "decoder.layer_norm"), embeddings[tokens].T)

    def _cross_attention(self, hidden: str, encoded: str, layer: str) -> str:
        """With one query, the key and value projections run once a head, not once a frame."""
        graph, op, name = self._graph, self._graph.op, f"{layer}encoder_attn"
        keys = self._weights[f"{name}.k_proj.weight"]
        own_columns = np.repeat(np.eye(len(keys) // HEAD_WIDTH), HEAD_WIDTH, axis=1)
        query = self._normed_linear(
            hidden, f"{name}_layer_norm", *self._projection(f"{name}.q_proj")
        )
        by_head = op("Mul", query, own_columns / np.sqrt(HEAD_WIDTH))
        probes = graph.linear(by_head, keys.T)
        scores = op("Gemm", probes, encoded, self._key_bias, transB=1)
        contexts = op("MatMul", op("Softmax", scores), encoded)
        values = graph.linear(contexts, *self._projection(f"{name}.v_proj"))
        mixed = op("ReduceSum", op("Mul", values, own_columns), [0])
        return op("Add", hidden, graph.linear(mixed, *self._projection(f"{name}.out_proj")))

    def _features(self, layers: list[tuple[str, str]]) -> str:
        """Shape (1, steps, 3 * width)."""
        op = self._graph.op
        ones = np.ones(self._checkpoint.width)
        chosen = [layers[index] for index in feature_layers(len(layers))]
        normed = (op("Gather", op("LayerNormalization", h, ones), at, axis=1) for h, at in chosen)
        joined = op("Concat", *normed, axis=2)
        steps = op("Reshape", joined, [1, -1, FEATURE_POOL_FRAMES, 3 * len(ones)])
        return op("ReduceMean", steps, [2], keepdims=0)

    def _feed_forward(self, hidden: str, layer: str) -> str:
        graph = self._graph
        wide = self._normed_linear(
            hidden, f"{layer}final_layer_norm", *self._projection(f"{layer}fc1")
        )
        update = graph.linear(graph.op("Gelu", wide), *self._projection(f"{layer}fc2"))
        return graph.op("Add", hidden, update)

    def _normed_linear(self, hidden: str, norm: str, weight: Weights, bias: Weights) -> str:
        return self._graph.linear(self._norm(hidden, norm), weight, bias)

    def _norm(self, hidden: str, name: str) -> str:
        return self._graph.op("LayerNormalization", hidden, *self._projection(name))


def sample_padding(checkpoint: Checkpoint) -> dict[str, Weights]:
    """What the padding looks like after 2 s of noise that pulses like syllables.

    Noise rather than speech, so that it favours no language.
    """
    count = to_samples(2)
    spectrum = np.fft.rfft(np.random.RandomState(0).normal(size=count))
    spectrum[np.abs(np.fft.rfftfreq(count, 1 / LINE_RATE_HZ) - 1850) > 1550] = 0
    pulses = np.sin(4 * np.pi * np.arange(count) / LINE_RATE_HZ) ** 2
    noise = at_level((np.fft.irfft(spectrum) * pulses).astype(np.float32), SNIPPET_RMS)
    exact = WhisperGraph(checkpoint)
    attended = exact.attended
    # Through a file, so that memory holds one copy of the weights while the graph runs.
    with TemporaryDirectory() as scratch:
        save_with_weights_apart(exact.model(attended), path := Path(scratch) / "exact.onnx")
        del exact
        values = open_session(path).run(list(attended), {"mel": log_mel(noise, FULL_FRAMES)})
    kept = np.linspace(_FIRST_PADDING_FRAME, FULL_FRAMES - 1, _KEPT_PADDING_FRAMES).astype(int)
    return {name: value[:, kept] for name, value in zip(attended, values, strict=True)}
