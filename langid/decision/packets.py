"""Decodes a live call's packets, and gives the samples to the call."""

from collections.abc import Iterator

from langid.audio.stream import StreamDecoder
from langid.decision.call import Call
from langid.decision.result import EndReason


class PacketFeeder:
    def __init__(self, call: Call, decoder: StreamDecoder) -> None:
        self._call = call
        self._decoder = decoder
        self._required_samples = call.wanted_samples

    def feed_packet(self, packet: bytes | bytearray) -> Iterator[None]:
        """Yields whenever the call's events must be handled, and at least once a second of audio.

        A large packet is therefore decoded only as far as the final result.
        """
        step_bytes = self._decoder.bytes_per_second
        for start in range(0, len(packet), step_bytes):
            if self._call.is_over:
                return
            self._decoder.push(packet[start : start + step_bytes])
            if self._decoder.holds(self._required_samples):
                self._call.receive_audio(self._decoder.take())
                yield
                self._required_samples = self._call.wanted_samples

    def hang_up(self, reason: EndReason = "hung_up", message: str = "") -> None:
        """Flushes the decoder and ends the audio. The call's events must then be handled."""
        self._call.receive_audio(self._decoder.take(last=True))
        self._call.hang_up(reason, message)
