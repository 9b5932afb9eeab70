"""The default model's spec and VAD, with a scripted scorer in place of its encoders.

The scorer finds which synthetic recording a snippet is from. A test of transport therefore still
fails if the wrong channel, or corrupt audio, reaches the call logic.

Run as a module, this is `langid-server` with that model. Two environment variables inject faults:
VOTE_SECONDS delays each vote, and the file at FAULT_PATH holds `error`, `die` or `hang`.
"""

import os
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from langid import loading
from langid.model.folder import find_folder, identity_of, read_spec
from langid.model.scorer import Check, Model, Vote, snippet_of
from serving.cli import main
from tests.support.synthetic import LANGUAGES, read_speech

_WINDOW_SAMPLES = 512
_TELEPHONE_BINS = slice(20, 210)
# The median cosine similarity is about 0.9 for the recordings, and 0.2 for white noise.
_MIN_SIMILARITY = 0.6


def _compute_spectra(samples, hop_samples):
    """Unit-norm log spectra of the louder half of the windows. Shape (windows, bins)."""
    windows = sliding_window_view(samples, _WINDOW_SAMPLES)[::hop_samples]
    levels = windows.std(axis=1)
    windows = windows[levels >= np.median(levels)] * np.hanning(_WINDOW_SAMPLES).astype("f")
    magnitudes = np.abs(np.fft.rfft(windows))[:, _TELEPHONE_BINS]
    spectra = np.log(magnitudes + 0.01 * magnitudes.max(axis=1, keepdims=True) + 1e-9)
    spectra -= spectra.mean(axis=1, keepdims=True)
    return spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-9)


@cache
def _get_reference_spectra():
    return [_compute_spectra(read_speech(language, 60), 128) for language in LANGUAGES]


def match_recording(snippet):
    """The language of the most similar recording, and the median similarity to it."""
    spectra = _compute_spectra(snippet, 256)
    similarities = [
        np.median((spectra @ reference.T).max(axis=1)) for reference in _get_reference_spectra()
    ]
    return LANGUAGES[np.argmax(similarities)], max(similarities)


@cache
def load_scripted_model():
    directory = find_folder("default")
    spec = read_spec(directory)
    classes = np.array([*spec.languages, ""])

    def score_question(question):
        language, similarity = match_recording(snippet_of(question))
        if isinstance(question, Check):
            return Vote(np.where(classes == language, 5.0, -9.0))
        return Vote(np.where(classes == language, 0.0, -14.0), float(similarity > _MIN_SIMILARITY))

    return Model(spec, identity_of(directory), loading.open_vad(), score_question)


def _score_with_faults(question):
    time.sleep(float(os.environ.get("VOTE_SECONDS", 0)))
    fault_path = Path(os.environ.get("FAULT_PATH", ""))
    fault = fault_path.read_text() if fault_path.is_file() else ""
    while fault == "hang" and fault_path.exists():
        time.sleep(0.02)
    if fault in ("error", "die"):
        fault_path.unlink()
        raise RuntimeError("injected fault") if fault == "error" else SystemExit
    return load_scripted_model().scorer(question)


if __name__ == "__main__":
    loading.load_model = lambda name: replace(load_scripted_model(), scorer=_score_with_faults)
    main()
