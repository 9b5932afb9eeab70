"""Structured pruning: masks over channels, the choice of what to prune, and masked projections."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from langid.export.pruning import reduced
from langid.export.whisper_graph import HEAD_WIDTH, Checkpoint

_LORA_RANK = 8


class PruningMask(nn.Module):
    """`groups` gives each channel's group. A group is scaled, or pruned, as one."""

    groups: Tensor
    is_kept: Tensor

    def __init__(self, groups: Tensor, channel_cost: float) -> None:
        super().__init__()
        count = int(groups.max()) + 1
        self.group_cost = channel_cost * len(groups) / count
        self.scale = nn.Parameter(torch.ones(count))
        self.register_buffer("groups", groups, persistent=False)
        self.register_buffer("is_kept", torch.ones(count, dtype=torch.bool))

    @property
    def channels(self) -> Tensor:
        return self.is_kept[self.groups].nonzero()[:, 0]

    def scales(self) -> Tensor:
        return self.scale[self.groups[self.channels]]


def prune_masks(masks: Sequence[PruningMask], fishers: Sequence[Tensor], share: float) -> None:
    """Fisher pruning (Theis et al., 2018): keeps `share` of the cost, most important first."""
    importances = []
    for mask, fisher in zip(masks, fishers, strict=True):
        importance = fisher * mask.scale.detach() ** 2 / mask.group_cost
        importances.append(importance.where(mask.is_kept, -1))
        # A graph cannot have a layer of no width.
        importances[-1][importances[-1].argmax()] = torch.inf
    costs = torch.cat([torch.full_like(mask.scale, mask.group_cost) for mask in masks])
    order = torch.cat(importances).argsort(descending=True, stable=True)
    fits = (costs[order].cumsum(0) <= share * costs.sum())[order.argsort()]
    for mask, own in zip(masks, fits.split([*map(len, importances)]), strict=True):
        mask.is_kept &= own


def balanced_bases(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """For each attention head, new bases for `left` and `right` that keep their dot products.

    The channels come out sorted by how much they add to those products.
    """
    roots = []
    for side in (left, right):
        rows = side.double().flatten(0, -2).unflatten(1, (-1, HEAD_WIDTH)).transpose(0, 1)
        moments = rows.mT @ rows
        moments = moments / moments.diagonal(0, 1, 2).mean(1)[:, None, None]
        roots.append(torch.linalg.cholesky(moments + 1e-4 * torch.eye(HEAD_WIDTH)))
    left_vectors, sizes, right_vectors = torch.linalg.svd(roots[0].mT @ roots[1])
    bases = right_vectors @ roots[1].mT, left_vectors.mT @ roots[0].mT
    left, right = ((basis / sizes[..., None].sqrt()).float() for basis in bases)
    return left, right


def _fast_type(device: torch.device) -> torch.dtype:
    # Where bfloat16 is emulated, it is many times slower than float32.
    is_native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


class Projection(nn.Module):
    """One of Whisper's linear layers, frozen, with a mask on its rows or on its columns.

    With masked columns it also learns a LoRA update (Hu et al., 2021), and each pruned input is
    replaced by its mean in the first batch.
    """

    mean: Tensor

    def __init__(
        self,
        checkpoint: Checkpoint,
        name: str,
        rows: PruningMask | None = None,
        columns: PruningMask | None = None,
        is_scaled: bool = False,
    ) -> None:
        """Set `is_scaled` if no later projection applies the scales of the `rows` mask."""
        super().__init__()
        self.name, self.rows, self.columns, self._is_scaled = name, rows, columns, is_scaled
        self._unpruned, bias = map(torch.from_numpy, checkpoint.projection(name))
        self._basis: Tensor | None = None
        self._kept: dict[tuple[object, ...], Tensor] = {}
        self._is_centred = False
        self.bias = nn.Parameter(bias.clone())
        if columns:
            outputs, inputs = self._unpruned.shape
            self._size = float(self._unpruned.std())
            self.down = nn.Parameter(torch.randn(_LORA_RANK, inputs) / inputs**0.5)
            self.up = nn.Parameter(torch.zeros(outputs, _LORA_RANK))
            self.register_buffer("mean", torch.zeros(inputs))

    def forward(self, hidden: Tensor) -> Tensor:
        fast = _fast_type(hidden.device)
        if not self.columns:
            result = functional.linear(
                hidden.to(fast), self.weight(fast), self.kept_bias().to(fast)
            )
            return result * self.rows.scales() if self.rows and self._is_scaled else result
        if not self._is_centred:
            self._is_centred = True
            self.mean.copy_(hidden.float().flatten(0, -2).mean(0))
            self.bias.add_(self._unpruned @ self.mean)
        channels, scales = self.columns.channels, self.columns.scales()
        hidden = (hidden - self.mean[channels].to(hidden)).to(fast) * scales.to(fast)
        low = functional.linear(hidden, self.down[:, channels].to(fast))
        update = functional.linear(hidden, self.weight(fast))
        return update + functional.linear(low, self._up().to(fast)) + self.bias

    def weight(self, dtype: torch.dtype = torch.float32) -> Tensor:
        """The unpruned part, cached. A mask only ever shrinks, so its size is the cache's key."""
        mask = self.rows or self.columns
        key = (dtype, self.bias.device, mask and int(mask.is_kept.sum()))
        if key not in self._kept:
            kept = self._unpruned
            if mask:
                kept = kept.index_select(0 if self.rows else 1, mask.channels.cpu())
            self._kept = {key: kept.to(self.bias.device, dtype)}
        return self._kept[key]

    def kept_bias(self) -> Tensor:
        return self.bias[self.rows.channels] if self.rows else self.bias

    def change_basis(self, basis: Tensor, outputs: Tensor | None = None) -> Tensor:
        """Put the masked side in a new basis. Also returns `outputs` in that basis."""

        def in_basis(rows: Tensor) -> Tensor:
            return torch.from_numpy(reduced(rows.detach().numpy(), basis.numpy()))

        self._basis, self._kept = basis, {}
        if self.rows:
            self._unpruned = in_basis(self._unpruned)
            self.bias.copy_(in_basis(self.bias))
        else:
            self._unpruned = in_basis(self._unpruned.T).T.contiguous()
        return basis if outputs is None else in_basis(outputs[0].T).T[None]

    def changes(self) -> dict[str, Tensor]:
        if not (mask := self.rows or self.columns):
            return {"bias": self.bias}
        kept, scales = mask.channels, mask.scales()
        if self._basis is not None:
            kept = self._basis.flatten(0, 1)[kept].unflatten(0, (len(self._basis), -1))
        if self._is_scaled:
            kept = kept * scales.view(len(kept), -1, 1)
            return {"rows": kept, "bias": self.kept_bias() * scales}
        if self.rows:
            return {"rows": kept, "bias": self.kept_bias()}
        down = self.down[:, mask.channels]
        offset = (self.weight() + self._up() @ down) @ (scales * self.mean[mask.channels])
        return {
            "columns": kept, "up": self._up(), "down": down, "scale": scales,
            "bias": self.bias - offset,
        }  # fmt: skip

    def _up(self) -> Tensor:
        return self.up * (self._size * math.sqrt(self.down.shape[1]))
