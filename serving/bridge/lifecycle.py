"""The bridge's life: listen, then drain."""

import asyncio
import resource
import time
from collections.abc import Callable, Mapping, Sequence, Sized
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp

from langid.errors import InputError
from langid.languages import tag_of
from langid.v1 import langid_pb2 as pb
from langid.v1.endpoint import Endpoint
from serving.bridge.call_config import config_for
from serving.bridge.confirmations import Confirmations
from serving.bridge.connection import ConnectionManager
from serving.bridge.events import Started
from serving.bridge.metrics import REGISTRY
from serving.bridge.replicas import Replicas
from serving.bridge.siprec.recorder import Recorder
from serving.bridge.siprec.settings import SiprecSettings
from serving.bridge.siprec.transport import Transports
from serving.bridge.tcp import serve_audiosocket
from serving.bridge.webhook import Target, Webhook
from serving.bridge.websockets import Secrets, WebSockets
from serving.listening import Address, Security, in_use, serve_metrics, stop_signal
from serving.logs import log

# At the end of a drain: for the last results, and then for their posts.
_LAST_RESULT_SECONDS = _LAST_POST_SECONDS = 3


@dataclass(frozen=True)
class Listeners:
    audiosocket: Address | None
    websocket: Address | None
    confirm: Address | None
    siprec: SiprecSettings
    metrics: Address
    security: Security
    secrets: Secrets
    max_connections: int
    drain_seconds: float
    answer_timeout_seconds: float

    def __post_init__(self) -> None:
        if not (self.audiosocket or self.websocket or self.siprec.plain or self.siprec.tls):
            raise InputError("give --siprec, --siprec-tls, --audiosocket or --websocket")
        is_cert_used = self.siprec.tls or self.websocket or self.confirm
        if self.siprec.plain and self.security.cert and not is_cert_used:
            raise InputError("--siprec is never encrypted; for SIP over TLS use --siprec-tls")
        self.siprec.check(self.security)
        keys = self.secrets.twilio, self.secrets.twilio_shared_keys, self.secrets.freeswitch
        if self.websocket and not any(keys):
            raise InputError(
                "--websocket needs LANGID_TWILIO_AUTH_TOKEN, LANGID_TWILIO_SHARED_KEYS "
                "or LANGID_FREESWITCH_TOKEN"
            )
        for address in filter(None, (self.websocket, self.confirm)):
            self.security.check(address)
        # Asterisk's side has no TLS, so a certificate does not cover this listener.
        if self.audiosocket and not (self.audiosocket.is_loopback or self.security.allow_plaintext):
            raise InputError(
                "AudioSocket is never encrypted; beyond loopback use --allow-plaintext"
            )


async def run_bridge(
    listeners: Listeners,
    endpoints: Sequence[Endpoint],
    settings: Mapping[str, Any],
    target: Target,
    short_list_target: Target | None,
) -> None:
    stop, loop = stop_signal(), asyncio.get_running_loop()
    if settings["channel_count"] > 1 and not listeners.websocket:
        raise InputError("--channel-count is for FreeSWITCH, since other senders state their own")
    async with AsyncExitStack() as stack:
        replicas = Replicas(endpoints, listeners.answer_timeout_seconds)
        await _start_replicas(stack, replicas, config_for(Started(""), settings))
        unlimited = aiohttp.TCPConnector(limit=0)
        session = await stack.enter_async_context(aiohttp.ClientSession(connector=unlimited))
        webhook = Webhook(target, session)
        short_lists = Webhook(short_list_target, session) if short_list_target else None
        manager = ConnectionManager(
            replicas, settings, webhook, short_lists, listeners.max_connections
        )
        servers, addresses = [], {"metrics": str(serve_metrics(listeners.metrics, REGISTRY))}
        websockets, tls = WebSockets(manager, listeners.secrets), listeners.security.context()
        confirmations = Confirmations(replicas, target.signer())
        openers = {
            "audiosocket": partial(asyncio.start_server, partial(serve_audiosocket, manager)),
            "websocket": partial(loop.create_server, websockets.server.accept, ssl=tls),
            "confirm": partial(loop.create_server, confirmations.server.accept, ssl=tls),
        }
        for name, open_listener in openers.items():
            if address := getattr(listeners, name):
                try:
                    servers.append(server := await open_listener(*address))
                except OSError as error:
                    raise in_use(address) from error
                addresses[name] = str(address._replace(port=server.sockets[0].getsockname()[1]))
        recorder = Recorder(listeners.siprec, manager)
        addresses |= await _listen_for_siprec(stack, listeners, recorder)
        log("serving", **addresses)

        await stop.wait()
        log("draining", connections=len(manager.connections))
        # SIP's ports stay open, since the calls under way still need them.
        recorder.is_draining = True
        for server in servers:
            server.close()
        await _until_empty(lambda: manager.connections, listeners.drain_seconds)
        for connection in manager.connections:
            connection.interrupt(_LAST_RESULT_SECONDS)
        closing_seconds = _LAST_RESULT_SECONDS + _LAST_POST_SECONDS
        await _until_empty(lambda: manager.connections or webhook.pending, closing_seconds)
        for post in (posts := list(webhook.pending)):
            post.cancel()
        await asyncio.gather(*posts, return_exceptions=True)
    log("stopped")


async def _listen_for_siprec(
    stack: AsyncExitStack, listeners: Listeners, recorder: Recorder
) -> dict[str, str]:
    settings, addresses = listeners.siprec, {}
    # One for each session, and as many again that are idle.
    transports = Transports(settings, recorder.take, 2 * listeners.max_connections)
    stack.callback(transports.close)
    if settings.plain:
        addresses["siprec"] = str(await transports.listen(settings.plain, None))
    if settings.tls:
        tls = listeners.security.context()
        addresses["siprec_tls"] = str(await transports.listen(settings.tls, tls))
    if addresses:
        stack.callback(asyncio.create_task(recorder.keep_time()).cancel)
        # A session has four sockets, and the usual soft limit is 1,024.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return addresses


async def _start_replicas(stack: AsyncExitStack, replicas: Replicas, config: pb.CallConfig) -> None:
    # Spelling can be checked even while every server is down.
    for name in filter(str.strip, config.candidates):
        tag_of(name.strip())
    for replica in replicas.all:
        stack.push_async_callback(replica.close)
    await asyncio.gather(*(replica.check(config) for replica in replicas.all))
    stack.callback(asyncio.create_task(replicas.follow_tls_files()).cancel)


async def _until_empty(remaining: Callable[[], Sized], seconds: float) -> None:
    give_up_at = time.monotonic() + seconds
    while remaining() and time.monotonic() < give_up_at:
        await asyncio.sleep(0.05)
