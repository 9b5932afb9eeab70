"""A session's SIP dialog: retransmissions, session timers, and finding that its sender has gone."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from aiosipua import SipRequest, SipResponse, generate_branch, generate_tag

from serving.bridge.siprec.messages import (
    SDP_TYPE,
    SipError,
    header,
    parameters,
    response_to,
    tag,
    tokens,
    uri_of,
)
from serving.bridge.siprec.transport import Peer
from serving.listening import Address

ALLOW = "INVITE, ACK, BYE, CANCEL, OPTIONS, UPDATE"
# RFC 3261's T1, T2 and 64 times T1.
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS, TRANSACTION_SECONDS = 0.5, 4, 32
# RFC 4028's floor.
_LEAST_INTERVAL_SECONDS = 90
# Some senders answer OPTIONS for a dialog that they have forgotten.
_MOST_QUIET_SPELLS = 120
_RETRY_SECONDS = 10


@dataclass
class _Unanswered:
    """A message that is sent again until its answer comes."""

    data: bytes
    cseq: str
    give_up_at: float
    send_at: float
    wait_seconds: float = _FIRST_WAIT_SECONDS

    def repeat(self, peer: Peer, now: float) -> None:
        if now >= self.send_at:
            peer.send(self.data)
            self.send_at = now + self.wait_seconds
            self.wait_seconds = min(2 * self.wait_seconds, _LONGEST_WAIT_SECONDS)


class Dialog:
    """It reads no clock, and has no timers but `tick`."""

    def __init__(
        self,
        invite: SipRequest,
        peer: Peer,
        own_host: str,
        quiet_seconds: float,
        on_end: Callable[[str], None],
    ) -> None:
        self.own_tag, self._own_host, self._peer = generate_tag(), own_host, peer
        self._quiet_seconds, self._on_end = quiet_seconds, on_end
        self._headers = {
            "From": f"{header(invite, 'To')};tag={self.own_tag}",
            "To": header(invite, "From"),
            "Call-ID": header(invite, "Call-ID"),
        }
        self._routes = invite.get_header_values("Record-Route")
        self._target = f"sip:{peer.address}"
        self._own_sequence, self._sequence, self._allows_update = 0, -1, False
        self._ok: _Unanswered | None = None
        self._request: _Unanswered | None = None
        self._interval_seconds, self._refresh_at, self._expires_at = 0, math.inf, math.inf
        self._heard_at = self._asked_at = 0.0
        self.is_confirmed = self.has_ended = False

    @property
    def is_over(self) -> bool:
        return self.has_ended and not self._request

    def take_request(self, request: SipRequest, peer: Peer, now: float) -> None:
        if (sequence := int(header(request, "CSeq").split()[0])) <= self._sequence:
            raise SipError(500, "CSeq is out of order")
        self._sequence, self._peer = sequence, peer
        # Only a sender that has our answer can know our tag.
        self.is_confirmed |= tag(request, "To") == self.own_tag
        self._asked_at = now
        if request.method != "OPTIONS":
            self._heard_at = now
        self._allows_update |= "update" in tokens(request, "Allow")

    def timer_for(self, request: SipRequest) -> tuple[int, str]:
        """The session interval, 0 for none, and who refreshes it (RFC 4028, 9)."""
        text = header(request, "Session-Expires") or header(request, "x")
        if not text:
            return 0, ""
        if not (seconds := _seconds(text)):
            raise SipError(400, "Session-Expires is not a number of seconds")
        has_timer = "timer" in tokens(request, "Supported") | tokens(request, "Require")
        if seconds < _LEAST_INTERVAL_SECONDS:
            if has_timer:
                least = {"Min-SE": str(_LEAST_INTERVAL_SECONDS)}
                raise SipError(422, "Session-Expires is too short", least)
            return 0, ""
        if has_timer and (parameters(text).get("refresher") or "").lower() != "uas":
            return seconds, "uac"
        return (seconds, "uas") if self._allows_update else (0, "")

    def accept(self, request: SipRequest, sdp: bytes, now: float) -> bytes:
        """The 200 for an INVITE or UPDATE."""
        seconds, refresher = self.timer_for(request)
        self._start_timer(seconds, refresher == "uas", now)
        self._target = uri_of(header(request, "Contact")) or self._target
        headers = {"Contact": self._contact(), "Allow": ALLOW, "Supported": "timer"}
        if seconds:
            headers["Session-Expires"] = f"{seconds};refresher={refresher}"
            if "timer" in tokens(request, "Supported") | tokens(request, "Require"):
                headers["Require"] = "timer"
        if sdp:
            headers["Content-Type"] = SDP_TYPE
        response = response_to(request, 200, headers, self.own_tag)
        response.body = sdp
        data = bytes(response)
        if request.method == "INVITE":
            self._ok = _sent(data, f"{self._sequence} ACK", now, TRANSACTION_SECONDS)
        return data

    def take_ack(self, ack: SipRequest) -> bool:
        """False for a repeat, or one for another INVITE."""
        sequence = int(header(ack, "CSeq").split()[0])
        if not self._ok or self._ok.cseq != f"{sequence} ACK":
            return False
        self._ok, self.is_confirmed = None, True
        return True

    def take_response(self, response: SipResponse, now: float) -> None:
        cseq, status = " ".join(header(response, "CSeq").split()), response.status_code
        if not self._request or cseq != self._request.cseq or status < 200:
            return
        self._request, self._asked_at = None, now
        if status in (408, 481):
            self.hang_up("the sender has forgotten the session", now)
        elif cseq.endswith("UPDATE"):
            granted = _seconds(header(response, "Session-Expires") or header(response, "Min-SE"))
            self._interval_seconds = max(granted or self._interval_seconds, _LEAST_INTERVAL_SECONDS)
            if status < 300:
                self._start_timer(self._interval_seconds, True, now)
            else:
                self._refresh_at = now + _RETRY_SECONDS

    def end(self, cause: str = "") -> None:
        self._ok = self._request = None
        if not self.has_ended:
            self.has_ended = True
            self._on_end(cause)
            # The cycle would keep the session's keys and numbers until the next full collection.
            del self._on_end

    def hang_up(self, cause: str, now: float) -> None:
        if not self.has_ended:
            self.end(cause)
            self._send("BYE", now)

    def tick(self, now: float, media_at: float, is_on_hold: bool) -> None:
        """`media_at` is when RTP or RTCP last came."""
        for unanswered in (self._ok, self._request):
            if unanswered:
                unanswered.repeat(self._peer, now)
        heard_at = max(self._heard_at, media_at)
        if self._request and now >= self._request.give_up_at:
            self._request = None
            if now - heard_at >= self._quiet_seconds:
                self.hang_up("the sender stopped answering", now)
        if self.has_ended:
            return
        if self._ok and now >= self._ok.give_up_at:
            self.hang_up("no ACK came", now)
        elif now >= self._expires_at:
            self.hang_up("the session was not refreshed", now)
        elif now - heard_at >= _MOST_QUIET_SPELLS * self._quiet_seconds:
            self.hang_up("no media has come for too long", now)
        elif not self._request and self.is_confirmed:
            is_quiet = now - max(heard_at, self._asked_at) >= self._quiet_seconds
            if now >= self._refresh_at:
                timer = f"{self._interval_seconds};refresher=uac"
                self._send("UPDATE", now, {"Session-Expires": timer, "Supported": "timer"})
            # A sender may close its connection between requests. On hold, that shows nothing.
            elif is_quiet and (self._peer.is_open or not is_on_hold):
                self._send("OPTIONS", now)

    def _start_timer(self, seconds: int, is_ours: bool, now: float) -> None:
        self._interval_seconds, self._refresh_at, self._expires_at = seconds, math.inf, math.inf
        if seconds and is_ours:
            self._refresh_at, self._expires_at = now + seconds / 2, now + seconds
        elif seconds:
            self._expires_at = now + seconds - min(TRANSACTION_SECONDS, seconds / 3)

    def _own_address(self) -> Address:
        return self._peer.own_address._replace(host=self._own_host)

    def _contact(self) -> str:
        protocol = self._peer.protocol.lower()
        uri = f"langid@{self._own_address()}"
        if protocol == "tls" and self._target.lower().startswith("sips:"):
            return f"<sips:{uri}>;+sip.srs"
        return f"<sip:{uri};transport={protocol}>;+sip.srs"

    def _send(self, method: str, now: float, more: dict[str, str] | None = None) -> None:
        self._own_sequence += 1
        cseq, peer = f"{self._own_sequence} {method}", self._peer
        via = f"SIP/2.0/{peer.protocol} {self._own_address()};branch={generate_branch()};rport"
        headers = {"Via": via, "Max-Forwards": "70", **self._headers, "CSeq": cseq, **(more or {})}
        if method == "UPDATE":
            headers["Contact"] = self._contact()
        request = SipRequest(method=method, uri=self._target)
        for name, value in [*headers.items(), *(("Route", route) for route in self._routes)]:
            request.add_header(name, value)
        peer.send(data := bytes(request))
        self._request = _sent(data, cseq, now, min(TRANSACTION_SECONDS, self._quiet_seconds))
        if peer.protocol != "UDP":
            self._request.send_at = math.inf


def _seconds(text: str) -> int:
    found = re.match(r"([0-9]{1,10})\s*(;|$)", text)
    return int(found[1]) if found else 0


def _sent(data: bytes, cseq: str, now: float, patience_seconds: float) -> _Unanswered:
    send_at = now + _FIRST_WAIT_SECONDS
    return _Unanswered(data, cseq, now + patience_seconds, send_at, 2 * _FIRST_WAIT_SECONDS)
