"""The call-taker's short list: the ranking of a call that has no route yet.

Its posts have a webhook of their own, since a router takes any post for a decision. They share no
queue with decisions, so they can neither hold one up nor push one out.
"""

import asyncio

from langid.v1.messages import ServedResult
from serving.bridge.metrics import SHORT_LISTS
from serving.bridge.webhook import Webhook
from serving.logs import log

_MAX_POSTS = 10
# In probability: how far any language must move, or a new first one lead the old.
_LEAST_MOVE, _LEAST_LEAD = 0.2, 0.05


class ShortList:
    def __init__(self, call_id: str, webhook: Webhook | None) -> None:
        self._call_id, self._webhook, self._posts_left = call_id, webhook, _MAX_POSTS
        self._shown: ServedResult | None = None
        self._latest: ServedResult | None = None
        self._sending: asyncio.Task[None] | None = None

    def consider(self, result: ServedResult) -> None:
        """The local language only pauses the list, since the caller may yet switch."""
        if result.is_final or (result.language and not result.is_local):
            return self.close()
        self._latest = result if result.ranking and not result.language else None
        is_idle = not self._sending or self._sending.done()
        if self._webhook and self._latest and self._posts_left and is_idle:
            self._sending = asyncio.create_task(self._send(self._webhook))

    def close(self) -> None:
        self._posts_left = 0
        if self._sending:
            self._sending.cancel()

    async def _send(self, webhook: Webhook) -> None:
        """One post at a time, so a slow receiver gets the latest list and not each in turn."""
        while self._posts_left and (result := self._latest) and _differs(result, self._shown):
            self._latest, self._posts_left = None, self._posts_left - 1
            body = {"call_id": self._call_id, **result.as_json(), "short_list": True}
            problem = await webhook.try_once(body)
            SHORT_LISTS.labels("dropped" if problem else "delivered").inc()
            if problem:
                log("short_list_dropped", call_id=self._call_id, error=problem)
            else:
                self._shown = result


def _differs(result: ServedResult, shown: ServedResult | None) -> bool:
    if shown is None:
        return True
    now, then = dict(result.ranking), dict(shown.ranking)
    move = max(abs(now.get(tag, 0) - then.get(tag, 0)) for tag in now | then)
    lead = result.ranking[0].probability - now.get(shown.ranking[0].language, 0)
    return move >= _LEAST_MOVE or lead >= _LEAST_LEAD
