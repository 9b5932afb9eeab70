"""Cuts out speech that has just been said, so that a word counts once however often it comes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from langid.audio.frames import Frame, to_frames
from langid.audio.line import LINE_RATE_HZ, Samples
from langid.audio.vad import FRAME_SAMPLES

# A spectrum is taken twice a frame, because a repeat can start anywhere within one.
_STEPS = 2
_HOP_SAMPLES = FRAME_SAMPLES // _STEPS
_WINDOW = np.hanning(FRAME_SAMPLES).astype(np.float32)
_BAND_BINS = np.rint(np.geomspace(270, 3400, 17) * FRAME_SAMPLES / LINE_RATE_HZ).astype(int)
# About two syllables. Anything shorter recurs in ordinary speech.
_PATCH_FRAMES = to_frames(0.45)
_PATCH_STEPS = _STEPS * _PATCH_FRAMES
_REMEMBERED_STEPS = _STEPS * to_frames(8)
# One patch in 200 of ordinary speech is this like an earlier one.
_SAME_CORRELATION = 0.75


class RepeatFilter:
    """Compares patches of the spectrogram with earlier ones (self-similarity; Foote, 1999)."""

    def __init__(self) -> None:
        self._powers = np.zeros((0, len(_BAND_BINS) - 1), np.float32)
        self._patches = np.zeros((0, self._powers.shape[1] * _PATCH_FRAMES), np.float32)

    def new_in(self, frames: list[Frame]) -> list[Frame]:
        earlier = len(self._powers)
        powers = np.concatenate([self._powers, _band_powers(frames)])
        self._powers = powers[-_REMEMBERED_STEPS:]
        if len(powers) < 2 * _PATCH_STEPS:
            return frames
        patches = np.concatenate([self._patches, _patches(powers[len(self._patches) :])])
        self._patches = patches[len(powers) - len(self._powers) :]
        # Every other frame, back from the last, for as long as a patch holds some new speech.
        starts = np.arange(len(patches) - 1, max(earlier - _PATCH_STEPS, 0), -2 * _STEPS)
        # einsum, not BLAS, whose threads would spin on the other workers' cores.
        likeness = np.einsum("nf,ef->ne", patches[starts], patches)
        likeness *= np.arange(len(patches)) <= starts[:, None] - _PATCH_STEPS // 2
        is_new = np.ones(len(powers), bool)
        for start in starts[likeness.max(axis=1) > _SAME_CORRELATION]:
            is_new[start : start + _PATCH_STEPS] = False
        return [frame for frame, new in zip(frames, is_new[earlier::_STEPS], strict=True) if new]


def _band_powers(frames: list[Frame]) -> Samples:
    samples = np.pad(np.concatenate([frame.samples for frame in frames]), (0, _HOP_SAMPLES))
    windows = sliding_window_view(samples, FRAME_SAMPLES)[::_HOP_SAMPLES]
    power = np.square(np.abs(np.fft.rfft(windows * _WINDOW)))
    return np.asarray(np.add.reduceat(power, _BAND_BINS, axis=1)[:, :-1], np.float32)


def _patches(powers: Samples) -> Samples:
    """One for each step, of unit length. Neither the level nor the line's colour is left in it."""
    loudness = np.cbrt(powers[1:] + powers[:-1] + 1e-12)
    patches = sliding_window_view(loudness, _PATCH_STEPS - 1, axis=0)[..., ::_STEPS]
    patches = patches / patches.mean(axis=2, keepdims=True)
    patches = (patches - patches.mean(axis=1, keepdims=True)).reshape(len(patches), -1)
    return np.asarray(patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9))
