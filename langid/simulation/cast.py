"""The voices of simulated calls, drawn from labelled recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from langid.audio.line import NO_SAMPLES, Samples, at_level
from langid.audio.segmenter import speech_frames
from langid.audio.vad import FRAME_SAMPLES, Vad
from langid.simulation.scenes import Scene, SimulatedCall, stage

Reader = Callable[[np.random.Generator], Samples]
"""Reads one recording, or an excerpt of a long one."""

# With the VAD's own margins, this keeps the pauses of up to 0.4 s that a turn has within it.
_PAUSE_FRAMES = 5


@dataclass(frozen=True)
class Cast:
    """Who else can be heard. With nobody for a part, that part is silent."""

    local: Sequence[Reader] = ()
    """Recordings in the call-taker's language."""
    foreign: Sequence[Reader] = ()

    def can_play(self, scene: Scene) -> bool:
        lacks_foreign = scene.is_background_foreign and not self.foreign
        return not (lacks_foreign or (scene.needs_local_voice and not self.local))

    def call(
        self, scene: Scene, recording: Samples, vad: Vad, random: np.random.Generator
    ) -> SimulatedCall:
        """A call whose caller says what is in `recording`."""
        background = self.foreign if scene.is_background_foreign else self.local
        call_taker, behind = (
            partial(_speech, own, vad, random) for own in (self.local, background)
        )
        return stage(scene, without_long_pauses(recording, vad), call_taker, behind, random)


def without_long_pauses(recording: Samples, vad: Vad) -> Samples:
    """All of it, if the VAD finds no speech, so that such a caller is still put to the test."""
    numbers = [frame.number for frame in speech_frames(recording, vad)]
    if not numbers:
        return recording
    kept = np.unique(np.add.outer(numbers, range(_PAUSE_FRAMES + 1)).clip(max=numbers[-1]))
    frames = recording[: FRAME_SAMPLES * (numbers[-1] + 1)].reshape(-1, FRAME_SAMPLES)
    return np.asarray(frames[kept].ravel())


def _speech(
    readers: Sequence[Reader], vad: Vad, random: np.random.Generator, count: int
) -> Samples:
    speech = NO_SAMPLES
    for index in random.permutation(len(readers)).tolist():
        if len(speech) < count and len(own := without_long_pauses(readers[index](random), vad)):
            speech = np.append(speech, at_level(own, 1))
    return np.resize(speech, count)
