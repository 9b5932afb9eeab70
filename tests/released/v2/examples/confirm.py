"""Tells the bridge what a caller turned out to speak, given the post that the webhook got.

LANGID_WEBHOOK_SECRET=whsec_... python examples/confirm.py URL Spanish < post.json
"""

import json
import os
import sys
from datetime import UTC, datetime
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from uuid import uuid4

from standardwebhooks import Webhook


def confirm(url: str, post: dict[str, Any], language: str) -> Any:
    body, now = json.dumps({"result": post, "language": language}), datetime.now(UTC)
    message_id, signer = f"msg_{uuid4().hex}", Webhook(os.environ["LANGID_WEBHOOK_SECRET"])
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message_id, now, body),
    }
    with urlopen(Request(url, body.encode(), headers), timeout=15) as response:
        return json.load(response)


if __name__ == "__main__":
    try:
        print(confirm(sys.argv[1], json.load(sys.stdin), sys.argv[2])["verdict"])
    except HTTPError as error:
        sys.exit(f"{error.code}: {error.read().decode()}")
