"""One recording session: its dialog and its media, as a call for the bridge."""

import asyncio
import time

from aiosipua import SipRequest

from langid.audio.line import LINE_RATE_HZ, to_linear16
from langid.errors import InputError
from serving.bridge.connection import Connection, ConnectionManager
from serving.bridge.events import Audio, CallerNamed, Started, usable_call_id
from serving.bridge.siprec.caller import caller_labels
from serving.bridge.siprec.dialog import Dialog
from serving.bridge.siprec.faults import count_fault
from serving.bridge.siprec.media import Media
from serving.bridge.siprec.messages import Body, call_id_of, header, parameters, tokens
from serving.bridge.siprec.metadata import Metadata
from serving.bridge.siprec.playout import CHANNEL_COUNT, TICK_SECONDS
from serving.bridge.siprec.ports import Ports
from serving.bridge.siprec.sdp import read_offers
from serving.bridge.siprec.settings import SiprecSettings
from serving.bridge.siprec.transport import Peer
from serving.logs import log


class Session:
    def __init__(
        self, invite: SipRequest, peer: Peer, settings: SiprecSettings, ports: Ports
    ) -> None:
        self._call_id, self._sender_host = usable_call_id(call_id_of(invite)), peer.address.host
        own_host = peer.own_host()
        public_host = settings.public_host or own_host
        self.dialog = Dialog(invite, peer, public_host, settings.quiet_seconds, self._end)
        self._media, self._metadata = Media(ports, own_host, public_host), Metadata()
        self._is_call_back = "psap-callback" in tokens(invite, "Priority")
        # SipRecClient, an i3 sender, is known by its spelling of +sip.src.
        self._has_odd_remote = "+sip-src" in parameters(header(invite, "Contact"))
        self._awaits_answer, self._end_cause = False, ""
        self._usual_caller_stream = 0 if self._is_call_back else settings.caller_stream

    def start(self, manager: ConnectionManager) -> None:
        # Eager, so that it has its place before the next INVITE asks for one.
        loop = asyncio.get_running_loop()
        self._task = asyncio.Task(self._run(manager), loop=loop, eager_start=True)

    def change(self, request: SipRequest, body: Body, now: float) -> bytes:
        """Follows an INVITE or UPDATE, and returns its 200. On SipError, nothing has changed."""
        self.dialog.timer_for(request)
        self._follow(body)
        if request.method == "INVITE":
            # With no offer in it, ours goes in the 200, and the answer comes in the ACK.
            self._awaits_answer = body.sdp is None
        has_sdp = request.method == "INVITE" or body.sdp is not None
        sdp = self._media.sdp(is_offer=body.sdp is None) if has_sdp else b""
        return self.dialog.accept(request, sdp, now)

    def take_ack(self, ack: SipRequest) -> None:
        if self.dialog.take_ack(ack) and self._awaits_answer:
            self._follow(Body.of(ack))

    def tick(self, now: float) -> None:
        streams = self._media.streams.values()
        media_at = max((stream.heard_at for stream in streams), default=0)
        self.dialog.tick(now, media_at, self._media.is_on_hold)
        if self.dialog.is_confirmed and not self.dialog.has_ended:
            for stream in streams:
                stream.report(now)

    def _follow(self, body: Body) -> None:
        offers = None if body.sdp is None else read_offers(body.sdp)
        metadata = self._metadata
        for xml in body.metadata:
            try:
                metadata = metadata.updated(xml)
            except InputError as error:
                # It only says who is who, and the call can be judged without that.
                count_fault("malformed", self._sender_host, error, self._call_id)
        channels = self._media.channels
        offered = (offer.label for offer in offers or () if offer.is_audio)
        labels = list(channels.labels.values() if offers is None else offered)
        callers = caller_labels(metadata, labels, self._is_call_back, self._has_odd_remote)
        if callers:
            # The sender's word stands, though on hold it may stop giving it.
            self._usual_caller_stream = 0
        elif callers is None and self._usual_caller_stream and len(labels) == CHANNEL_COUNT:
            callers = {labels[self._usual_caller_stream - 1]}
        if offers is None:
            channels.follow(channels.labels, callers)
        else:
            self._media.follow(offers, self._sender_host, callers)
        self._metadata = metadata

    def _end(self, cause: str) -> None:
        if self.dialog.is_confirmed:
            for stream in self._media.streams.values():
                stream.report(time.monotonic(), is_last=True)
        self._media.close()
        self._end_cause = cause

    async def _run(self, manager: ConnectionManager) -> None:
        async with manager.connection("siprec") as connection:
            connection.take([Started(self._call_id, CHANNEL_COUNT)])
            try:
                await self._play(connection)
            finally:
                self.dialog.hang_up("", time.monotonic())
                if message := "; ".join(filter(None, [self._end_cause, self._media.problems()])):
                    log("siprec_trouble", call_id=self._call_id, error=message)
                    connection.explain(message)

    async def _play(self, connection: Connection) -> None:
        named, channels = None, self._media.channels
        while True:
            if named != channels.caller_channel and not connection.is_judged:
                connection.take([CallerNamed(named := channels.caller_channel)])
                number = None if channels.caller_place is None else channels.caller_place + 1
                log("siprec_caller", call_id=self._call_id, stream=number)
            samples = self._media.playout.take(time.monotonic(), self.dialog.has_ended)
            if connection.is_judged:
                # The session stays, since a sender may take our BYE for a failure.
                for stream in self._media.streams.values():
                    stream.is_wanted = False
            elif len(samples):
                connection.take([Audio("linear16", LINE_RATE_HZ, to_linear16(samples))])
            if self.dialog.has_ended:
                return
            await asyncio.sleep(TICK_SECONDS)
