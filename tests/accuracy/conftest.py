import hashlib

import numpy as np
import pytest

from langid.cache import Cache
from langid.model.components import cache_folder
from langid.model.encoder import Encoder
from langid.storage import HASHES_FILE, PACKAGE, file_hash


@pytest.fixture(scope="session")
def model(real_model):
    return real_model


@pytest.fixture(autouse=True)
def cache_encoder_outputs(monkeypatch):
    """Whisper's output depends only on its graph and the samples, and takes most of the time.

    Everything before and after it is computed in each run. The model tier has no such cache.
    """
    cache = Cache(cache_folder() / "test-outputs", [PACKAGE / "model"])
    gain_code_hash = file_hash(PACKAGE / "audio/line.py")
    run_encoder = Encoder.__call__

    def encode_snippet(encoder, speech):
        graph_hashes = encoder._graph.with_name(HASHES_FILE).read_text()
        key = graph_hashes, gain_code_hash, hashlib.sha256(speech.tobytes()).hexdigest()
        outputs = cache.get_or_compute(
            key, tuple[np.ndarray, ...], lambda: run_encoder(encoder, speech)
        )
        return tuple(map(np.array, outputs))

    monkeypatch.setattr(Encoder, "__call__", encode_snippet)
