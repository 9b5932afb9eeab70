"""A server's life: warm up, serve, drain."""

import asyncio
import gc
import time

import grpc
import numpy as np
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from langid.audio.line import to_samples
from langid.model.scorer import Model
from langid.simulation.lines import pink_noise
from serving.listening import Address, Security, in_use, serve_metrics, stop_signal
from serving.logs import log
from serving.server.admission import Admission
from serving.server.limits import Limits
from serving.server.metrics import SERVICE
from serving.server.requests import Profiles
from serving.server.service import Service

_SWEEP_SECONDS = 0.05
# Health says NOT_SERVING for this long before the port closes.
_NOTICE_SECONDS = 1
_CLOSING_SECONDS = 2
_OPTIONS = [
    # By default a second server would share the port and take half of the calls.
    ("grpc.so_reuseport", 0),
    # With it, a client could send megabytes on each stream that we have not asked for.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    # By default a client that pings more than once in five minutes is cut off.
    ("grpc.http2.max_ping_strikes", 0),
]


async def serve(
    model: Model,
    profiles: Profiles,
    limits: Limits,
    security: Security,
    listen: Address,
    metrics: Address,
    probes: Address | None = None,
) -> None:
    stop = stop_signal()
    service = Service(model, profiles, limits)
    # The first vote is slow, so no caller gets it.
    noise = pink_noise(to_samples(model.spec.turns.snippet_seconds), np.random.default_rng(0))
    await asyncio.to_thread(model.scorer, noise)
    # So that a collection need not look through the model and the libraries.
    gc.freeze()
    options = [
        *_OPTIONS,
        # gRPC rejects a larger message from its length prefix, before it is buffered.
        ("grpc.max_receive_message_length", limits.message_bytes),
        # A client resolves the server's name again only when it reconnects, and so finds new
        # replicas. Calls in progress keep their connection.
        ("grpc.max_connection_age_ms", round(1_000 * limits.connection_age_seconds)),
    ]
    server = grpc.aio.server(options=options)
    checker = health.aio.HealthServicer()
    server.add_generic_rpc_handlers([service.handler()])
    health_pb2_grpc.add_HealthServicer_to_server(checker, server)
    names = (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME)
    reflection.enable_server_reflection(names, server)

    async def set_serving(is_serving: bool) -> None:
        service.metrics.serving.set(is_serving)
        statuses = health_pb2.HealthCheckResponse
        for name in ("", SERVICE.full_name):
            await checker.set(name, statuses.SERVING if is_serving else statuses.NOT_SERVING)

    listen = _bind(server, listen, security)
    metrics = serve_metrics(metrics, service.metrics.registry)
    await set_serving(True)
    await server.start()
    servers = [server]
    if probes:
        servers.append(plain := grpc.aio.server(options=options))
        health_pb2_grpc.add_HealthServicer_to_server(checker, plain)
        _bind(plain, probes, Security())
        await plain.start()
    admission = service.admission
    log("serving", listen=str(listen), metrics=str(metrics), model=model.identity,
        tls=bool(security.cert), workers=limits.workers, max_calls=limits.max_calls)  # fmt: skip

    async def sweep() -> None:
        is_serving = True
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            admission.interrupt_overdue()
            if is_serving != service.workers.check(_SWEEP_SECONDS) and not stop.is_set():
                await set_serving(is_serving := not is_serving)
                log("health", serving=is_serving)

    sweeper = asyncio.create_task(sweep())
    await stop.wait()
    await set_serving(False)
    log("draining", calls=len(admission.tickets))
    await _drain(server, admission, limits.drain_seconds)
    await asyncio.gather(*(own.stop(_CLOSING_SECONDS) for own in servers))
    sweeper.cancel()
    log("stopped")


async def _drain(server: grpc.aio.Server, admission: Admission, seconds: float) -> None:
    """No call is refused: a proxy tries another replica only if the port is closed."""
    give_up_at = time.monotonic() + seconds
    await asyncio.sleep(min(_NOTICE_SECONDS, seconds))
    closing = asyncio.create_task(server.stop(seconds + 2 * _CLOSING_SECONDS))
    while not closing.done():
        await asyncio.wait([closing], timeout=_SWEEP_SECONDS)
        if not admission.tickets:
            return
        if time.monotonic() >= give_up_at:
            admission.interrupt_all()


def _bind(server: grpc.aio.Server, address: Address, security: Security) -> Address:
    try:
        if credentials := security.credentials():
            return address._replace(port=server.add_secure_port(str(address), credentials))
        return address._replace(port=server.add_insecure_port(str(address)))
    except RuntimeError as error:
        raise in_use(address) from error
