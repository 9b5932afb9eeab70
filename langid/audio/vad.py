"""What the segmenter needs from a voice activity detector (VAD). Each call holds its own state."""

from typing import Protocol

import numpy as np

from langid.audio.line import Samples

FRAME_SAMPLES = 256
CONTEXT_SAMPLES = 32
STATE_WIDTH = 128

VadState = tuple[Samples, Samples]
FRESH_STATE: VadState = (np.zeros((1, 1, STATE_WIDTH), np.float32),) * 2


class Vad(Protocol):
    def __call__(self, frames: Samples, state: VadState, /) -> tuple[list[float], VadState]:
        """Each frame's probability of speech. Frames have shape (count, context + frame)."""
