"""Picks out one channel's speech with a VAD, and the other sounds that may be speech."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from langid.audio.frames import BLOCK_FRAMES, SILENT_DBOV, Block, Frame, blocks_of, to_frames
from langid.audio.line import LINE_RATE_HZ, NO_SAMPLES, Samples, to_gain
from langid.audio.vad import FRAME_SAMPLES, FRESH_STATE, Vad

# A segment opens after several likely frames in a row, so that clicks do not count. It includes
# those frames and the one before them, because the VAD is late on an onset.
_OPEN_PROBABILITY = 0.6
_OPEN_FRAMES = 3
_ONSET_FRAMES = _OPEN_FRAMES + 1
_CLOSE_PROBABILITY = 0.35
_CLOSE_FRAMES = 4
# The VAD misses faint speech, so its input goes through automatic gain control.
_VAD_DBOV = -20
_PEAK_DECAY_DB = 6 * FRAME_SAMPLES / LINE_RATE_HZ  # 6 dB a second
# Speech swells and fades. A block whose frames are all within 2 dB is hiss or a tone, and idle
# lines are most of what a server hears, so those skip the VAD.
_STEADY_DB = 2
# The noise floor is the quietest recent frame (minimum statistics; Martin, 2001).
_FLOOR_FRAMES = to_frames(1.5)
_OVER_FLOOR_DB = 8
_FAINTEST_SOUND_DBOV = -60


class Found(NamedTuple):
    """What one more frame has brought out. At an onset that includes earlier frames."""

    number: int
    speech: list[Frame]
    sound: list[Frame]
    """Over the noise floor, but no speech to the VAD, which misses whispers and screams."""


class _Hysteresis:
    def __init__(self) -> None:
        self.is_open = False
        self._contrary_frames = 0
        self._onset: deque[tuple[Block, int]] = deque(maxlen=_ONSET_FRAMES)

    @property
    def is_idle(self) -> bool:
        return not (self.is_open or self._contrary_frames)

    def passed(self, block: Block, place: int, probability: float) -> list[Frame]:
        if self.is_open:
            contrary, needed = probability < _CLOSE_PROBABILITY, _CLOSE_FRAMES
        else:
            contrary, needed = probability >= _OPEN_PROBABILITY, _OPEN_FRAMES
        self._contrary_frames = self._contrary_frames + 1 if contrary else 0
        if self._contrary_frames == needed:
            self.is_open, self._contrary_frames = not self.is_open, 0
        self._onset.append((block, place))
        if not self.is_open:
            return []
        frames = [own.frame(own_place) for own, own_place in self._onset]
        self._onset.clear()
        return frames


class Segmenter:
    def __init__(self, vad: Vad) -> None:
        self._vad = vad
        self._state = FRESH_STATE
        self._peak_dbov: float = SILENT_DBOV
        self._recent_dbov: deque[float] = deque(maxlen=_FLOOR_FRAMES)
        self._speech, self._sound = _Hysteresis(), _Hysteresis()

    def find(self, block: Block) -> Iterator[Found]:
        levels = block.levels_dbov.tolist()
        probabilities = self._probabilities(block, levels)
        self._recent_dbov += levels
        least_dbov = max(min(self._recent_dbov) + _OVER_FLOOR_DB, _FAINTEST_SOUND_DBOV)
        is_idle = self._speech.is_idle and self._sound.is_idle
        if is_idle and max(probabilities) < _OPEN_PROBABILITY and max(levels) <= least_dbov:
            # Most of a call. Only the last frames can become part of an onset.
            first = max(len(levels) - _ONSET_FRAMES, 0)
        else:
            first = 0
        for place, (probability, level) in enumerate(
            zip(probabilities[first:], levels[first:], strict=True), first
        ):
            speech = self._speech.passed(block, place, probability)
            sound = self._sound.passed(block, place, level > least_dbov)
            yield Found(block.first_number + place, speech, [] if speech else sound)

    def _probabilities(self, block: Block, levels: list[float]) -> list[float]:
        if not self._speech.is_open and max(levels) <= SILENT_DBOV:
            self._state, self._peak_dbov = FRESH_STATE, SILENT_DBOV
            return [0.0] * len(levels)
        peaks = []
        for level in levels:
            self._peak_dbov = max(level, self._peak_dbov - _PEAK_DECAY_DB)
            peaks.append(self._peak_dbov)
        is_steady = len(levels) == BLOCK_FRAMES and max(levels) - min(levels) < _STEADY_DB
        if is_steady and self._speech.is_idle:
            return [0.0] * len(levels)
        gains = np.array([to_gain(_VAD_DBOV - peak) for peak in peaks], np.float32)
        probabilities, self._state = self._vad(block.frames * gains[:, None], self._state)
        return probabilities


def speech_frames(samples: Samples, vad: Vad) -> list[Frame]:
    """What the VAD takes for speech in a whole clip."""
    segmenter, blocks = Segmenter(vad), blocks_of(samples)
    return [frame for block in blocks for found in segmenter.find(block) for frame in found.speech]


def speech_in(samples: Samples, vad: Vad) -> Samples:
    return np.concatenate([NO_SAMPLES, *(frame.samples for frame in speech_frames(samples, vad))])
