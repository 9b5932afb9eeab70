"""Cuts a TCP stream into SIP messages (RFC 3261, 18.3)."""

import re
from collections.abc import Iterator

from langid.errors import InputError
from serving.bridge.siprec.messages import MAX_MESSAGE_BYTES

# RFC 5626's keep-alive.
PING, PONG = b"\r\n\r\n", b"\r\n"
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_LENGTH = re.compile(rb"(?im)^(?:content-length|l)[ \t]*:\s*([0-9]{1,20}(?=[ \t]*\r?$))?")


class Framer:
    """It reads only the length, so a bad message need not end a connection that calls share."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._searched_bytes = self._message_bytes = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Each message or PING. Raises InputError once the next one's start cannot be found."""
        self._unread += data
        while True:
            if not self._message_bytes and (head := self._head()):
                found = _LENGTH.search(head)
                if found and not (found[1] and int(found[1]) <= MAX_MESSAGE_BYTES):
                    # The head is enough for the proper error to be sent.
                    yield head
                    raise InputError("a message has no usable Content-Length")
                self._message_bytes = len(head) + (int(found[1]) if found else 0)
            if not 0 < self._message_bytes <= len(self._unread):
                return
            message = bytes(self._unread[: self._message_bytes])
            del self._unread[: self._message_bytes]
            self._searched_bytes = self._message_bytes = 0
            yield message

    def _head(self) -> bytes:
        found = _HEAD_END.search(self._unread, self._searched_bytes, MAX_MESSAGE_BYTES)
        if not found and len(self._unread) >= MAX_MESSAGE_BYTES:
            raise InputError(f"the headers are over {MAX_MESSAGE_BYTES} bytes")
        self._searched_bytes = max(len(self._unread) - len(PING), 0)
        return bytes(self._unread[: found.end()]) if found else b""
