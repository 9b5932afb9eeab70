"""The server's metrics. Every label has few values, and a series starts at zero if it can."""

import re
from collections.abc import Sequence
from itertools import product
from typing import get_args

from grpc import StatusCode
from prometheus_client import (
    Counter,
    Gauge,
    Histogram,
)

from langid.decision.result import Result
from langid.decision.verdict import Verdict
from langid.v1 import langid_pb2 as pb
from serving.listening import new_registry

SERVICE = pb.DESCRIPTOR.services_by_name["LanguageIdentifier"]
REFUSAL_REASONS = ("calls", "speaking", "uploads")
_RPC_LABELS = ["grpc_type", "grpc_service", "grpc_method"]
_CODES = (
    "OK", "CANCELLED", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "INTERNAL",
    "UNAVAILABLE",
)  # fmt: skip
_VOTE_BUCKETS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 1, 2.5, 5, 10)
_CALL_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 2.5, 3, 4, 5, 7.5, 10, 15, 20, 30, 60, 120)
_CONFIDENCE_BUCKETS = (0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999)
_OTHER = "other"
_MODEL_IDENTITY = re.compile(r".{1,64}@[0-9a-f]{12}")
# Our own, and room for a canary and for the models of a rolling upgrade.
_MAX_MODELS = 5


def rpc_labels(method: str) -> tuple[str, str, str]:
    return "bidi_stream" if method == "StreamIdentify" else "unary", SERVICE.full_name, method


def code_label(code: StatusCode) -> str:
    """As go-grpc-prometheus spells them, so that the usual dashboards work."""
    return {"OK": "OK", "CANCELLED": "Canceled"}.get(code.name, code.name.title().replace("_", ""))


class Metrics:
    def __init__(self, model: str, languages: Sequence[str]) -> None:
        self.registry = registry = new_registry()
        self.model, self._languages, self._models = model, languages, set[str]()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(name, about, labels, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(name, about, labels, registry=registry)

        def histogram(name: str, about: str, buckets: Sequence[float], *labels: str) -> Histogram:
            return Histogram(name, about, labels, registry=registry, buckets=buckets)

        self.started = counter("grpc_server_started", "RPCs started.", *_RPC_LABELS)
        self.handled = counter("grpc_server_handled", "RPCs ended.", *_RPC_LABELS, "grpc_code")
        self.handling = histogram(
            "grpc_server_handling_seconds", "The length of RPCs.", _CALL_BUCKETS, *_RPC_LABELS
        )
        self._calls = counter("langid_calls", "Final results.", "outcome", "language")
        self._confidence = histogram(
            "langid_confidence", "Of final results that had a vote.", _CONFIDENCE_BUCKETS
        )
        self._confirmations = counter(
            "langid_confirmations", "By the spoken language.", "verdict", "language", "model"
        )
        self.refusals = counter("langid_refusals", "Calls turned away.", "reason")
        self.active_calls = gauge("langid_active_calls", "Calls under way.")
        self.max_calls = gauge("langid_max_calls", "The limit on calls under way.")
        self.max_speaking = gauge("langid_max_speaking", "Speakers that the workers keep up with.")
        self.backlog = gauge("langid_backlog_seconds", "The work queued for live calls.")
        self.serving = gauge("langid_serving", "1 while the health service says SERVING.")
        self.workers = gauge("langid_workers", "Threads that compute votes.")
        self.queue_depth = gauge("langid_queue_depth", "Snippets waiting for a worker.")
        self.referrals = counter("langid_referrals", "Snippets sent on to the second stage.")
        self.referral_queue_depth = gauge("langid_referral_queue_depth", "Referrals waiting.")
        self.busy = counter("langid_worker_busy_seconds", "Time that workers spent on votes.")
        self.vote_failures = counter("langid_vote_failures", "Votes that failed or were too late.")
        self.queue_wait = histogram(
            "langid_queue_wait_seconds", "How long snippets waited for a worker.", _VOTE_BUCKETS
        )
        self.vote_latency = histogram(
            "langid_vote_latency_seconds",
            "From a snippet's last audio received to its result sent.",
            _VOTE_BUCKETS,
        )
        self.time_to_decision = histogram(
            "langid_time_to_decision_seconds",
            "From a call's start to its first identified result.",
            _CALL_BUCKETS,
        )
        self.time_to_route = histogram(
            "langid_time_to_route_seconds",
            "From a live call's start to its first identified language that is not the local one.",
            _CALL_BUCKETS,
        )
        gauge("langid_model_info", "The model being served.", "model").labels(model).set(1)

        for method in SERVICE.methods_by_name:
            self.started.labels(*rpc_labels(method))
            self.handling.labels(*rpc_labels(method))
            for code in _CODES:
                self.handled.labels(*rpc_labels(method), code_label(StatusCode[code]))
        for reason in REFUSAL_REASONS:
            self.refusals.labels(reason)
        for outcome in ("undecided", "other_language", "no_speech"):
            self._calls.labels(outcome, "")
        for language in languages:
            self._calls.labels("identified", language)
        self._add_model(model)

    def count_final(self, result: Result) -> None:
        self._calls.labels(result.outcome, result.language or "").inc()
        if result.votes:
            self._confidence.observe(result.confidence)

    def count_confirmation(self, verdict: Verdict, spoken_language: str, model: str) -> None:
        """`model` is a client's text, so only the first few that look like one become labels."""
        has_room = model not in self._models and len(self._models) < _MAX_MODELS
        if has_room and model.isprintable() and _MODEL_IDENTITY.fullmatch(model):
            self._add_model(model)
        language = spoken_language if spoken_language in self._languages else _OTHER
        model = model if model in self._models else _OTHER
        self._confirmations.labels(verdict, language, model).inc()

    def _add_model(self, model: str) -> None:
        """Prometheus's increase() misses the first count of a series that it never saw at zero."""
        self._models.add(model)
        for verdict, language in product(get_args(Verdict), (*self._languages, _OTHER)):
            self._confirmations.labels(verdict, language, model)
