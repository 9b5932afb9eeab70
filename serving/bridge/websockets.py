"""The WebSocket listener, for Twilio and FreeSWITCH, and who may use it."""

import asyncio
import hmac
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlsplit

from aiohttp import WSMsgType, web
from twilio.request_validator import (
    SIGNATURE_HEADER,
    SIGNATURE_SETTINGS_HEADER,
    RequestValidator,
    get_signature_algorithm,
)

from langid.errors import InputError
from serving.bridge.connection import START_SECONDS, Connection, ConnectionManager, count_failure
from serving.bridge.events import Event
from serving.bridge.freeswitch import FreeSwitchParser
from serving.bridge.http_server import HttpServer
from serving.bridge.twilio import TwilioParser

MAX_MESSAGE_BYTES = 2**20
_PING_SECONDS = 30
_Socket = web.WebSocketResponse[Literal[False]]


@dataclass(frozen=True)
class Secrets:
    """A protocol whose secret is not set is closed."""

    twilio: str | None = None
    freeswitch: str | None = None
    public_url: str | None = None
    twilio_shared_keys: str | None = None
    """Separated by spaces, since two are in use during a rotation."""

    def is_twilio(self, request: web.BaseRequest) -> bool:
        # With this header, a shared key signed the request, and not the account's token.
        settings = request.headers.get(SIGNATURE_SETTINGS_HEADER)
        keys = (self.twilio_shared_keys or "").split() if settings else [self.twilio]
        signature = request.headers.get(SIGNATURE_HEADER, "")
        algorithm = get_signature_algorithm(settings)
        with suppress(ValueError):
            return any(
                RequestValidator(key).validate(url, {}, signature, algorithm)
                for key in filter(None, keys)
                for url in self._signed_urls(request)
            )
        return False

    def _signed_urls(self, request: web.BaseRequest) -> tuple[str, str]:
        """Twilio signs the URL in the TwiML, at times with a slash added."""
        base = urlsplit(self.public_url or f"wss://{request.host}")
        # The validator tries with and without the port, but takes that of wss to be 80.
        base = base if base.port else base._replace(netloc=f"{base.netloc}:443")
        url = base.geturl().rstrip("/") + request.raw_path
        return url, f"{url}/"

    def is_freeswitch(self, request: web.BaseRequest) -> bool:
        header = request.headers.get("Authorization", "").removeprefix("Bearer ")
        given = (header or request.query.get("token", "")).encode(errors="replace")
        return bool(self.freeswitch and hmac.compare_digest(given, self.freeswitch.encode()))


class WebSockets:
    def __init__(self, manager: ConnectionManager, secrets: Secrets) -> None:
        self._manager, self._secrets = manager, secrets
        self.server = HttpServer("websocket", self._handle, 2 * manager.max_connections)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        protocol = request.path.strip("/")
        checks = {"twilio": self._secrets.is_twilio, "freeswitch": self._secrets.is_freeswitch}
        if protocol not in checks:
            raise web.HTTPNotFound(text="use /twilio or /freeswitch")
        if not checks[protocol](request):
            count_failure("unauthorised", protocol, "the signature or token is missing or wrong")
            raise web.HTTPForbidden
        if not self._manager.admits(protocol):
            raise web.HTTPServiceUnavailable
        self.server.trust(request)
        socket: _Socket = web.WebSocketResponse(
            heartbeat=_PING_SECONDS, max_msg_size=MAX_MESSAGE_BYTES, compress=False, timeout=1,
            # Or metadata that is not UTF-8 would close the socket.
            decode_text=False,
        )  # fmt: skip
        echoes: list[asyncio.Task[None]] = []

        def echo(body: dict[str, Any]) -> None:
            echoes.append(asyncio.create_task(_send_if_open(socket, json.dumps(body))))

        # Twilio takes anything sent back on a one-way stream as a protocol error.
        answer = echo if protocol == "freeswitch" else None
        async with self._manager.connection(protocol, answer) as connection:
            await socket.prepare(request)
            if protocol == "twilio":
                await _read(socket, TwilioParser().feed, connection)
            else:
                await _read_freeswitch(socket, request, connection)
        await asyncio.gather(*echoes)
        return socket


async def _read(
    socket: _Socket, feed: Callable[[str | bytes], Iterable[Event]], connection: Connection
) -> None:
    async for message in socket:
        if message.type == WSMsgType.ERROR:
            raise InputError(f"a bad WebSocket frame: {message.data!s}")
        is_text = message.type == WSMsgType.TEXT
        data = message.data.decode(errors="backslashreplace") if is_text else message.data
        if not connection.take(feed(data)):
            break
        await asyncio.sleep(0)


async def _read_freeswitch(
    socket: _Socket, request: web.BaseRequest, connection: Connection
) -> None:
    query = request.query
    parser = FreeSwitchParser(query.get("call_id", ""), query.get("rate", "8k"), query)
    # A line that is quiet, and has no metadata, must not miss the deadline for a call to begin.
    timer = asyncio.get_running_loop().call_later(
        START_SECONDS / 2, lambda: connection.take(parser.start())
    )
    try:
        await _read(socket, parser.feed, connection)
    finally:
        timer.cancel()
    if parser.held_audio:
        connection.take(parser.start())


async def _send_if_open(socket: _Socket, text: str) -> None:
    with suppress(OSError):
        await socket.send_str(text)
