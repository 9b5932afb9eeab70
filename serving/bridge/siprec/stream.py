"""One m-line's sockets: RTP from the negotiated peer, and RTCP both ways."""

import asyncio
import socket
import struct
import time
from contextlib import suppress

from aiortp import RtpPacket, is_rtcp

from serving.bridge.siprec.playout import Playout
from serving.bridge.siprec.reports import Reports
from serving.bridge.siprec.sdp import Accepted, Offer
from serving.bridge.siprec.srtp import Srtp
from serving.listening import Address

_MAX_PACKET_BYTES = 2_048
# More than a socket's buffer holds.
_MOST_DRAINED_PACKETS = 1_000
# After a new offer, packets can still come from the old port.
_STRAGGLER_SECONDS = 1


class Stream:
    def __init__(
        self,
        sockets: tuple[socket.socket, socket.socket],
        channel: int,
        playout: Playout,
        name: str,
    ) -> None:
        self._rtp, self._rtcp = self._sockets = sockets
        self.channel, self._playout, self._reports = channel, playout, Reports(name)
        self._offer: Offer | None = None
        self._srtp: Srtp | None = None
        self._peer = Address("", 0)
        self._latched_port: int | None = None
        self._heard_host, self._latch_at = "", 0.0
        self.heard_at, self.is_wanted = 0.0, True
        self.problem = "no RTP came"
        """Why no audio has been heard, until some has."""
        for own in sockets:
            asyncio.get_running_loop().add_reader(own.fileno(), self._read, own)

    @property
    def accepted(self) -> Accepted:
        return Accepted(self._rtp.getsockname()[1], self._srtp.ours if self._srtp else None)

    def follow(self, offer: Offer, sender_host: str) -> None:
        self._drain()
        self._offer, self._peer = offer, Address(offer.host or sender_host, offer.line.port)
        if self._latched_port is not None:
            self._latched_port, self._latch_at = None, time.monotonic() + _STRAGGLER_SECONDS
        if not offer.crypto:
            self._srtp = None
        elif self._srtp:
            self._srtp.follow(offer.crypto)
        else:
            self._srtp = Srtp(offer.crypto)

    def take(self, data: bytes, source: Address, now: float) -> None:
        try:
            if source.host != (named := self._peer.host):
                raise ValueError(f"media came from {source.host}, but the offer names {named}")
            if is_rtcp(data):
                self._reports.take_rtcp(self._plain(data, True), now)
            else:
                self._take_rtp(data, source.port, now)
            self.heard_at, self._heard_host = now, source.host
        except (ValueError, struct.error) as error:
            self.problem = self.problem and str(error)

    def report(self, now: float, is_last: bool = False) -> None:
        """Only to a host that has sent us media, so that an offer cannot aim us at another."""
        if not (self._offer and self._heard_host == self._peer.host):
            return
        if data := self._reports.due(now, is_last):
            own = self._rtp if self._offer.has_rtcp_mux else self._rtcp
            with suppress(OSError, OverflowError):
                data = self._srtp.protect_rtcp(data) if self._srtp else data
                own.sendto(data, (self._peer.host, self._offer.rtcp_port))

    def close(self) -> None:
        self._drain()
        for own in self._sockets:
            asyncio.get_running_loop().remove_reader(own.fileno())
            own.close()

    def _drain(self) -> None:
        """What was sent before a BYE or a new offer may not have been read yet."""
        for _ in range(_MOST_DRAINED_PACKETS):
            if not self._read(self._rtp):
                return

    def _read(self, own: socket.socket) -> bool:
        try:
            data, (host, port, *_) = own.recvfrom(_MAX_PACKET_BYTES)
        except OSError:
            return False
        if own is self._rtp or is_rtcp(data):
            self.take(data, Address(host, port), time.monotonic())
        return True

    def _take_rtp(self, data: bytes, port: int, now: float) -> None:
        # Not every sender sends from the port in its offer, so the first to send stands in for it.
        if port != self._peer.port and self._latched_port not in (None, port):
            raise ValueError("media came from a second port")
        packet = RtpPacket.parse(self._plain(data, False))
        if now >= self._latch_at or port == self._peer.port:
            self._latched_port = port
        self._reports.take_rtp(packet)
        if self._offer and self._offer.is_sending:
            if codec := self._offer.codecs.get(packet.payload_type):
                self.problem = ""
                if self.is_wanted:
                    key = self.channel, id(self), packet.ssrc
                    self._playout.add(key, self.channel, packet, codec, now)
            elif self.problem:
                self.problem = f"its RTP has payload type {packet.payload_type}, which is not audio"

    def _plain(self, data: bytes, is_rtcp: bool) -> bytes:
        return self._srtp.unprotect(data, is_rtcp) if self._srtp else data
