"""Signed posts to the site's webhook. They have tasks of their own, so audio never waits."""

import asyncio
import base64
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

import aiohttp
import tenacity
from standardwebhooks import Webhook as Signer

from langid.errors import InputError
from serving.bridge.metrics import POSTS
from serving.logs import log

_TIMEOUT_SECONDS = 5
_MAX_PENDING = 2_000
# The bounds in the Standard Webhooks specification.
_MIN_SECRET_BYTES, _MAX_SECRET_BYTES = 24, 64
_RETRY = tenacity.AsyncRetrying(
    retry=tenacity.retry_if_result(bool),
    wait=tenacity.wait_exponential(multiplier=0.5),
    stop=tenacity.stop_after_attempt(5),
    before_sleep=lambda _: POSTS.labels("retried").inc(),
    retry_error_callback=lambda state: state.outcome and state.outcome.result(),
)


@dataclass(frozen=True)
class Target:
    url: str
    secret: str
    flag: str = "--webhook"

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not is_url:
            raise InputError(f"{self.flag} must be an http:// or https:// URL")
        self.signer()

    def signer(self) -> Signer:
        # openssl breaks the base64 of a long secret into lines.
        encoded = "".join(self.secret.split()).removeprefix("whsec_")
        try:
            key = base64.b64decode(encoded, validate=True)
        except ValueError:
            key = b""
        if not _MIN_SECRET_BYTES <= len(key) <= _MAX_SECRET_BYTES:
            raise InputError(
                f"LANGID_WEBHOOK_SECRET must be whsec_ and then {_MIN_SECRET_BYTES} to "
                f"{_MAX_SECRET_BYTES} random bytes in base64: echo whsec_$(openssl rand -base64 32)"
            )
        return Signer(key)


class Webhook:
    def __init__(self, target: Target, session: aiohttp.ClientSession) -> None:
        self._url, self._signer, self._session = target.url, target.signer(), session
        self.pending: set[asyncio.Task[None]] = set()

    def post(
        self, body: dict[str, Any], after: asyncio.Task[None] | None
    ) -> asyncio.Task[None] | None:
        """`after` is the call's last post: its retry must not overtake a later decision."""
        if len(self.pending) >= _MAX_PENDING:
            _lose(body, "too many posts are waiting")
            return after
        self.pending.add(task := asyncio.create_task(self._deliver(body, after)))
        task.add_done_callback(self.pending.discard)
        return task

    async def try_once(self, body: dict[str, Any]) -> str:
        """What went wrong, if anything."""
        return await self._attempt(_new_id(), json.dumps(body))

    async def _deliver(self, body: dict[str, Any], after: asyncio.Task[None] | None) -> None:
        message_id, text, problem = _new_id(), json.dumps(body), "the bridge stopped"
        try:
            if after:
                await asyncio.wait([after])
            problem = await _RETRY.copy()(self._attempt, message_id, text)
            if not problem:
                POSTS.labels("delivered").inc()
        finally:
            if problem:
                _lose(body, problem)

    async def _attempt(self, message_id: str, text: str) -> str:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, text),
        }
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                self._session.post(
                    self._url, data=text, headers=headers, allow_redirects=False
                ) as response,
            ):
                return "" if 200 <= response.status < 300 else f"HTTP {response.status}"
        except (aiohttp.ClientError, TimeoutError) as error:
            # Its text would give the URL, which may hold a secret.
            return type(error).__name__


def _new_id() -> str:
    return f"msg_{uuid4().hex}"


def _lose(body: dict[str, Any], problem: str) -> None:
    POSTS.labels("lost").inc()
    log("webhook_lost", call_id=body["call_id"], error=problem)
