"""Applies to Whisper's weights a pruning that `langid.training.compression` has learnt.

A pruning holds changes, not weights, so it is small enough to ship. Each key is the name of one
of Whisper's modules, followed by one of:

- `weight`, `bias`: replace the module's own.
- `rows`, `columns`: the indices to keep, or for each attention head a smaller basis.
- `up`, `down`, `scale`: add the LoRA update `up @ down`, then multiply the columns by `scale`.
- `padding`: replaces the sample of padding.
- `frame_share`: the layer merges frames until this share of them is left.

An int8 matrix is quantised row by row, and the same key with `_step` holds each row's scale.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from safetensors.numpy import load, save

from langid.export.graph import Weights
from langid.export.whisper_graph import Checkpoint


def reduced(weight: Weights, rows: np.ndarray) -> Weights:
    """`rows` is the indices to keep, or a basis of shape (heads, kept channels, channels)."""
    if rows.ndim == 1:
        return np.asarray(weight[rows])
    by_head = weight.reshape(len(rows), rows.shape[2], -1)
    return np.asarray(rows @ by_head).reshape(-1, *weight.shape[1:])


def packed(changes: dict[str, np.ndarray]) -> bytes:
    arrays = {}
    for key, value in changes.items():
        if value.dtype.kind != "f":
            arrays[key] = value.astype(np.int16)
        elif value.ndim == 1 or key.endswith((".padding", ".up")):
            arrays[key] = value.astype(np.float16)
        else:
            step = np.abs(value).max(axis=-1, keepdims=True).astype(np.float32) / 127
            arrays[key], arrays[f"{key}_step"] = np.rint(value / step).astype(np.int8), step
    return save({key: np.ascontiguousarray(value) for key, value in arrays.items()})


def pruned(checkpoint: Checkpoint, pruning: bytes) -> tuple[Checkpoint, dict[str, Weights]]:
    """The smaller checkpoint, and its padding."""
    modules = defaultdict[str, dict[str, np.ndarray]](dict)
    arrays = load(pruning)
    for key, value in arrays.items():
        name, _, change = key.rpartition(".")
        scale = arrays.get(f"{key}_step", np.float32(1))
        modules[name][change] = value if value.dtype == np.int16 else value * scale
    weights, padding, frame_shares = dict(checkpoint.weights), {}, {}
    for name, changes in modules.items():
        if "padding" in changes:
            padding[name] = changes["padding"]
            continue
        if "frame_share" in changes:
            frame_shares[f"{name}."] = changes["frame_share"].item()
            continue
        weight = changes.get("weight", weights[f"{name}.weight"])
        if "rows" in changes:
            weight = reduced(weight, changes["rows"])
        if "columns" in changes:
            weight = reduced(weight.T, changes["columns"]).T
        if "up" in changes:
            weight = weight + changes["up"] @ changes["down"]
        weights[f"{name}.weight"] = weight * changes.get("scale", 1)
        weights[f"{name}.bias"] = changes["bias"]
    return replace(checkpoint, weights=weights, frame_shares=frame_shares), padding
