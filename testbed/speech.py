"""Real speech: Debian's Asterisk prompts, and the corpus."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from langid.audio.codecs import encode
from langid.audio.files import read_recording
from langid.audio.line import to_samples

ROOT = Path(__file__).parent.parent
CORPUS = Path(os.environ.get("LANGID_TEST_CORPUS") or ROOT.parent / "shared/corpus").resolve()
ASTERISK = Path("/usr/share/asterisk")


class NotInstalledError(Exception):
    pass


def prompt_file(language, name="demo-congrats"):
    found = sorted(ASTERISK.glob(f"sounds/{language}_*/{name}.wav"))
    if not found:
        raise NotInstalledError(f"Debian's asterisk-core-sounds-{language}-wav")
    return found[0]


@cache
def prompt(language, seconds=20):
    return read_recording(prompt_file(language))[0, : to_samples(seconds)]


def mulaw(language, seconds=20):
    return encode(prompt(language, seconds), "mulaw")


def silence(seconds):
    return np.zeros(to_samples(seconds), np.float32)


def write(path, *sides, rate_hz=8000):
    length = max(map(len, sides))
    soundfile.write(path, np.stack([np.pad(s, (0, length - len(s))) for s in sides], 1), rate_hz)
    return path
