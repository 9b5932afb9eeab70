"""Counts what a sender got wrong. Datagrams cost it nothing, so the log gets only some of them."""

from cachetools import TTLCache

from serving.bridge.metrics import FAILURES
from serving.logs import log

_logged = TTLCache[tuple[str, ...], bool](maxsize=100, ttl=10)


def count_fault(reason: str, host: str, error: object, call_id: str = "") -> None:
    FAILURES.labels(reason).inc()
    if (key := (reason, host, str(error))) not in _logged and len(_logged) < _logged.maxsize:
        _logged[key] = True
        log(reason, protocol="siprec", sender=host, call_id=call_id, error=str(error))
