"""What every RPC has in common: a status for each failure, metrics, and one line in the log."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from langid.errors import InputError
from langid.v1.messages import MAX_CALL_ID_CHARACTERS, ServedResult
from serving.logs import log
from serving.server.limits import StatusError
from serving.server.metrics import Metrics, code_label, rpc_labels

Context = grpc.aio.ServicerContext[Any, Any]


@dataclass
class Rpc:
    metrics: Metrics
    is_live: bool
    began_at: float = field(default_factory=time.monotonic)
    call_id: str = ""
    profile: str = ""
    final: ServedResult | None = None
    _was_identified: bool = False
    _was_routed: bool = False

    def count_sent(self, result: ServedResult) -> None:
        seconds = time.monotonic() - self.began_at
        if result.outcome == "identified" and not self._was_identified:
            self._was_identified = True
            self.metrics.time_to_decision.observe(seconds)
        if self.is_live and result.language and not (result.is_local or self._was_routed):
            self._was_routed = True
            self.metrics.time_to_route.observe(seconds)
        if result.is_final:
            self.final = result
            self.metrics.count_final(result)


@asynccontextmanager
async def observed(method: str, context: Context, metrics: Metrics) -> AsyncIterator[Rpc]:
    rpc, labels = Rpc(metrics, is_live=method == "StreamIdentify"), rpc_labels(method)
    code, problem, details = StatusCode.OK, "", dict[str, object]()
    metrics.started.labels(*labels).inc()
    try:
        yield rpc
    except asyncio.CancelledError:
        # A client may well hang up the moment that it has its final result.
        code = StatusCode.OK if rpc.final else StatusCode.CANCELLED
        raise
    except (InputError, DecodeError) as error:
        code, problem = StatusCode.INVALID_ARGUMENT, str(error)
    except StatusError as error:
        code, problem = error.code, str(error)
    except Exception as error:
        code, problem = StatusCode.INTERNAL, "the server failed this call; send it again"
        details["cause"] = repr(error)[:500]
    finally:
        seconds = time.monotonic() - rpc.began_at
        metrics.handled.labels(*labels, code_label(code)).inc()
        metrics.handling.labels(*labels).observe(seconds)
        if problem:
            details["error"] = problem
        if method == "ConfirmLanguage" and problem:
            log("confirmation_failed", status=code.name, **details)
        elif method in ("StreamIdentify", "Identify"):
            details |= {"model": metrics.model, "profile": rpc.profile}
            details |= rpc.final.as_json(top=3) if rpc.final else {}
            call_id = rpc.call_id[:MAX_CALL_ID_CHARACTERS]
            log("call", rpc=method, call_id=call_id, status=code.name, seconds=round(seconds, 3),
                **details)  # fmt: skip
    if problem:
        context.set_code(code)
        context.set_details(problem)
