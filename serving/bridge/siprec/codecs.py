"""RTP payloads as samples at the line rate. Each codec's RTP clock runs at that rate too."""

import av
import numpy as np

from langid.audio.codecs import G711
from langid.audio.line import LINE_RATE_HZ, Samples
from langid.audio.recordings.container import create_raw_decoder

_LAWS = {"PCMU": "mulaw", "PCMA": "alaw"}
SAMPLES_PER_BYTE = {"PCMU": 1, "PCMA": 1, "G722": 1, "G729": 8}
_G729_FRAME_BYTES = 10


def audio_of(codec: str, payload: bytes) -> bytes:
    """A G.729 payload can end in two bytes of comfort noise."""
    return (
        payload[: len(payload) - len(payload) % _G729_FRAME_BYTES] if codec == "G729" else payload
    )


class Decoder:
    """G.722 and G.729 have a state, so their audio must come in order."""

    def __init__(self, codec: str) -> None:
        self.codec = codec
        if codec not in _LAWS:
            rate_hz = 16_000 if codec == "G722" else LINE_RATE_HZ
            self._context = create_raw_decoder(codec.lower(), "mono", rate_hz)
            self._resampler = av.AudioResampler("s16", "mono", LINE_RATE_HZ)

    def decode(self, audio: bytes) -> Samples:
        if self.codec in _LAWS:
            return G711[_LAWS[self.codec]][np.frombuffer(audio, np.uint8)]
        frames = self._context.decode(av.Packet(audio))
        if self.codec == "G722":
            frames = [own for frame in frames for own in self._resampler.resample(frame)]
        linear = b"".join(memoryview(frame.planes[0])[: 2 * frame.samples] for frame in frames)
        size_bytes = 2 * len(audio) * SAMPLES_PER_BYTE[self.codec]
        # The resampler holds back its first few samples.
        samples = np.frombuffer(linear.rjust(size_bytes, b"\0")[-size_bytes:], np.int16)
        return np.asarray(samples / np.float32(32_768))
