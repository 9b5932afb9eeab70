"""One try at a call on one replica: the kept audio at once, and then the live audio."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import grpc

from langid.v1 import langid_pb2 as pb
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from langid.v1.messages import ServedResult
from serving.bridge.feed import Feed

CONNECT_SECONDS = 2
# Much of a packet's cost is the same whatever its size, and a named call is in no hurry.
_NAMED_PACKET_SECONDS = 0.1
# Time for a refusal to come, since a write that crosses it hides its status.
_REFUSAL_SECONDS = 0.05

_Stream = grpc.aio.StreamStreamCall[pb.StreamIdentifyRequest, object]


class Attempt:
    def __init__(self, feed: Feed, from_bytes: int, patience_seconds: float) -> None:
        """Keepalive finds a frozen server, but not one behind a proxy, so patience is limited."""
        self._feed, self._patience_seconds, self._sent_to_bytes = feed, patience_seconds, from_bytes
        # From each position in the stream on, how far it is behind the call: the buffer has gaps.
        self._shifts_bytes = [(0, from_bytes)]
        self._deadline = asyncio.timeout(CONNECT_SECONDS)
        self.has_connected = self.is_abandoned = self._is_named = False

    async def run(
        self,
        stub: LanguageIdentifierStub,
        config: pb.CallConfig,
        report: Callable[[ServedResult], None],
    ) -> ServedResult | None:
        """Reports the results before the final one, and returns that. May raise TimeoutError."""
        stream = stub.StreamIdentify()
        async with self._deadline:
            sender = asyncio.create_task(self._send(stream, config))
            try:
                async for response in stream:
                    result = self._in_call_time(ServedResult.of(response.result))
                    if result.is_final or self.is_abandoned:
                        return result
                    self._is_named = bool(result.language)
                    self._renew_patience()
                    report(result)
            finally:
                sender.cancel()
                stream.cancel()
        return None

    def abandon(self) -> None:
        """Makes `run` raise TimeoutError now."""
        if not self._deadline.expired():
            self._deadline.reschedule(0)
        self.is_abandoned = True

    async def _send(self, stream: _Stream, config: pb.CallConfig) -> None:
        feed, sent_bytes = self._feed, 0
        # A write fails once the server has ended the call. The reader has the reason.
        with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
            await stream.write(pb.StreamIdentifyRequest(config=config))
            self.has_connected = True
            self._renew_patience()
            await asyncio.sleep(_REFUSAL_SECONDS)
            while True:
                start_bytes, packet = feed.buffer.read(self._sent_to_bytes)
                if packet:
                    if start_bytes > self._sent_to_bytes:
                        self._shifts_bytes.append((sent_bytes, start_bytes - sent_bytes))
                    self._sent_to_bytes = start_bytes + len(packet)
                    sent_bytes += len(packet)
                    await stream.write(pb.StreamIdentifyRequest(audio=packet))
                elif feed.has_hung_up:
                    return await stream.done_writing()
                else:
                    await feed.more_than(self._sent_to_bytes)
                    if self._is_named:
                        await asyncio.sleep(_NAMED_PACKET_SECONDS)

    def _renew_patience(self) -> None:
        if not (self._deadline.expired() or self.is_abandoned):
            self._deadline.reschedule(asyncio.get_running_loop().time() + self._patience_seconds)

    def _in_call_time(self, result: ServedResult) -> ServedResult:
        second_bytes = self._feed.buffer.second_bytes
        stream_bytes = result.audio_seconds * second_bytes
        index = bisect_left(self._shifts_bytes, stream_bytes, key=lambda shift: shift[0])
        shift_seconds = self._shifts_bytes[max(index - 1, 0)][1] / second_bytes
        return replace(result, audio_seconds=result.audio_seconds + shift_seconds)
