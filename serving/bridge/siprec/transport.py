"""SIP on UDP, TCP and TLS. It sends only to a host that has sent to it, and opens no connection."""

import asyncio
import errno
import logging
import socket
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from ipaddress import ip_address
from typing import Any, cast

from aiosipua import SipRequest, SipResponse, stringify_via

from langid.errors import InputError
from serving.bridge.connection import START_SECONDS
from serving.bridge.siprec.faults import count_fault
from serving.bridge.siprec.framing import PING, PONG, Framer
from serving.bridge.siprec.messages import parse_message
from serving.bridge.siprec.settings import SiprecSettings
from serving.listening import Address, in_use

_DEFAULT_PORT = 5060
_MAX_UNSENT_BYTES = 2**18
# Enough for a burst of INVITEs.
_UDP_BUFFER_BYTES = 2**21

# It warns of each wrong Content-Length, which would let a sender fill the log.
logging.getLogger("aiosipua").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Peer:
    """The way back to a sender."""

    protocol: str
    address: Address
    own_address: Address
    transport: Any

    @property
    def is_open(self) -> bool:
        return not self.transport.is_closing()

    def send(self, data: bytes) -> None:
        if not self.is_open or self.transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            return
        if self.protocol == "UDP":
            self.transport.sendto(data, tuple(self.address))
        else:
            self.transport.write(data)

    def own_host(self) -> str:
        """Ours, as this sender reaches it."""
        if not ip_address(self.own_address.host).is_unspecified:
            return self.own_address.host
        # Connecting a UDP socket looks up the route, and sends nothing.
        with socket.socket(self.own_address.family, socket.SOCK_DGRAM) as probe:
            probe.connect(self.address)
            return str(probe.getsockname()[0])


Take = Callable[[SipRequest | SipResponse, bytes, Peer], None]


class Transports:
    def __init__(self, settings: SiprecSettings, take: Take, max_connections: int) -> None:
        self._settings, self._take, self._max_connections = settings, take, max_connections
        self._listeners: list[asyncio.Server | asyncio.BaseTransport] = []
        self.connections: set[_Connection] = set()

    async def listen(self, address: Address, tls: ssl.SSLContext | None) -> Address:
        """On TLS, or else on both UDP and TCP."""
        loop = asyncio.get_running_loop()
        try:
            stream, datagrams = _bind(address, with_udp=not tls)
        except OSError as error:
            raise in_use(address) from error
        bound = address._replace(port=stream.getsockname()[1])
        accept = partial(_Connection, self, "TLS" if tls else "TCP")
        patience = START_SECONDS if tls else None
        self._listeners.append(
            await loop.create_server(accept, sock=stream, ssl=tls, ssl_handshake_timeout=patience)
        )
        if datagrams:
            udp, _ = await loop.create_datagram_endpoint(partial(_Udp, self), sock=datagrams)
            self._listeners.append(udp)
        return bound

    def close(self) -> None:
        for listener in self._listeners:
            listener.close()
        for connection in list(self.connections):
            connection.peer.transport.close()

    def allows(self, peer: Peer) -> bool:
        if not (is_allowed := self._settings.allows(peer.address.host)):
            count_fault("unauthorised", peer.address.host, "it is not in --siprec-allow")
        return is_allowed

    def make_room(self) -> None:
        """Senders keep idle connections for days, so one is closed only to let in another."""
        if len(self.connections) >= self._max_connections:
            self.connections.remove(idlest := min(self.connections, key=lambda own: own.heard_at))
            idlest.peer.transport.abort()

    def deliver(self, data: bytes, peer: Peer) -> None:
        # Blank messages keep a NAT's mapping open.
        if not data.strip(b"\r\n \0"):
            return
        try:
            message = parse_message(data)
        except InputError as error:
            return count_fault("malformed", peer.address.host, error)
        if isinstance(message, SipRequest):
            peer = _stamp_via(message, peer)
        self._take(message, data, peer)


class _Udp(asyncio.DatagramProtocol):
    def __init__(self, transports: Transports) -> None:
        self._transports = transports

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self._own_address = Address(*transport.get_extra_info("sockname")[:2])

    def datagram_received(self, data: bytes, source: tuple[Any, ...]) -> None:
        peer = Peer("UDP", Address(*source[:2]), self._own_address, self._transport)
        if self._transports.allows(peer):
            self._transports.deliver(data, peer)


class _Connection(asyncio.Protocol):
    def __init__(self, transports: Transports, protocol: str) -> None:
        self._transports, self._protocol, self._framer = transports, protocol, Framer()
        # One that has sent no message counts as far older than any that has.
        self.heard_at = time.monotonic() - 1e9

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        ends = [transport.get_extra_info(name) for name in ("peername", "sockname")]
        if all(ends):
            self.peer = Peer(
                self._protocol, Address(*ends[0][:2]), Address(*ends[1][:2]), transport
            )
            if self._transports.allows(self.peer):
                self._transports.make_room()
                self._transports.connections.add(self)
                return
        cast(asyncio.Transport, transport).abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._transports.connections.discard(self)

    def data_received(self, data: bytes) -> None:
        if self not in self._transports.connections:
            return
        try:
            for message in self._framer.feed(data):
                if message == PING:
                    self.peer.send(PONG)
                self._transports.deliver(message, self.peer)
                self.heard_at = time.monotonic()
        except InputError as error:
            count_fault("malformed", self.peer.address.host, error)
            self._transports.connections.discard(self)
            self.peer.transport.close()


def _bind(address: Address, with_udp: bool) -> tuple[socket.socket, socket.socket | None]:
    stream = socket.create_server(address, family=address.family, backlog=1_024)
    if not with_udp:
        return stream, None
    try:
        datagrams = Address(*stream.getsockname()[:2]).bind_udp()
    except OSError as error:
        stream.close()
        # With port 0, the one that TCP chose may be in use on UDP.
        if address.port == 0 and error.errno == errno.EADDRINUSE:
            return _bind(address, with_udp)
        raise
    datagrams.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _UDP_BUFFER_BYTES)
    return stream, datagrams


def _stamp_via(request: SipRequest, peer: Peer) -> Peer:
    """Notes where the request came from, and finds the port for its response (RFC 3581).

    The host is always the source, whatever `received` or `maddr` say.
    """
    top, *others = request.get_header_values("Via")
    via, (host, port) = request.via[0], peer.address
    if "rport" in via.params:
        via.params |= {"rport": str(port), "received": host}
        top = stringify_via(via)
    else:
        port = via.port if via.port and 0 < via.port < 2**16 else _DEFAULT_PORT
        if via.host.strip("[]") != host and "received" not in via.params:
            top += f";received={host}"
    request.set_header("Via", top)
    for value in others:
        request.add_header("Via", value)
    return replace(peer, address=Address(host, port))
