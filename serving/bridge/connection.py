"""What happens on a connection once its frames are parsed, whatever the protocol."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any

from langid.errors import InputError, LangidError
from serving.bridge.call_config import config_for
from serving.bridge.events import Audio, CallerNamed, Event, Started
from serving.bridge.metrics import CALLS, CONNECTIONS, FAILURES
from serving.bridge.notifier import Echo, Notifier
from serving.bridge.relay import Relay
from serving.bridge.replicas import Replicas
from serving.bridge.short_list import ShortList
from serving.bridge.webhook import Webhook
from serving.logs import log

START_SECONDS = 10
_Begun = tuple[Relay, asyncio.Task[None]] | tuple[None, None]


def count_failure(reason: str, protocol: str, error: object, call_id: str = "") -> None:
    FAILURES.labels(reason).inc()
    log(reason, protocol=protocol, call_id=call_id, error=str(error))


class ConnectionManager:
    """All of the bridge's connections, and where their calls and results go."""

    def __init__(
        self,
        replicas: Replicas,
        settings: Mapping[str, Any],
        webhook: Webhook,
        short_lists: Webhook | None,
        max_connections: int,
    ) -> None:
        self._replicas, self._settings = replicas, settings
        self._webhook, self._short_lists = webhook, short_lists
        self.max_connections = max_connections
        self.connections: set[Connection] = set()
        CONNECTIONS.set_function(lambda: len(self.connections))

    @property
    def is_full(self) -> bool:
        return len(self.connections) >= self.max_connections

    def admits(self, protocol: str) -> bool:
        if self.is_full:
            count_failure("full", protocol, f"{self.max_connections} connections are open")
        return not self.is_full

    @asynccontextmanager
    async def connection(
        self, protocol: str, echo: Echo | None = None
    ) -> AsyncIterator[Connection]:
        """However the connection ends, the audio that came is still heard."""

        def begin(started: Started) -> _Begun:
            CALLS.labels(protocol).inc()
            call_id = started.call_id
            notifier = Notifier(call_id, self._webhook, echo, ShortList(call_id, self._short_lists))
            try:
                relay = Relay(config_for(started, self._settings), self._replicas, notifier)
            except InputError as error:
                # To go on without it could misroute: two channels would be heard as one.
                count_failure("malformed", protocol, error, call_id)
                notifier.failed(str(error))
                return None, None
            return relay, asyncio.create_task(_follow(relay, notifier, protocol, call_id))

        connection = Connection(begin)
        self.connections.add(connection)
        try:
            async with connection.deadline(START_SECONDS):
                yield connection
        except InputError as error:
            count_failure("malformed", protocol, error, connection.call_id)
            connection.explain(str(error))
        except OSError:
            if not connection.call_id:
                count_failure("malformed", protocol, f"no call began within {START_SECONDS} s")
        finally:
            try:
                await connection.finish()
            finally:
                self.connections.remove(connection)


async def _follow(relay: Relay, notifier: Notifier, protocol: str, call_id: str) -> None:
    try:
        notifier.consider(final := await relay.run())
        log("call", protocol=protocol, call_id=call_id, **final.as_json(top=3))
    except LangidError as error:
        count_failure("no_server", protocol, error, call_id)
        notifier.failed(str(error))


class Connection:
    def __init__(self, begin: Callable[[Started], _Begun]) -> None:
        self._begin = begin
        self._relay: Relay | None = None
        self._following: asyncio.Task[None] | None = None
        self._deadline: asyncio.Timeout | None = None
        self.call_id = ""

    @property
    def is_judged(self) -> bool:
        return bool(self._following and self._following.done())

    def deadline(self, seconds: float) -> asyncio.Timeout:
        """For the call to begin. After that it lasts until the hang-up, or `interrupt`."""
        self._deadline = asyncio.timeout(seconds)
        return self._deadline

    def take(self, events: Iterable[Event]) -> bool:
        """False once the caller has hung up, or if the call was refused."""
        for event in events:
            if isinstance(event, Started):
                if self._deadline:
                    self._deadline.reschedule(None)
                self.call_id = event.call_id
                self._relay, self._following = self._begin(event)
            elif isinstance(event, CallerNamed) and self._relay:
                self._relay.name_caller(event.channel)
            elif isinstance(event, Audio) and self._relay:
                self._relay.feed.hear(event)
            else:
                return False
        return True

    def explain(self, message: str) -> None:
        if self._relay:
            self._relay.message = message

    def interrupt(self, seconds: float) -> None:
        """Ends the call, whose last post then comes within this long."""
        if self._relay:
            self._relay.hang_up("stopping", seconds)
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)
        self._deadline = None

    async def finish(self) -> None:
        self._deadline = None
        if self._relay and self._following:
            self._relay.hang_up()
            await self._following
