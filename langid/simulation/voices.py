"""Simulated ways of speaking, and the room that is spoken in."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from langid.audio.line import LINE_RATE_HZ, Samples, at_level, to_samples

_WINDOW_SAMPLES, _HOPS = 256, 4
_LPC_ORDER = 10


def whispered(speech: Samples, random: np.random.Generator) -> Samples:
    """Noise through the speech's linear-prediction (LPC) filter: its formants, and no pitch."""
    hop, window = _WINDOW_SAMPLES // _HOPS, np.hanning(_WINDOW_SAMPLES)
    # Without the vocal folds there is little bass.
    padded = np.pad(_brightened(speech, random.uniform(0.5, 1)), _WINDOW_SAMPLES)
    frames = sliding_window_view(padded, _WINDOW_SAMPLES)[::hop] * window
    power = np.square(np.abs(np.fft.rfft(frames, 2 * _WINDOW_SAMPLES)))
    lags, taps = np.fft.irfft(power)[:, : _LPC_ORDER + 1], np.arange(_LPC_ORDER)
    lags[:, 0] = 1.001 * lags[:, 0] + 1e-12  # So that silence can be solved for too.
    predictor = np.linalg.solve(lags[:, abs(taps[:, None] - taps)], lags[:, 1:, None])[..., 0]
    residual = np.sqrt(lags[:, :1] - (predictor * lags[:, 1:]).sum(axis=1, keepdims=True))
    inverse = np.fft.rfft(np.insert(-predictor, 0, 1, axis=1), _WINDOW_SAMPLES)
    noise = sliding_window_view(random.normal(size=len(padded)), _WINDOW_SAMPLES)[::hop] * window
    shaped = np.fft.irfft(np.fft.rfft(noise) * residual / np.abs(inverse)) * window
    whisper = np.zeros(len(padded), np.float32)
    for index, frame in enumerate(shaped):
        whisper[index * hop : index * hop + _WINDOW_SAMPLES] += frame
    return whisper[_WINDOW_SAMPLES:-_WINDOW_SAMPLES]


def shouted(speech: Samples, random: np.random.Generator) -> Samples:
    """Higher, faster and brighter, and driven into the handset's clipping."""
    raised = soxr.resample(speech, LINE_RATE_HZ * random.uniform(1.05, 1.25), LINE_RATE_HZ)
    driven = at_level(_brightened(raised, random.uniform(0, 0.8)), 10 ** random.uniform(-0.3, 0.7))
    return np.clip(driven, -1, 1)


def repeated(speech: Samples, random: np.random.Generator) -> Samples:
    """About half a second, said twelve times, and never quite the same."""
    length = to_samples(random.uniform(0.45, 0.65))
    start = random.integers(max(len(speech) - length, 0) + 1)
    word, pause = speech[start : start + length], to_samples(random.uniform(0, 0.3))
    rates_hz = LINE_RATE_HZ * random.uniform(0.97, 1.03, 12)
    takes = (soxr.resample(word, hz, LINE_RATE_HZ) * random.uniform(0.8, 1.2) for hz in rates_hz)
    return np.concatenate([np.pad(take, (0, pause)) for take in takes])


def in_room(sound: Samples, rt60_seconds: float, random: np.random.Generator) -> Samples:
    """As a distant microphone hears it: the reverberation is as strong as the direct sound."""
    decay = np.logspace(0, -3, to_samples(rt60_seconds))
    response = decay * random.normal(size=len(decay))
    response /= np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(sound) + len(response)).bit_length()
    heard = np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))
    return np.asarray(heard[: len(sound)] / np.sqrt(2), np.float32)


def _brightened(speech: Samples, emphasis: float) -> Samples:
    return np.asarray(speech - np.float32(emphasis) * np.append(speech[:1], speech[:-1]))
