"""The UDP ports for media: an even one for RTP, and the next for RTCP."""

import socket
from contextlib import ExitStack, suppress
from itertools import cycle, islice

from serving.bridge.siprec.messages import SipError
from serving.listening import Address


class Ports:
    """The kernel knows which are free. They are tried in turn, so that a call's stray packets
    have died away before its port is used again.
    """

    def __init__(self, ports: range) -> None:
        evens = range(ports.start + ports.start % 2, ports.stop - 1, 2)
        self._count, self._evens = len(evens), cycle(evens)

    def open(self, host: str) -> tuple[socket.socket, socket.socket]:
        for port in islice(self._evens, self._count):
            with suppress(OSError), ExitStack() as stack:
                rtp = stack.enter_context(Address(host, port).bind_udp())
                rtcp = Address(host, port + 1).bind_udp()
                stack.pop_all()
                return rtp, rtcp
        raise SipError(503, "no port in --rtp-ports is free")
