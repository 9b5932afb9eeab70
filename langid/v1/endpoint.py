"""How a client reaches a server."""

from dataclasses import dataclass
from pathlib import Path

import grpc

from langid.errors import InputError, LangidError

_OPTIONS = [
    # A replica that vanishes without closing its socket is noticed within 10 s.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 5_000),
    ("grpc.http2.ping_timeout_ms", 5_000),
    ("grpc.http2.max_pings_without_data", 0),
    # The default backs off for up to two minutes, long after a restart has ended.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # By default a name is looked up at most twice a minute, which is late for a new replica.
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
    ("grpc.lb_policy_name", "round_robin"),
]


@dataclass(frozen=True)
class Endpoint:
    address: str
    ca: Path | None = None
    """With it the connection uses TLS; with a certificate and key too, mutual TLS."""
    cert: Path | None = None
    key: Path | None = None

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key) or (self.cert and not self.ca):
            raise InputError("mutual TLS needs --server-ca, --client-cert and --client-key")

    def tls_files(self) -> list[bytes | None]:
        return [path.read_bytes() if path else None for path in (self.ca, self.key, self.cert)]

    def channel(self, *more_options: tuple[str, str]) -> grpc.aio.Channel:
        options = [*_OPTIONS, *more_options]
        if not self.ca:
            return grpc.aio.insecure_channel(self.address, options)
        credentials = grpc.ssl_channel_credentials(*self.tls_files())
        return grpc.aio.secure_channel(self.address, credentials, options)

    def open_blocking_channel(self) -> grpc.Channel:
        if not self.ca:
            return grpc.insecure_channel(self.address, _OPTIONS)
        credentials = grpc.ssl_channel_credentials(*self.tls_files())
        return grpc.secure_channel(self.address, credentials, _OPTIONS)

    def failure(self, error: grpc.RpcError) -> LangidError:
        advice = "; raise the server's --max-message-mib" if is_oversized(error) else ""
        return LangidError(f"{self.address}: {error.code().name}: {error.details()}{advice}")


def is_oversized(error: grpc.RpcError) -> bool:
    """A full server has the same status code as a message that is too large."""
    return "larger than max" in (error.details() or "")
