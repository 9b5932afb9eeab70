"""The one form that all audio takes: float samples at the telephone rate."""

import numpy as np
from numpy.typing import NDArray

LINE_RATE_HZ = 8_000

Samples = NDArray[np.float32]

NO_SAMPLES: Samples = np.zeros(0, np.float32)


def to_samples(seconds: float) -> int:
    return round(seconds * LINE_RATE_HZ)


def to_seconds(samples: int) -> float:
    return samples / LINE_RATE_HZ


def at_level(samples: Samples, rms: float) -> Samples:
    """Scale to a fixed loudness. Silence stays silence."""
    own_rms = float(np.sqrt(np.mean(np.square(samples))))
    return samples * np.float32(rms / max(own_rms, 1e-9))


def to_gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def to_linear16(samples: Samples) -> bytes:
    return np.clip(np.rint(samples * 32_768), -32_768, 32_767).astype("<i2").tobytes()
