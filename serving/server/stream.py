"""Drives one call from a gRPC stream."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from langid.audio.stream import StreamDecoder
from langid.decision.call import Call
from langid.decision.packets import PacketFeeder
from langid.decision.result import EndReason, Result
from langid.errors import InputError
from langid.v1 import langid_pb2 as pb
from serving.server.admission import Ticket
from serving.server.workers import Urgency, Workers

Read = Callable[[], Awaitable[object]]
Send = Callable[[Result, float | None], Awaitable[None]]
"""Takes a result and, if it follows a vote, the time when the snippet's last audio came."""

_LAST_VOTE_SECONDS = 1


class Stream:
    def __init__(
        self, call: Call, decoder: StreamDecoder, ticket: Ticket, workers: Workers, send: Send
    ) -> None:
        self._call = call
        self._feeder = PacketFeeder(call, decoder)
        self._ticket = ticket
        self._workers = workers
        self._send = send
        self._is_named = False
        self._is_stopping = False

    async def listen(self, read: Read, max_audio_seconds: float) -> None:
        call = self._call
        while isinstance(request := await read(), pb.StreamIdentifyRequest):
            self._ticket.active_at = time.monotonic()
            audio = request.audio
            if not audio and request.HasField("config"):
                raise InputError("a second config; send it once, first")
            del request  # It holds a copy of the audio.
            for _ in self._feeder.feed_packet(audio):
                await self._answer()
                if call.heard_seconds >= max_audio_seconds and not call.is_over:
                    message = f"stopped after {max_audio_seconds:g} s of audio"
                    await self._hang_up("stream_limit", message)
                # A large packet must not block the other calls.
                await asyncio.sleep(0)
                self._ticket.active_at = time.monotonic()
            if call.is_over:
                return
        await self._hang_up()

    async def finish_early(self, reason: EndReason, message: str) -> None:
        """The best result so far: with the speech not yet voted on, if a worker is free soon."""
        self._is_stopping = reason == "stopping"
        try:
            async with asyncio.timeout(_LAST_VOTE_SECONDS):
                await self._hang_up(reason, message)
        except TimeoutError:
            await self._send(self._call.cut_short(reason, message), None)

    async def _hang_up(self, reason: EndReason = "hung_up", message: str = "") -> None:
        self._feeder.hang_up(reason, message)
        await self._answer()

    async def _answer(self) -> None:
        call, ticket = self._call, self._ticket
        came_at, votes = ticket.active_at, call.votes
        for event in call.events():
            if isinstance(event, Result):
                if event.is_final and self._is_stopping:
                    # Even a decision may rest on a turn that was cut in two.
                    event = replace(event, end_reason="stopping")
                await self._send(event, came_at if event.votes > votes else None)
                came_at, votes, self._is_named = ticket.active_at, event.votes, bool(event.language)
            else:
                later = Urgency.NAMED if self._is_named else Urgency.UNNAMED
                with ticket.waiting_on_us():
                    vote = await self._workers.vote(
                        event, later if call.votes else Urgency.FIRST_VOTE
                    )
                call.receive_vote(vote)
