"""The bridge's own metrics."""

from prometheus_client import Counter, Gauge

from serving.listening import new_registry

REGISTRY = new_registry()


def _counter(name: str, about: str, label: str, *values: str) -> Counter:
    counter = Counter(f"langid_bridge_{name}", about, [label], registry=REGISTRY)
    for value in values:
        counter.labels(value)
    return counter


CONNECTIONS = Gauge("langid_bridge_connections", "Open connections.", registry=REGISTRY)
REPLAYS = Counter("langid_bridge_replays", "Calls sent again after a failure.", registry=REGISTRY)
WAITS = Counter("langid_bridge_waits", "Posts that a call is waiting.", registry=REGISTRY)
CALLS = _counter(
    "calls", "Calls begun.", "protocol", "audiosocket", "twilio", "freeswitch", "siprec"
)
FAILURES = _counter(
    "failures", "Connections refused or closed, and calls that no server answered.", "reason",
    "full", "unauthorised", "malformed", "no_server",
)  # fmt: skip
POSTS = _counter("webhook_posts", "Webhook posts.", "ending", "delivered", "retried", "lost")
SHORT_LISTS = _counter("short_lists", "Posts of a short list.", "ending", "delivered", "dropped")
CONFIRMATIONS = _counter(
    "confirmations", "Confirmations that came over HTTP.", "ending",
    "forwarded", "repeated", "invalid", "no_server",
)  # fmt: skip
