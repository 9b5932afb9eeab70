"""Asterisk's AudioSocket: a type byte, a two-byte big-endian length, and the payload."""

from collections.abc import Iterator
from uuid import UUID

from langid.errors import InputError
from serving.bridge.events import Audio, Event, HungUp, Started

_HEADER_BYTES = 3
_HANG_UP, _UUID, _DTMF, _ERROR = 0x00, 0x01, 0x03, 0xFF
_RATES_HZ = dict(
    enumerate((8_000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000), 0x10)
)
# Asterisk drops the channel on an empty frame, and older versions on any rate but 8 kHz.
KEEP_ALIVE = b"\x10\x01\x40" + bytes(320)


class AudioSocketParser:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._has_started = False

    def feed(self, data: bytes) -> Iterator[Event]:
        buffer = self._buffer
        buffer += data
        while buffer:
            kind = buffer[0]
            if kind not in _RATES_HZ and kind not in (_HANG_UP, _UUID, _DTMF, _ERROR):
                raise InputError(f"unknown frame type 0x{kind:02x}")
            end = _HEADER_BYTES + int.from_bytes(buffer[1:_HEADER_BYTES])
            if len(buffer) < end:
                return
            payload = bytes(buffer[_HEADER_BYTES:end])
            del buffer[:end]
            # Keys can be a PIN or a card number, so they go no further than this.
            if kind != _DTMF:
                yield self._event(kind, payload)

    def _event(self, kind: int, payload: bytes) -> Event:
        if kind == _HANG_UP:
            return HungUp()
        if kind == _ERROR:
            raise InputError(f"Asterisk reported error 0x{payload[:1].hex() or '00'}")
        if kind != _UUID:
            if not self._has_started:
                raise InputError("audio came before the UUID")
            return Audio("linear16", _RATES_HZ[kind], payload)
        if self._has_started:
            raise InputError("a second UUID")
        if len(payload) != 16:
            raise InputError(f"the UUID has {len(payload)} bytes, not 16")
        self._has_started = True
        return Started(str(UUID(bytes=payload)))
