"""G.711 and GSM, without a header."""

import io

import numpy as np
import soundfile

from langid.audio.line import LINE_RATE_HZ, Samples

_SUBTYPES = {"mulaw": "ULAW", "alaw": "ALAW", "gsm": "GSM610"}


def encode(samples: Samples, codec: str) -> bytes:
    coded = io.BytesIO()
    soundfile.write(coded, np.clip(samples, -1, 1), LINE_RATE_HZ, _SUBTYPES[codec], format="RAW")
    return coded.getvalue()


def decode(data: bytes, codec: str) -> Samples:
    with soundfile.SoundFile(
        io.BytesIO(data), "r", LINE_RATE_HZ, 1, _SUBTYPES[codec], format="RAW"
    ) as coded:
        return np.asarray(coded.read(coded.frames, "float32"))


G711 = {codec: decode(bytes(range(256)), codec) for codec in ("mulaw", "alaw")}
"""The sample that each byte stands for, by codec."""
