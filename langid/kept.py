"""A model whose encoders' outputs are kept on disk, so that no snippet is encoded twice."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from langid.audio.line import Samples
from langid.cache import Cache
from langid.loading import open_encoder, open_vad
from langid.model.components import Component
from langid.model.encoder import Encode, Encoded
from langid.model.folder import Bundle
from langid.model.scorer import Embedder, Model, append_network, scorer_of
from langid.model.tables import Array
from langid.parallel import in_parallel
from langid.storage import PACKAGE

_SOURCES = PACKAGE / "export", PACKAGE / "model"
_CHUNK_JOBS = 8

_encoder = cache(open_encoder)
_embedder = lru_cache(maxsize=2)(Embedder)


def _mean(features: Array) -> Array:
    return np.asarray(features.mean(axis=0, keepdims=True))


@dataclass(frozen=True)
class KeptModel:
    """A snippet leaves its scores and one embedding for each encoder, and no audio."""

    bundle: Bundle
    cache: Path
    folder: Path | None = None
    """The model's own, which may hold its encoders."""
    keeps_frames: bool = False
    """The first stage's features are kept whole, for other networks. Not for callers' audio."""

    @cached_property
    def encoders(self) -> tuple[Encode, Encode, Encode]:
        """The first stage's, which gives the network's embedding; the second's; the check's."""
        first, *others = self.bundle.encoders
        network = _embedder(self.bundle.network)
        second, check = (self._open_encoder(encoder, "mean", _mean) for encoder in others)
        # With no encoder, the frames would be the samples themselves.
        if self.keeps_frames and first:
            frames = self._open_encoder(first, "frames", np.asarray)
            return append_network(frames, network), second, check
        network_hash = hashlib.sha256(self.bundle.network).hexdigest()[:12]
        return self._open_encoder(first, network_hash, network), second, check

    @cached_property
    def model(self) -> Model:
        scorer = scorer_of(self.bundle, *self.encoders)
        return Model(self.bundle.spec, self.bundle.spec.name, open_vad(self.folder), scorer)

    def each[Job, Done](
        self, work: Callable[[KeptModel, Job], Done], jobs: Sequence[Job], label: str
    ) -> Iterator[Done]:
        """In order, on every core."""
        for encoder in self.bundle.encoders:
            open_encoder(encoder, self.folder)  # Fetched once here, not by each worker.
        # A copy without the cached properties, which cannot be pickled.
        return in_parallel(partial(work, replace(self)), jobs, label, _CHUNK_JOBS)

    def _open_encoder(
        self, encoder: Component | None, name: str, reduce: Callable[[Array], Array]
    ) -> Encode:
        """Caches the logits, and the features after `reduce`, which `name` identifies."""
        outputs = Cache(self.cache / f"{encoder}-{name}", _SOURCES)

        def run_encoder(snippet: Samples) -> tuple[np.ndarray, ...]:
            logits, features = _encoder(encoder, self.folder)(snippet)
            return logits, reduce(features).astype(np.float16)

        def encode_snippet(snippet: Samples) -> Encoded:
            key = hashlib.sha256(snippet.tobytes()).hexdigest()
            compute = partial(run_encoder, snippet)
            logits, features = outputs.get_or_compute(key, tuple[np.ndarray, ...], compute)
            return logits.astype(np.float32), features.astype(np.float32)

        return encode_snippet
