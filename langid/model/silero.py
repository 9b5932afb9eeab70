"""Silero VAD (Silero Team, 2021), run on a block of frames at a time."""

from pathlib import Path

from langid.audio.line import Samples
from langid.audio.vad import VadState
from langid.model.runtime import open_session


class SileroVad:
    def __init__(self, graph: Path | bytes) -> None:
        self._session = open_session(graph)

    def __call__(self, frames: Samples, state: VadState) -> tuple[list[float], VadState]:
        speech, hidden, cell = self._session.run(
            None, {"frames": frames, "hidden": state[0], "cell": state[1]}
        )
        return speech[:, 0].tolist(), (hidden, cell)
