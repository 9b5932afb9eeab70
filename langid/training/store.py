"""Encoded snippets on disk. The encoder is frozen and slow, so each snippet passes it once."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from langid.audio.line import Samples, to_seconds
from langid.cache import Cache
from langid.data.manifest import Clip
from langid.loading import open_encoder
from langid.model.components import Component
from langid.parallel import in_parallel
from langid.storage import PACKAGE

_PACKAGES = ("audio", "data", "export", "model", "simulation", "training")

NO_CLIP = -1
Snippets = Iterable[tuple[int, Samples]]
"""Each with the index of its clip."""

_encoder = cache(open_encoder)


@dataclass(frozen=True)
class Stored:
    clip: int
    samples: int
    logits: np.ndarray
    features: np.ndarray
    """In float16."""


Labelled = tuple[Stored, int]


def fingerprint(clips: Sequence[Clip], *settings: object) -> str:
    """A cache key for the clips' audio and labels, and `settings`."""
    listed = [(clip.written_path, clip.language, clip.speaker, clip.sound_key) for clip in clips]
    return hashlib.sha256(repr((listed, settings)).encode()).hexdigest()[:16]


def open_cache(directory: Path) -> Cache:
    return Cache(directory, [PACKAGE / name for name in _PACKAGES], ["speechbrain", "torch"])


def encoded(
    directory: Path,
    encoder: Component | None,
    shards: Sequence[Callable[[], Snippets]],
    label: str,
    pooled: bool = False,
) -> list[Stored]:
    """Encodes the shards that `directory` lacks, and maps all. `pooled` keeps mean features."""
    cache = open_cache(directory)
    stored = [cache.read_entry(index, list[Stored]) for index in range(len(shards))]
    missing = [(index, shard) for index, shard in enumerate(shards) if stored[index] is None]
    if missing:
        open_encoder(encoder)  # Fetched once here, not by each worker.
    for index in in_parallel(partial(_encode_shard, cache, encoder, pooled), missing, label):
        stored[index] = cache.read_entry(index, list[Stored])
    return [snippet for shard in stored for snippet in shard or ()]


def _encode_shard(
    cache: Cache, encoder: Component | None, pooled: bool, job: tuple[int, Callable[[], Snippets]]
) -> int:
    index, draw_snippets = job
    stored = []
    for clip, speech in draw_snippets():
        logits, features = _encoder(encoder)(speech)
        if pooled:
            features = features.mean(axis=0, keepdims=True)
        stored.append(Stored(clip, len(speech), logits, features.astype(np.float16)))
    cache.write_entry(index, stored)
    return index


def seconds_of(snippets: Sequence[Stored]) -> NDArray[np.float64]:
    return np.array([to_seconds(snippet.samples) for snippet in snippets])


def logits_of(snippets: Sequence[Stored]) -> NDArray[np.float64]:
    return np.array([snippet.logits for snippet in snippets], float)


def mean_features_of(snippets: Sequence[Stored]) -> NDArray[np.float64]:
    return np.array([snippet.features.mean(axis=0, dtype=float) for snippet in snippets])
