"""A live call's packets, turned into samples at the line rate."""

import numpy as np
import soxr

from langid.audio.codecs import G711
from langid.audio.line import LINE_RATE_HZ, Samples
from langid.audio.signatures import HEADER_BYTES, detect_format
from langid.errors import InputError

ENCODINGS = ("mulaw", "alaw", "linear16")
_CLIENT_RATES_HZ = range(8_000, 48_001)


def check_rate(rate_hz: int) -> None:
    if rate_hz not in _CLIENT_RATES_HZ:
        least, most = _CLIENT_RATES_HZ[0], _CLIENT_RATES_HZ[-1]
        raise InputError(f"sample_rate_hertz must be from {least} to {most}, not {rate_hz!r}")


class StreamDecoder:
    """Packets are only buffered as they come, because decoding each 20 ms costs more."""

    def __init__(self, encoding: str, rate_hz: int, channel_count: int = 1) -> None:
        if encoding not in ENCODINGS:
            raise InputError(f"encoding must be one of {', '.join(ENCODINGS)}, not {encoding!r}")
        if channel_count not in (1, 2):
            raise InputError(f"channel_count must be 1 or 2, not {channel_count!r}")
        self.channel_count = channel_count
        self._table = None if encoding == "linear16" else G711[encoding]
        self._sample_bytes = channel_count * (2 if self._table is None else 1)
        self.bytes_per_second = self._sample_bytes * rate_hz
        self._resampler = None
        if rate_hz != LINE_RATE_HZ:
            self._resampler = soxr.ResampleStream(rate_hz, LINE_RATE_HZ, channel_count)
        self._buffer = bytearray()
        self._is_checked = False

    def push(self, packet: bytes | bytearray) -> None:
        """Raises InputError if the stream starts with a file header."""
        self._buffer += packet
        if not self._is_checked and len(self._buffer) >= HEADER_BYTES:
            self._is_checked = True
            if name := detect_format(bytes(self._buffer[:HEADER_BYTES])):
                raise InputError(
                    f"the audio starts with a {name} header; stream raw samples, "
                    "or send the file to Identify"
                )

    def holds(self, line_samples: int) -> bool:
        needed = line_samples * self.bytes_per_second / LINE_RATE_HZ
        return self._is_checked and len(self._buffer) >= max(needed, self._sample_bytes)

    def take(self, last: bool = False) -> Samples:
        """Shape (channels, samples), or (samples,) for one channel."""
        count = len(self._buffer) // self._sample_bytes * self._sample_bytes
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        if self._table is None:
            samples: Samples = np.frombuffer(data, "<i2").astype(np.float32) / np.float32(32_768)
        else:
            samples = self._table[np.frombuffer(data, np.uint8)]
        if self.channel_count > 1:
            samples = samples.reshape(-1, self.channel_count)
        return (self._resampler.resample_chunk(samples, last) if self._resampler else samples).T
