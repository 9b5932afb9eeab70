"""Whisper's log-mel input, computed directly from 8 kHz audio.

Half of Whisper's window at half of its rate gives the same 40 Hz bins up to 4 kHz, and
telephone audio has nothing above that, so no upsampling is needed.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from langid.audio.line import Samples

WINDOW_SAMPLES = 200
HOP_SAMPLES = 80
ENCODER_FRAME_SAMPLES = 2 * HOP_SAMPLES
MEL_BANDS = 80


def _slaney_filters() -> NDArray[np.float32]:
    # Slaney's scale: 15 mels to 1 kHz, then 27 mels for each factor of 6.4.
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, MEL_BANDS + 2)
    edges_hz = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    bins_hz = 40.0 * np.arange(WINDOW_SAMPLES // 2 + 1)
    triangles = [
        np.interp(bins_hz, (low, middle, high), (0, 2 / (high - low), 0))
        for low, middle, high in sliding_window_view(edges_hz, 3)
    ]
    return np.array(triangles, np.float32)


_FILTERS = _slaney_filters()
# Doubled, because the window has half as many samples as Whisper's.
_WINDOW = (2 * np.hanning(WINDOW_SAMPLES + 1)[:-1]).astype(np.float32)


def log_mel(samples: Samples, encoder_frames: int) -> NDArray[np.float32]:
    """Shape (1, bands, 2 * encoder_frames), with silence after the samples."""
    edge = WINDOW_SAMPLES // 2
    silence = encoder_frames * ENCODER_FRAME_SAMPLES - len(samples)
    padded = np.pad(np.pad(samples, (0, silence)), edge, mode="reflect")
    windows = sliding_window_view(padded, WINDOW_SAMPLES)[:-1:HOP_SAMPLES]
    power = np.abs(np.fft.rfft(windows * _WINDOW)) ** 2
    # einsum, not BLAS, whose threads would spin on the other workers' cores.
    bels = np.log10(np.maximum(np.einsum("bf,tf->bt", _FILTERS, power), 1e-10))
    scaled = (np.maximum(bels, bels.max() - 8) + 4) / 4
    return np.asarray(scaled[None], np.float32)
