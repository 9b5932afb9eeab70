"""What one call posts: each new decision, that it is waiting, and how it ended."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langid.v1.messages import ServedResult
from serving.bridge.metrics import WAITS
from serving.bridge.short_list import ShortList
from serving.bridge.webhook import Webhook
from serving.logs import log

Echo = Callable[[dict[str, Any]], None]


class Notifier:
    def __init__(
        self, call_id: str, webhook: Webhook, echo: Echo | None, short_list: ShortList
    ) -> None:
        self._call_id, self._webhook, self._echo = call_id, webhook, echo
        self._short_list = short_list
        self._last_notified: object = None
        self._last_post: asyncio.Task[None] | None = None

    def consider(self, result: ServedResult) -> None:
        self._short_list.consider(result)
        decision = result.language, result.group
        if result.is_final or (result.language and decision != self._last_notified):
            self._last_notified = decision
            self._post(result.as_json())

    def waiting(self, best: ServedResult, problem: str) -> None:
        """It has a result's fields, so that a receiver needs no case for it."""
        if self._last_notified != "waiting":
            self._last_notified = "waiting"
            WAITS.inc()
            log("waiting", call_id=self._call_id, error=problem)
            outcome = best.outcome if best.votes else "undecided"
            result = replace(best, outcome=outcome, message=f"waiting for a server: {problem}")
            self._post(result.as_json() | {"waiting": True})

    def failed(self, error: str) -> None:
        self._short_list.close()
        self._post({"error": error})

    def _post(self, fields: dict[str, Any]) -> None:
        body = {"call_id": self._call_id, **fields}
        self._last_post = self._webhook.post(body, after=self._last_post)
        if self._echo:
            self._echo(body)
