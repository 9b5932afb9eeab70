"""A webhook that turns decisions into interpreter queues, and falls back to the call-taker.

LANGID_WEBHOOK_SECRET=whsec_... python examples/route.py 8080
"""

import os
import sys
from collections import deque
from typing import Any

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

QUEUES = {"es": "spanish", "zh": "mandarin", "yue": "cantonese", "fr": "french"}
seen: deque[str] = deque(maxlen=10_000)


def queue_for(decision: dict[str, Any]) -> str:
    if decision.get("outcome") != "identified" or decision["is_local"]:
        return "call-taker"
    return decision.get("group") or QUEUES.get(decision["language"], "interpreter-agency")


async def receive(request: web.Request) -> web.Response:
    try:
        webhook = Webhook(os.environ["LANGID_WEBHOOK_SECRET"])
        decision = webhook.verify(await request.read(), dict(request.headers))
    except WebhookVerificationError, ValueError:
        return web.Response(status=401)
    if request.headers["webhook-id"] not in seen:
        seen.append(request.headers["webhook-id"])
        if decision.get("short_list"):
            # Show it to the call-taker here. It is no decision, so it moves no call.
            tags = (entry["language"] for entry in decision["ranking"])
            print(decision["call_id"], "may speak", *tags, file=sys.stderr)
        else:
            # Tell your phone system here. A later decision for the same call replaces this one.
            print(decision["call_id"], queue_for(decision), file=sys.stderr)
    return web.Response(status=204)


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/", receive)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
