"""Cuts one channel's audio into filtered frames, and measures their levels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from langid.audio.line import LINE_RATE_HZ, Samples
from langid.audio.vad import CONTEXT_SAMPLES, FRAME_SAMPLES

BLOCK_FRAMES = 16
SILENT_DBOV = -100  # a third of a 16-bit step


def _high_pass(cutoff_hz: float, taps: int) -> Samples:
    offsets = np.arange(taps) - taps // 2
    low_pass = np.sinc(2 * cutoff_hz / LINE_RATE_HZ * offsets) * np.hamming(taps)
    return np.asarray((offsets == 0) - low_pass / low_pass.sum(), np.float32)


# Removes DC and hum, and the bass that a telephone would not have carried.
_FILTER = _high_pass(cutoff_hz=180, taps=97)
_HISTORY_SAMPLES = len(_FILTER) - 1 + CONTEXT_SAMPLES
_FRAME_INDEX = (
    np.arange(CONTEXT_SAMPLES + FRAME_SAMPLES) + FRAME_SAMPLES * np.arange(BLOCK_FRAMES)[:, None]
)


class Frame(NamedTuple):
    number: int
    samples: Samples
    level_dbov: float


class Block(NamedTuple):
    first_number: int
    frames: Samples
    """Shape (count, context + frame)."""
    levels_dbov: Samples

    def frame(self, place: int) -> Frame:
        samples = self.frames[place, CONTEXT_SAMPLES:]
        return Frame(self.first_number + place, samples, float(self.levels_dbov[place]))


class Framer:
    def __init__(self) -> None:
        self._history: Samples | None = None
        self._count = 0

    def block(self, samples: Samples) -> Block:
        """Takes the next 1 to BLOCK_FRAMES whole frames."""
        if self._history is None:
            # As if the first sample had always been there, so that a DC offset makes no click.
            self._history = np.full(_HISTORY_SAMPLES, samples[0])
        audio = np.concatenate([self._history, samples])
        self._history = audio[-_HISTORY_SAMPLES:]
        first, index = self._count, _FRAME_INDEX[: len(samples) // FRAME_SAMPLES]
        self._count += len(index)
        if audio.max() == audio.min():
            frames: Samples = np.zeros(index.shape, np.float32)
        else:
            frames = np.convolve(audio, _FILTER, "valid")[index]
        powers = np.square(frames).sum(axis=1) / (CONTEXT_SAMPLES + FRAME_SAMPLES)
        return Block(first, frames, 10 * np.log10(np.maximum(powers, 10 ** (SILENT_DBOV / 10))))


def blocks_of(samples: Samples) -> Iterator[Block]:
    """Of a whole clip."""
    framer, step = Framer(), BLOCK_FRAMES * FRAME_SAMPLES
    whole = samples[: len(samples) - len(samples) % FRAME_SAMPLES]
    return (framer.block(whole[start : start + step]) for start in range(0, len(whole), step))


def to_frames(seconds: float) -> int:
    return round(seconds * LINE_RATE_HZ / FRAME_SAMPLES)


def speech_level_dbov(frames: Sequence[Frame]) -> float:
    """The upper quartile: close to speech's RMS, and a bang or a bark does not move it."""
    return sorted(frame.level_dbov for frame in frames)[3 * len(frames) // 4]
