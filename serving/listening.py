"""Where a process listens, on what terms, and until when."""

import asyncio
import signal
import socket
import ssl
from contextlib import ExitStack
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import grpc
from prometheus_client import (
    CollectorRegistry,
    ProcessCollector,
    disable_created_metrics,
    start_http_server,
)

from langid.errors import InputError, LangidError
from serving.tls import TlsFiles, reloading_context, reloading_credentials


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET

    def bind_udp(self) -> socket.socket:
        with ExitStack() as stack:
            bound = stack.enter_context(socket.socket(self.family, socket.SOCK_DGRAM))
            if self.family == socket.AF_INET6:
                bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, True)
            bound.setblocking(False)
            bound.bind(self)
            stack.pop_all()
        return bound

    @property
    def is_loopback(self) -> bool:
        try:
            found = socket.getaddrinfo(self.host, self.port)
        except OSError as error:
            raise InputError(f"cannot listen on {self}: {error.strerror}") from error
        return all(ip_address(entry[4][0]).is_loopback for entry in found)


@dataclass(frozen=True)
class Security:
    cert: Path | None = None
    key: Path | None = None
    client_ca: Path | None = None
    allow_plaintext: bool = False

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key) or (self.client_ca and not self.cert):
            raise InputError("TLS needs both --tls-cert and --tls-key")
        self._files()

    def check(self, address: Address) -> None:
        if not (self.cert or self.allow_plaintext or address.is_loopback):
            raise InputError(
                f"{address} would carry callers' data beyond this machine unencrypted; "
                "use TLS (--tls-cert, --tls-key), or --allow-plaintext on a trusted network"
            )

    def context(self) -> ssl.SSLContext | None:
        return reloading_context(files) if (files := self._files()) else None

    def credentials(self) -> grpc.ServerCredentials | None:
        return reloading_credentials(files) if (files := self._files()) else None

    def _files(self) -> TlsFiles | None:
        return TlsFiles(self.cert, self.key, self.client_ca) if self.cert and self.key else None


def in_use(address: Address) -> LangidError:
    return LangidError(f"cannot listen on {address}: the port is in use, or the address not ours")


def new_registry() -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


def serve_metrics(address: Address, registry: CollectorRegistry) -> Address:
    try:
        server, _ = start_http_server(address.port, address.host, registry)
    except OSError as error:
        raise in_use(address) from error
    return address._replace(port=server.server_port)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
