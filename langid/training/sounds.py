"""Synthetic sounds of a telephone line that are not speech: tones, sirens and hold music."""

import numpy as np

from langid.audio.line import LINE_RATE_HZ, Samples, to_samples


def synthetic_sound(seconds: float, random: np.random.Generator) -> Samples:
    time_s = np.arange(to_samples(seconds)) / LINE_RATE_HZ
    kind = random.random()
    if kind < 0.15:
        beeping = (time_s / random.uniform(0.1, 2)) % 1 < random.uniform(0.3, 0.9)
        sound = beeping * np.sin(2 * np.pi * random.uniform(350, 1700, (2, 1)) * time_s).sum(0)
    elif kind < 0.3:
        sweep = np.sin(2 * np.pi * random.uniform(0.2, 5) * time_s)
        sound = _harmonic_tone(random.uniform(500, 1100) * 1.4**sweep, random)
    else:
        sound = sum(_melody(time_s, random) for _ in range(random.integers(1, 5)))
    return np.asarray(sound, np.float32)


def _melody(time_s: np.ndarray, random: np.random.Generator) -> np.ndarray:
    beats = time_s / random.choice([0.15, 0.3, 0.6, 1.2])
    semitones = random.choice([0, 2, 4, 5, 7, 9, 11, 12], int(beats[-1]) + 1)[beats.astype(int)]
    vibrato = 1 + random.uniform(0, 0.015) * np.sin(2 * np.pi * 5.5 * time_s)
    pitch_hz = 110 * 2 ** (random.integers(3) + semitones / 12) * vibrato
    return np.asarray(
        _harmonic_tone(pitch_hz, random) * np.exp(-random.uniform(0, 4) * (beats % 1))
    )


def _harmonic_tone(pitch_hz: np.ndarray, random: np.random.Generator) -> np.ndarray:
    harmonics = np.arange(1, 13)[:, None]
    audible = harmonics * pitch_hz < LINE_RATE_HZ / 2
    strengths = random.random((12, 1)) * harmonics ** -random.uniform(0.3, 2)
    phase = 2 * np.pi * np.cumsum(pitch_hz) / LINE_RATE_HZ
    return np.asarray((audible * strengths * np.sin(harmonics * phase)).sum(0))
