"""Speech that the project synthesised with eSpeak NG: about 30 s in each of five languages."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from langid.audio.codecs import encode
from langid.audio.line import to_samples

SPEECH_DIRECTORY = Path(__file__).parent / "speech"
LANGUAGES = ("en", "es", "fr", "it", "ru")


def get_speech_path(language):
    return SPEECH_DIRECTORY / f"{language}.opus"


@cache
def read_speech(language, seconds=20):
    """Samples at 8 kHz, each exactly representable in 16 bits."""
    samples, _ = soundfile.read(get_speech_path(language), to_samples(seconds), dtype="int16")
    return samples / np.float32(32_768)


def read_mulaw(language, seconds=20):
    return encode(read_speech(language, seconds), "mulaw")
