"""The server's limits, and the error that carries a status to a client."""

from dataclasses import dataclass

from grpc import StatusCode

# The event loop reads every call's packets, so more workers do not raise this.
MAX_CALLS = 200
UPLOAD_BUFFER_BYTES = 128 * 2**20
MAX_UPLOAD_SECONDS = 3_600
MAX_CANDIDATES = 500
# A result that ranks every language is about 2 KiB.
MAX_CONFIRMATION_BYTES = 2**14


@dataclass(frozen=True)
class Limits:
    workers: int = 1
    max_calls: int = MAX_CALLS
    backlog_seconds: float = 5
    idle_seconds: float = 30
    stream_seconds: float = 4 * 3_600
    vote_seconds: float = 10
    drain_seconds: float = 25
    connection_age_seconds: float = 30
    message_bytes: int = 4 * 2**20


class StatusError(Exception):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code
