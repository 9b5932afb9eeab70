"""The frozen Whisper graph, run the same way in training and in serving."""

import math
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from langid.audio.line import Samples, at_level
from langid.model.mel import ENCODER_FRAME_SAMPLES, log_mel
from langid.model.runtime import open_session

SNIPPET_RMS = 0.07
FEATURE_POOL_FRAMES = 4
_STEP_SAMPLES = FEATURE_POOL_FRAMES * ENCODER_FRAME_SAMPLES
_SILENT_TAIL_STEPS = 2
SILENT_TAIL_FRAMES = _SILENT_TAIL_STEPS * FEATURE_POOL_FRAMES

Encoded = tuple[NDArray[np.float32], NDArray[np.float32]]
Encode = Callable[[Samples], Encoded]


def mel_of(speech: Samples) -> NDArray[np.float32]:
    steps = math.ceil(len(speech) / _STEP_SAMPLES) + _SILENT_TAIL_STEPS
    return log_mel(at_level(speech, SNIPPET_RMS), steps * FEATURE_POOL_FRAMES)


class Encoder:
    def __init__(self, graph: Path | bytes) -> None:
        self._graph, self._lock = graph, threading.Lock()
        self._session: InferenceSession | None = None

    def open(self) -> InferenceSession:
        """Takes seconds for a large graph. If nothing calls it, the first snippet does."""
        with self._lock:
            self._session = self._session or open_session(self._graph)
            return self._session

    def __call__(self, speech: Samples) -> Encoded:
        """Whisper's logits, shape (tokens,), and features, shape (80 ms steps, width)."""
        logits, features = self.open().run(["logits", "features"], {"mel": mel_of(speech)})
        return logits[0], features[0, :-_SILENT_TAIL_STEPS]


class NoEncoder:
    """For a network that starts from the samples and has no pretrained encoder."""

    def __call__(self, speech: Samples) -> Encoded:
        return np.zeros(0, np.float32), at_level(speech, SNIPPET_RMS)[:, None]
