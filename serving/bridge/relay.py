"""Sees one call through to its final result, on whichever replica will take it."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import replace

import grpc
from grpc import StatusCode

from langid.audio.line import LINE_RATE_HZ, to_samples
from langid.decision.result import EndReason
from langid.errors import LangidError
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import ServedResult
from serving.bridge.attempt import CONNECT_SECONDS, Attempt
from serving.bridge.feed import Feed
from serving.bridge.metrics import REPLAYS
from serving.bridge.notifier import Notifier
from serving.bridge.replicas import Replica, Replicas

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2
# After a hang-up: how long to try for a server that is down, and for one that is only busy.
_DOWN_SECONDS, _BUSY_SECONDS = 10, 120


class _FailedError(Exception):
    def __init__(self, problem: str, code: StatusCode = StatusCode.UNAVAILABLE) -> None:
        super().__init__(problem)
        self.code = code


class Relay:
    def __init__(self, config: pb.CallConfig, replicas: Replicas, notifier: Notifier) -> None:
        self._config, self._replicas, self._notifier = config, replicas, notifier
        self.feed = Feed(config.channel_count)
        self._running: Attempt | None = None
        self._best, self._heard_seconds = ServedResult("undecided"), 0.0
        self._from_bytes = 0
        self._timeout_seconds = replicas.answer_timeout_seconds
        self._end_reason: EndReason = "hung_up"
        self.message = ""
        """For the final result: why the bridge stopped taking the call's audio."""
        self._deadline: asyncio.Timeout | None = None
        self._give_up_at: float | None = None
        # Since the call was last being served.
        self._failed = Counter[Replica]()
        self._failing_since = self._down_since = 0.0
        self._problem = "no answer in time"

    def name_caller(self, channel: int) -> None:
        """What has been judged may have been the wrong side, so the call is heard again."""
        if channel != self._config.caller_channel:
            self._config.caller_channel = channel
            self._best, self._heard_seconds = ServedResult("undecided"), 0.0
            if self._running:
                self._running.abandon()

    def hang_up(self, reason: EndReason = "hung_up", seconds: float = _BUSY_SECONDS) -> None:
        """The call's final result is due within this long."""
        if not self.feed.has_hung_up:
            self._end_reason, self._down_since = reason, time.monotonic()
        due_at = asyncio.get_running_loop().time() + seconds
        self._give_up_at = min(due_at, self._give_up_at or due_at)
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(self._give_up_at)
        self.feed.hang_up()

    async def run(self) -> ServedResult:
        """The final result. Raises LangidError if the call ends before any server has judged it."""
        try:
            async with asyncio.timeout_at(self._give_up_at) as self._deadline:
                final = await self._until_final()
        except TimeoutError:
            if not self._best.votes:
                raise LangidError(self.message or f"no server answered: {self._problem}") from None
            message = f"no server heard the end of the call: {self._problem}"
            final = replace(self._best, is_final=True, end_reason="hung_up", message=message)
        finally:
            self._deadline = None
            self.feed.close()
        if final.end_reason == "hung_up":
            message = final.with_message(self.message).message
            return replace(final, end_reason=self._end_reason, message=message)
        return final

    async def _until_final(self) -> ServedResult:
        second_bytes = self.feed.buffer.second_bytes
        while True:
            replica, began_at = self._replicas.pick(self._failed), time.monotonic()
            try:
                final = await self._attempt(replica)
            except _FailedError as failure:
                # It outlasted any refusal or failure to connect, so this is a new fault.
                if time.monotonic() - began_at > 2 * CONNECT_SECONDS:
                    self._failed.clear()
                await self._back_off(replica, failure)
            else:
                if final is None:
                    continue
                self._failed.clear()
                if not final.votes and self._best.votes:
                    # The speech was in an earlier stream.
                    reason, seconds = final.end_reason, final.audio_seconds
                    final = replace(
                        self._best, is_final=True, end_reason=reason, audio_seconds=seconds
                    )
                if final.end_reason not in ("idle", "stream_limit"):
                    return final
                self._report(replace(final, is_final=False, end_reason=None, message=""))
                if final.end_reason == "stream_limit":
                    sample_bytes = second_bytes // LINE_RATE_HZ
                    self._from_bytes = sample_bytes * to_samples(final.audio_seconds)
                # A call on hold takes no place on a server until its audio comes back.
                await self.feed.more_than(round((final.audio_seconds + 0.1) * second_bytes))
            REPLAYS.inc()

    async def _attempt(self, replica: Replica) -> ServedResult | None:
        """None if it was abandoned."""
        attempt = self._running = Attempt(self.feed, self._from_bytes, self._timeout_seconds)
        try:
            final = await attempt.run(replica.stub(), self._config, self._report)
        except TimeoutError as error:
            if attempt.is_abandoned:
                return None
            if attempt.has_connected:
                # If it was only slow, each replay would make it slower.
                self._timeout_seconds *= 2
                buffer = self.feed.buffer
                unheard_seconds = buffer.end_bytes / buffer.second_bytes - self._heard_seconds
                if unheard_seconds > self._replicas.answer_timeout_seconds / 2:
                    self._notifier.waiting(self._best, "no answer in time")
            raise _FailedError("no answer in time") from error
        except grpc.aio.AioRpcError as error:
            is_invalid = error.code() == StatusCode.INVALID_ARGUMENT
            problem = error.details() if is_invalid else None
            raise _FailedError(problem or error.code().name, error.code()) from error
        finally:
            self._running = None
        if attempt.is_abandoned:
            return None
        if final is None or final.end_reason == "stopping":
            raise _FailedError("the server stopped")
        return final

    async def _back_off(self, replica: Replica, failure: _FailedError) -> None:
        """Raises TimeoutError once the caller has gone and no server is coming back."""
        now, self._problem = time.monotonic(), str(failure)
        if not self._failed:
            self._failing_since = self._down_since = now
        # grpc.aio says INTERNAL if a refusal crosses one of our writes.
        if failure.code in (StatusCode.RESOURCE_EXHAUSTED, StatusCode.INTERNAL):
            self._down_since = now
        self._failed[replica] += 1
        rounds = self._failed.total() // len(self._replicas.all)
        if failure.code == StatusCode.INVALID_ARGUMENT and rounds:
            raise LangidError(f"the server refused: {failure}")
        is_down = not any(own.is_healthy for own in self._replicas.all)
        if is_down and self.feed.has_hung_up and now - self._down_since > _DOWN_SECONDS:
            raise TimeoutError
        if now - self._failing_since >= CONNECT_SECONDS:
            self._notifier.waiting(self._best, self._problem)
        if rounds and self._failed.total() > 1:
            seconds = min(_FIRST_PAUSE_SECONDS * 2 ** min(rounds - 1, 9), _LONGEST_PAUSE_SECONDS)
            # With jitter, so that the calls of one burst do not all come back together.
            await asyncio.sleep(random.uniform(seconds / 2, seconds))

    def _report(self, result: ServedResult) -> None:
        # A replay repeats the results that have already come.
        if result.audio_seconds > self._heard_seconds:
            self._heard_seconds = result.audio_seconds
            self._failed.clear()
            if result.votes or not self._best.votes:
                self._best = result
                self._notifier.consider(result)
