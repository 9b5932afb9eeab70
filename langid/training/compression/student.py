"""The student: Whisper's graph in torch, with pruning masks, LoRA updates and token merging."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from langid.export.graph import Graph, Weights
from langid.export.pruning import packed
from langid.export.token_merging import merge_targets
from langid.export.whisper_graph import HEAD_WIDTH, Checkpoint, feature_layers, padding_bias
from langid.model.encoder import FEATURE_POOL_FRAMES
from langid.model.runtime import open_session
from langid.training.compression.masks import Projection, PruningMask, balanced_bases

# What a masked channel costs for each snippet, in units of one of the encoder's feed-forward
# neurons. The decoder has only one token, so its cost is the time to read its weights.
_ATTENTION_COST, _DECODER_ATTENTION_COST, _DECODER_NEURON_COST = 1.5, 0.35, 0.08
# The matrix kernels work on this many columns at a time.
_HEAD_CHANNELS_A_GROUP = 8
_PADDING_EVERY = 2
# Frames merge a few at a time, at these twelfths of the encoder's depth.
_MERGING_TWELFTHS = (0, 1, 3, 5, 7)


class _Frames(NamedTuple):
    hidden: Tensor
    sizes: Tensor
    targets: Tensor
    """For each of the snippet's original frames, the index of the merged frame that holds it."""

    @classmethod
    def of(cls, hidden: Tensor) -> _Frames:
        sizes = hidden.new_ones(hidden.shape[:2])
        return cls(hidden, sizes, sizes.cumsum(1).long() - 1)

    def unmerged(self) -> Tensor:
        return self.hidden.take_along_dim(self.targets[..., None], 1)


class _TokenMerging(nn.Module):
    """Choosing which frames merge needs no gradient, so this runs the serving graph to do it."""

    def __init__(self, layer: str, width: int, share: float) -> None:
        super().__init__()
        # Rounded as it will be stored.
        self.name, self._share, graph = layer.rstrip("."), float(np.float16(share)), Graph()
        targets = merge_targets(graph, "hidden", "sizes", width, self._share)
        shapes: dict[str, list[int | str]] = {"hidden": ["b", "f", width], "sizes": ["b", "f"]}
        self._session = open_session(graph.model(shapes, {"targets": targets}).SerializeToString())

    def forward(self, frames: _Frames) -> _Frames:
        inputs = {"hidden": frames.hidden, "sizes": frames.sizes}
        [chosen] = self._session.run(None, {k: v.numpy(force=True) for k, v in inputs.items()})
        targets = torch.from_numpy(chosen).to(frames.targets)
        members = functional.one_hot(targets).mT * frames.sizes[:, None]
        sizes = members.sum(2)
        hidden = members / sizes[..., None] @ frames.hidden
        return _Frames(hidden, sizes, targets.gather(1, frames.targets))

    def changes(self) -> dict[str, Tensor]:
        return {"frame_share": torch.tensor([self._share])}


class _Norm(nn.Module):
    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        super().__init__()
        self.name, self._weight = name, torch.tensor(checkpoint.weights[f"{name}.weight"])
        self.gain = nn.Parameter(torch.ones(checkpoint.width))
        self.bias = nn.Parameter(torch.tensor(checkpoint.weights[f"{name}.bias"]))

    def forward(self, hidden: Tensor) -> Tensor:
        weight = self.gain * self._weight.to(self.gain)
        return functional.layer_norm(hidden, self.bias.shape, weight, self.bias)

    def changes(self) -> dict[str, Tensor]:
        return {"weight": self.gain * self._weight, "bias": self.bias}


class _Padding(nn.Module):
    def __init__(
        self, padding: dict[str, Weights], name: str, mask: PruningMask | None = None
    ) -> None:
        super().__init__()
        self.name, self.mask = name, mask
        self.frames = nn.Parameter(torch.tensor(padding[name][:, 1::_PADDING_EVERY]))

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.cat([hidden, self.changes()["padding"].expand(len(hidden), -1, -1)], 1)

    def changes(self) -> dict[str, Tensor]:
        return {"padding": self.frames[..., self.mask.channels] if self.mask else self.frames}

    def bias_after(self, sizes: Tensor) -> Tensor:
        count = self.frames.shape[1]
        return functional.pad(sizes.log(), (0, count), value=padding_bias(count))[:, None]


class _FeedForward(nn.Module):
    def __init__(self, checkpoint: Checkpoint, layer: str, cost: float) -> None:
        super().__init__()
        mask = PruningMask(torch.arange(4 * checkpoint.width), cost)
        self.norm = _Norm(checkpoint, f"{layer}final_layer_norm")
        self.widen = Projection(checkpoint, f"{layer}fc1", rows=mask)
        self.narrow = Projection(checkpoint, f"{layer}fc2", columns=mask)

    def forward(self, hidden: Tensor) -> Any:
        return hidden + self.narrow(functional.gelu(self.widen(self.norm(hidden))))


class _EncoderLayer(nn.Module):
    def __init__(
        self,
        checkpoint: Checkpoint,
        padding: dict[str, Weights],
        layer: str,
        share_in: float,
        share_out: float,
    ) -> None:
        """The shares are of a snippet's frames, before and after this layer's attention."""
        super().__init__()
        self._heads, name = checkpoint.width // HEAD_WIDTH, f"{layer}self_attn"
        # A layer's heads must all be of one width, so a mask spans them.
        groups = torch.arange(checkpoint.width) % HEAD_WIDTH // _HEAD_CHANNELS_A_GROUP
        self.query_key_mask, self.value_mask = (
            PruningMask(groups, _ATTENTION_COST * share_in) for _ in range(2)
        )
        self.norm = _Norm(checkpoint, f"{name}_layer_norm")
        self.query = Projection(
            checkpoint, f"{name}.q_proj", rows=self.query_key_mask, is_scaled=True
        )
        self.key = Projection(checkpoint, f"{name}.k_proj", rows=self.query_key_mask)
        self.value = Projection(checkpoint, f"{name}.v_proj", rows=self.value_mask)
        self.out = Projection(checkpoint, f"{name}.out_proj", columns=self.value_mask)
        self.keys = _Padding(padding, f"{layer}key", self.query_key_mask)
        self.values = _Padding(padding, f"{layer}value", self.value_mask)
        merges = share_out < share_in
        self.merge = _TokenMerging(layer, checkpoint.width, share_out) if merges else nn.Identity()
        self.feed_forward = _FeedForward(checkpoint, layer, share_out)

    def forward(self, frames: _Frames) -> Any:
        hidden = frames.hidden + self.out(self._attend(frames)[-1])
        frames = self.merge(frames._replace(hidden=hidden))
        return frames._replace(hidden=self.feed_forward(frames.hidden))

    def _attend(self, frames: _Frames) -> tuple[Tensor, Tensor, Tensor]:
        normed = self.norm(frames.hidden)
        query, keys = self.query(normed).float(), self.keys(self.key(normed))
        parts = query, keys, self.values(self.value(normed))
        query, keys, values = (p.unflatten(2, (self._heads, -1)).transpose(1, 2) for p in parts)
        scores = query @ keys.mT / HEAD_WIDTH**0.5 + self.keys.bias_after(frames.sizes)[:, None]
        return *parts[:2], (scores.softmax(-1) @ values).transpose(1, 2).flatten(2)

    def sort_channels(self, frames: _Frames) -> None:
        """Changes each attention head's basis so that its channels are sorted by importance.

        The output is unchanged, and pruning can then drop the last ones.
        """
        query, keys, mixed = self._attend(frames)
        # Means are removed first: softmax ignores a shift of all keys, and the output bias can
        # absorb the mean of the values.
        bases = balanced_bases(query, keys - keys.mean(1, keepdim=True))
        self.query.change_basis(bases[0])
        self.keys.frames.copy_(self.key.change_basis(bases[1], self.keys.frames))
        bases = balanced_bases(self.out.weight(), mixed - mixed.mean((0, 1)))
        self.out.change_basis(bases[0])
        self.values.frames.copy_(self.value.change_basis(bases[1], self.values.frames))


class _DecoderLayer(nn.Module):
    def __init__(self, checkpoint: Checkpoint, layer: str) -> None:
        super().__init__()
        own, name = f"{layer}self_attn", f"{layer}encoder_attn"
        mask = PruningMask(torch.arange(checkpoint.width) // HEAD_WIDTH, _DECODER_ATTENTION_COST)
        self.alone = nn.Sequential(
            _Norm(checkpoint, f"{own}_layer_norm"),
            Projection(checkpoint, f"{own}.v_proj"),
            Projection(checkpoint, f"{own}.out_proj"),
        )
        self.norm = _Norm(checkpoint, f"{name}_layer_norm")
        self.query, self.key, self.value = (
            Projection(checkpoint, f"{name}.{part}_proj", rows=mask) for part in "qkv"
        )
        self.key.bias.requires_grad_(False)
        self.out = Projection(checkpoint, f"{name}.out_proj", columns=mask)
        self.feed_forward = _FeedForward(checkpoint, layer, _DECODER_NEURON_COST)

    def forward(self, hidden: Tensor, encoded: Tensor, bias: Tensor) -> Any:
        hidden = hidden + self.alone(hidden)
        query = self.query(self.norm(hidden)).float().unflatten(1, (-1, HEAD_WIDTH))
        keys, values = (p.weight().unflatten(0, (-1, HEAD_WIDTH)) for p in (self.key, self.value))
        probes = torch.einsum("bhc,hcw->bhw", query / HEAD_WIDTH**0.5, keys)
        contexts = (probes @ encoded.mT + bias).softmax(-1) @ encoded
        mixed = torch.einsum("bhw,hcw->bhc", contexts, values).flatten(1)
        return self.feed_forward(hidden + self.out(mixed + self.value.kept_bias()))


class Student(nn.Module):
    """mel -> the languages' logits, and features. It starts out as Whisper with less padding."""

    def __init__(
        self, checkpoint: Checkpoint, padding: dict[str, Weights], mel: Tensor, frame_share: float
    ) -> None:
        """`mel` is a batch of speech, to show which channels matter and what their means are.

        `frame_share` is the share of frames that is left after the last merging.
        """
        super().__init__()
        self._checkpoint, layers = checkpoint, range(checkpoint.layers)
        merging = np.array(_MERGING_TWELFTHS) * len(layers) // 12
        shares = [
            frame_share ** float(np.mean(merging < index)) for index in range(len(layers) + 1)
        ]
        self.encoder = nn.ModuleList(
            _EncoderLayer(
                checkpoint, padding, f"encoder.layers.{index}.", *shares[index : index + 2]
            )
            for index in layers
        )
        self.decoder = nn.ModuleList(
            _DecoderLayer(checkpoint, f"decoder.layers.{index}.") for index in layers
        )
        self.encoder_norm = _Norm(checkpoint, "encoder.layer_norm")
        self.decoder_norm = _Norm(checkpoint, "decoder.layer_norm")
        self.padding = _Padding(padding, "encoded")
        with torch.no_grad():
            frames = _Frames.of(self._embed(mel))
            for layer in self.encoder:
                assert isinstance(layer, _EncoderLayer)
                layer.sort_channels(frames)
                frames = layer(frames)
            self._decode(frames)

    def forward(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        frames, layers = _Frames.of(self._embed(mel)), []
        for layer in self.encoder:
            layers.append(frames := layer(frames))
        chosen = [
            functional.layer_norm(layers[index].unmerged(), [self._checkpoint.width])
            for index in feature_layers(len(layers))
        ]
        features = torch.cat(chosen, 2).unflatten(1, (-1, FEATURE_POOL_FRAMES)).mean(2)
        return self._decode(frames), features

    def masks(self) -> Iterator[PruningMask]:
        return (module for module in self.modules() if isinstance(module, PruningMask))

    def pruning(self) -> bytes:
        changes = {
            f"{module.name}.{change}": value.detach().numpy()
            for module in self.modules()
            if isinstance(module, _TokenMerging | _Norm | _Padding | Projection)
            for change, value in module.changes().items()
        }
        return packed(changes)

    def _frozen(self, weight: Weights) -> Tensor:
        return torch.from_numpy(weight).to(self.padding.frames)

    def _embed(self, hidden: Tensor) -> Tensor:
        weights = self._checkpoint.weights
        for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
            kernel, bias = (self._frozen(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
            hidden = functional.gelu(functional.conv1d(hidden, kernel, bias, stride, 1))
        positions = weights["encoder.embed_positions.weight"][: hidden.shape[2]]
        return hidden.mT.contiguous() + self._frozen(positions)

    def _decode(self, frames: _Frames) -> Tensor:
        encoded = self.padding(self.encoder_norm(frames.hidden))
        bias = self.padding.bias_after(frames.sizes)
        hidden = self._frozen(self._checkpoint.start).expand(len(encoded), -1)
        for layer in self.decoder:
            hidden = layer(hidden, encoded, bias)
        embeddings = self._checkpoint.weights["decoder.embed_tokens.weight"]
        languages = self._frozen(embeddings[[*self._checkpoint.language_tokens.values()]])
        return functional.linear(self.decoder_norm(hidden), languages)
