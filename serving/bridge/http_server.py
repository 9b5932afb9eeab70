"""An HTTP listener that a stranger's connections cannot fill for long."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from serving.bridge.connection import START_SECONDS, count_failure

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


class HttpServer:
    def __init__(self, name: str, handle: Handler, max_connections: int) -> None:
        self._name, self._max_connections = name, max_connections
        # No access log: a URL can hold a token.
        self._server = web.Server(handle, access_log=None)
        self._unauthenticated: set[object] = set()

    def accept(self) -> asyncio.Protocol:
        """Limits how many connections may wait without authenticating, and for how long."""
        if len(self._server.connections) >= self._max_connections:
            count_failure("full", self._name, "too many connections are open")
            return _Refusal()
        self._unauthenticated.add(handler := self._server())

        def expire() -> None:
            if handler in self._unauthenticated:
                self._unauthenticated.remove(handler)
                handler.force_close()

        asyncio.get_running_loop().call_later(START_SECONDS, expire)
        return handler

    def trust(self, request: web.BaseRequest) -> None:
        """Its connection may now stay open."""
        self._unauthenticated.discard(request.protocol)


class _Refusal(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()
