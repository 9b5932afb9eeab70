"""Who is let in, and for how long. We count for ourselves: gRPC's own count drifts."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

from grpc import StatusCode

from langid.decision.result import EndReason
from serving.server.limits import Limits, StatusError
from serving.server.metrics import Metrics
from serving.server.workers import Workers


class InterruptionError(StatusError):
    """Ends an admitted RPC early. A stream with a config gets a final result, not the status."""

    def __init__(self, end_reason: EndReason, code: StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.end_reason = end_reason


@dataclass(eq=False)
class Ticket:
    """One admitted stream or upload."""

    opened_at: float = field(default_factory=time.monotonic)
    active_at: float = field(default_factory=time.monotonic)
    _timeout: asyncio.Timeout | None = None
    _interruption: InterruptionError | None = None

    @asynccontextmanager
    async def allow_interruption(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self._timeout:
                yield
        except TimeoutError as error:
            raise self._interruption or error from None

    def interrupt(self, end_reason: EndReason, code: StatusCode, message: str) -> None:
        if self._timeout and not self._interruption:
            self._interruption = InterruptionError(end_reason, code, message)
            self._timeout.reschedule(0)

    @contextmanager
    def waiting_on_us(self) -> Iterator[None]:
        """The client is not idle while it is the server that keeps it waiting."""
        self.active_at = math.inf
        try:
            yield
        finally:
            self.active_at = time.monotonic()


class Admission:
    """Streams and uploads have places of their own, so neither can keep the other out."""

    def __init__(self, limits: Limits, workers: Workers, metrics: Metrics) -> None:
        self._limits, self._workers, self._metrics = limits, workers, metrics
        self._streams: set[Ticket] = set()
        self._uploads: set[Ticket] = set()
        metrics.max_calls.set(limits.max_calls)
        metrics.active_calls.set_function(lambda: len(self._streams) + len(self._uploads))

    @property
    def tickets(self) -> set[Ticket]:
        return self._streams | self._uploads

    @contextmanager
    def ticket(self, is_upload: bool = False) -> Iterator[Ticket]:
        tickets, limits = self._uploads if is_upload else self._streams, self._limits
        if self._workers.is_stuck:
            raise StatusError(StatusCode.UNAVAILABLE, "the server's workers are hung")
        if len(tickets) >= limits.max_calls:
            reason = "uploads" if is_upload else "calls"
            raise self._reject_call(reason, f"{limits.max_calls} {reason}")
        if not is_upload and self._workers.backlog_seconds() > limits.backlog_seconds:
            raise self._reject_call(
                "speaking", f"over {limits.backlog_seconds:g} s of votes are queued"
            )
        tickets.add(ticket := Ticket())
        try:
            yield ticket
        finally:
            tickets.remove(ticket)

    def _reject_call(self, reason: str, message: str) -> StatusError:
        self._metrics.refusals.labels(reason).inc()
        return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"the server is full: {message}")

    def interrupt_overdue(self) -> None:
        """One sweep over all calls costs far less than a timer for each packet."""
        now, limits, code = time.monotonic(), self._limits, StatusCode.DEADLINE_EXCEEDED
        for ticket in self.tickets:
            if now - ticket.active_at > limits.idle_seconds:
                message = f"the client was idle for {limits.idle_seconds:g} s"
                ticket.interrupt("idle", code, message)
            elif now - ticket.opened_at > limits.stream_seconds:
                message = f"the call reached the limit of {limits.stream_seconds:g} s"
                ticket.interrupt("stream_limit", code, message)

    def interrupt_all(self) -> None:
        for ticket in self.tickets:
            ticket.interrupt("stopping", StatusCode.UNAVAILABLE, "the server is stopping")
