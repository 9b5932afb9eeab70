"""Answers each SIP request, and keeps the sessions."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from aiosipua import SipRequest, SipResponse
from cachetools import TTLCache

from serving.bridge.connection import ConnectionManager
from serving.bridge.events import usable_call_id
from serving.bridge.siprec.dialog import ALLOW, TRANSACTION_SECONDS
from serving.bridge.siprec.faults import count_fault
from serving.bridge.siprec.messages import (
    BODY_TYPES,
    Body,
    SipError,
    call_id_of,
    check_request,
    header,
    parameters,
    response_to,
    tag,
    tokens,
)
from serving.bridge.siprec.ports import Ports
from serving.bridge.siprec.session import Session
from serving.bridge.siprec.settings import SiprecSettings
from serving.bridge.siprec.transport import Peer

# We send no provisional responses, so 100rel asks nothing of us.
_EXTENSIONS = ("siprec", "timer", "100rel")
_SENDER_FLAGS = {"+sip.src", "+sip-src", "src"}
_CAPABILITIES = {
    "Allow": ALLOW,
    "Accept": ", ".join(BODY_TYPES),
    "Supported": ", ".join(_EXTENSIONS),
}
_KEPT_RESPONSE_BYTES = 2**22
_TICK_SECONDS = 0.1


class Recorder:
    def __init__(self, settings: SiprecSettings, manager: ConnectionManager) -> None:
        self._settings, self._manager = settings, manager
        self._ports = Ports(settings.rtp_ports)
        self._sessions: dict[tuple[str, str], Session] = {}
        # A request that comes again gets the same response, and has no second effect.
        self._responses = TTLCache[int, bytes](
            _KEPT_RESPONSE_BYTES, TRANSACTION_SECONDS, getsizeof=len
        )
        self.is_draining = False

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self.tick(time.monotonic())

    def tick(self, now: float) -> None:
        self._responses.expire()
        for key, session in list(self._sessions.items()):
            session.tick(now)
            if session.dialog.is_over:
                del self._sessions[key]

    def take(self, message: SipRequest | SipResponse, data: bytes, peer: Peer) -> None:
        if isinstance(message, SipResponse):
            if session := self._session_of(message, "To", "From"):
                session.dialog.take_response(message, time.monotonic())
            return
        key = _transaction_of(message, message.method)
        if not (response := self._responses.get(key)):
            response = _guarded(partial(self._answer, message, data, peer), message, peer)
            if message.method == "ACK":
                return
            # A sender's pings have no effect to repeat, and would push out what has.
            if message.method != "OPTIONS" or tag(message, "To"):
                self._responses[key] = response
        peer.send(response)

    def _answer(self, request: SipRequest, data: bytes, peer: Peer) -> bytes:
        check_request(request, data)
        session, now = self._session_of(request, "From", "To"), time.monotonic()
        if request.method == "ACK":
            if session:
                session.take_ack(request)
            return b""
        if request.method not in ALLOW.split(", "):
            raise SipError(405, "a recorder has no use for this method", {"Allow": ALLOW})
        if request.method == "CANCEL":
            return self._cancel(request)
        if unknown := sorted(tokens(request, "Require").difference(_EXTENSIONS)):
            raise SipError(420, "Require is not met", {"Unsupported": ", ".join(unknown)})
        if not tag(request, "To") and request.method in ("INVITE", "OPTIONS"):
            if self.is_draining:
                raise SipError(503, "the bridge is stopping")
            if request.method == "INVITE":
                return self._begin(request, peer, now)
            return bytes(response_to(request, 200, _CAPABILITIES))
        if not session or (session.dialog.has_ended and request.method != "BYE"):
            raise SipError(481, "there is no such session")
        session.dialog.take_request(request, peer, now)
        if request.method in ("INVITE", "UPDATE"):
            return session.change(request, Body.of(request), now)
        if request.method == "BYE":
            session.dialog.end()
        return bytes(response_to(request, 200, _CAPABILITIES))

    def _cancel(self, request: SipRequest) -> bytes:
        """Every INVITE is answered at once, so a CANCEL is too late, and a BYE follows it."""
        if _transaction_of(request, "INVITE") not in self._responses:
            raise SipError(481, "there is no such INVITE")
        session = self._sessions.get(_key_of(request, "From"))
        return bytes(response_to(request, 200, own_tag=session.dialog.own_tag if session else ""))

    def _begin(self, invite: SipRequest, peer: Peer, now: float) -> bytes:
        body, key = Body.of(invite), _key_of(invite, "From")
        flags = _SENDER_FLAGS.intersection(parameters(header(invite, "Contact")))
        # To answer a real call that was sent here by mistake would be to swallow it.
        if not ("siprec" in tokens(invite, "Require") or flags or body.metadata):
            raise SipError(421, "this is a recorder, and takes no calls", {"Require": "siprec"})
        if (earlier := self._sessions.get(key)) and not earlier.dialog.has_ended:
            raise SipError(482, "the session has begun already")
        if body.sdp is None:
            raise SipError(488, "the INVITE has no SDP offer")
        if self._manager.is_full:
            raise SipError(503, f"{self._manager.max_connections} connections are open")
        session = Session(invite, peer, self._settings, self._ports)
        session.dialog.take_request(invite, peer, now)
        response = session.change(invite, body, now)
        self._sessions[key] = session
        session.start(self._manager)
        return response

    def _session_of(
        self, message: SipRequest | SipResponse, theirs: str, ours: str
    ) -> Session | None:
        session = self._sessions.get(_key_of(message, theirs))
        return session if session and session.dialog.own_tag == tag(message, ours) else None


def _guarded(answer: Callable[[], bytes], request: SipRequest, peer: Peer) -> bytes:
    try:
        return answer()
    except SipError as error:
        refusal = error
    except Exception as error:
        # Its text could quote the message.
        logging.getLogger(__name__).error("a request failed with %s", type(error).__name__)
        refusal = SipError(500, "the bridge failed")
    # A 422 is a step in agreeing on a timer, and a ping is refused throughout a drain.
    if refusal.status != 422 and (refusal.status, request.method) != (503, "OPTIONS"):
        reason = "full" if refusal.status == 503 else "malformed"
        call_id = (given := call_id_of(request)) and usable_call_id(given)
        count_fault(reason, peer.address.host, f"{refusal.status}: {refusal}", call_id)
    return bytes(response_to(request, refusal.status, refusal.headers))


def _key_of(message: SipRequest | SipResponse, theirs: str) -> tuple[str, str]:
    return header(message, "Call-ID"), tag(message, theirs)


def _transaction_of(request: SipRequest, method: str) -> int:
    """A hash, since a sender chooses the length of each part."""
    sequence = tuple(header(request, "CSeq").split()[:1])
    return hash((*_key_of(request, "From"), sequence, request.via[0].branch, method))
