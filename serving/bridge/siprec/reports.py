"""One stream's RTCP receiver reports (RFC 3550, 6.4). A sender takes them as a sign of life."""

import random
import secrets

from aiortp import (
    RtcpByePacket,
    RtcpPacket,
    RtcpRrPacket,
    RtcpSdesPacket,
    RtcpSrPacket,
    RtpPacket,
    StreamStatistics,
)
from aiortp.packet import RtcpReceiverInfo, RtcpSourceInfo

from langid.audio.line import LINE_RATE_HZ

_INTERVAL_SECONDS = 5
_CNAME = 1


class Reports:
    """They cover the latest source."""

    def __init__(self, name: str) -> None:
        self._own_ssrc, self._name = secrets.randbits(32), name
        self._ssrc, self._statistics = -1, StreamStatistics(LINE_RATE_HZ)
        self._sender_report: tuple[RtcpSrPacket, float] | None = None
        self._due_at = 0.0

    def take_rtp(self, packet: RtpPacket) -> None:
        if packet.ssrc != self._ssrc:
            self._ssrc, self._statistics = packet.ssrc, StreamStatistics(LINE_RATE_HZ)
        self._statistics.add(packet)

    def take_rtcp(self, data: bytes, now: float) -> None:
        for packet in RtcpPacket.parse(data):
            if isinstance(packet, RtcpSrPacket):
                self._sender_report = packet, now

    def due(self, now: float, is_last: bool) -> bytes:
        if now < self._due_at and not is_last:
            return b""
        self._due_at = now + _INTERVAL_SECONDS * random.uniform(0.5, 1.5)
        report = RtcpRrPacket(self._own_ssrc, [self._reception(now)] if self._ssrc >= 0 else [])
        name = RtcpSdesPacket([RtcpSourceInfo(self._own_ssrc, [(_CNAME, self._name.encode())])])
        return bytes(report) + bytes(name) + is_last * bytes(RtcpByePacket([self._own_ssrc]))

    def _reception(self, now: float) -> RtcpReceiverInfo:
        counts, sent_time, delay = self._statistics, 0, 0
        if self._sender_report and self._sender_report[0].ssrc == self._ssrc:
            report, came_at = self._sender_report
            # Both are in 65,536ths of a second.
            sent_time, delay = report.sender_info.ntp_timestamp >> 16, int((now - came_at) * 2**16)
        highest = counts.cycles + (counts.max_seq or 0)
        fields = (own % 2**32 for own in (highest, counts.jitter, sent_time, delay))
        return RtcpReceiverInfo(self._ssrc, counts.fraction_lost, counts.packets_lost, *fields)
