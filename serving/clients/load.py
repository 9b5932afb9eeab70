"""A load generator. Calls arrive at a set rate, whether or not the server keeps up."""

import asyncio
import itertools
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import grpc
import numpy as np

from langid.audio.codecs import encode
from langid.audio.line import LINE_RATE_HZ, to_samples
from langid.decision.verdict import verdict_of
from langid.v1 import langid_pb2 as pb
from langid.v1.endpoint import Endpoint
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from langid.v1.messages import ServedResult
from serving.clients.callers import Caller
from serving.clients.playback import PACKET_SAMPLES, PACKET_SECONDS, in_packets, play

_PATIENCE_SECONDS = 20


def _percentiles_ms(seconds: list[float]) -> dict[str, float] | None:
    if not seconds:
        return None
    values = np.percentile(seconds, [50, 90, 99, 100]) * 1_000
    return dict(zip(["p50", "p90", "p99", "max"], values.round(1).tolist(), strict=True))


@dataclass
class Load:
    stub: LanguageIdentifierStub
    config: pb.CallConfig
    endings: Counter[str] = field(default_factory=Counter)
    labelled: int = 0
    wrong: int = 0
    vote_seconds: list[float] = field(default_factory=list)
    route_seconds: list[float] = field(default_factory=list)
    refusal_seconds: list[float] = field(default_factory=list)
    lag_seconds: list[float] = field(default_factory=list)

    async def call(self, caller: Caller, keep_listening: bool = False) -> None:
        config = pb.CallConfig(
            encoding=pb.ENCODING_MULAW,
            sample_rate_hertz=LINE_RATE_HZ,
            keep_listening=keep_listening,
        )
        config.MergeFrom(self.config)
        began_at, votes, sent_at = time.monotonic(), 0, list[float]()
        try:
            async with asyncio.timeout(len(caller.packets) * PACKET_SECONDS + _PATIENCE_SECONDS):
                async for message in play(self.stub, config, caller.packets, LINE_RATE_HZ, sent_at):
                    if message.votes > votes:
                        # From when the packet was due, so a stalled sender cannot hide a delay.
                        packets = math.ceil(to_samples(message.audio_seconds) / PACKET_SAMPLES)
                        due_at = began_at + packets * PACKET_SECONDS
                        self.vote_seconds.append(time.monotonic() - due_at)
                    votes, result = message.votes, ServedResult.of(message)
        except TimeoutError:
            self.endings["no_answer"] += 1
        except grpc.aio.AioRpcError as error:
            is_refusal = error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            self.endings["refused" if is_refusal else error.code().name] += 1
            self.refusal_seconds += [time.monotonic() - began_at] * is_refusal
        else:
            self.endings[result.outcome] += 1
            if caller.first_word_seconds is not None and result.language and not result.is_local:
                self.route_seconds.append(time.monotonic() - began_at - caller.first_word_seconds)
            if caller.language and result.language:
                self.labelled += 1
                self.wrong += verdict_of(result, caller.language, result.groups) == "wrong"
        self.lag_seconds += [at - began_at - n * PACKET_SECONDS for n, at in enumerate(sent_at, 1)]

    def figures(self) -> dict[str, Any]:
        return {
            "calls": self.endings.total(),
            "endings": dict(self.endings.most_common()),
            "refused": self.endings["refused"],
            "failed": sum(n for name, n in self.endings.items() if name.isupper())
            + self.endings["no_answer"],
            "wrong": self.wrong,
            "labelled_decisions": self.labelled,
            "vote_latency_ms": _percentiles_ms(self.vote_seconds),
            "first_word_to_route_ms": _percentiles_ms(self.route_seconds),
            "refusal_ms": _percentiles_ms(self.refusal_seconds),
            "generator_lag_ms": _percentiles_ms(self.lag_seconds),
        }


async def run_load(
    endpoint: Endpoint,
    config: pb.CallConfig,
    callers: Sequence[Caller],
    rate: float,
    seconds: float,
    silent: int,
) -> dict[str, Any]:
    random = np.random.default_rng(0)
    count = round(rate * seconds) if callers else 0
    # Faint hiss, as on a real line. Digital silence would skip the VAD.
    hiss = in_packets(
        encode(random.normal(0, 5e-4, LINE_RATE_HZ).astype("f"), "mulaw"), PACKET_SAMPLES
    )
    quiet = Caller(list(itertools.islice(itertools.cycle(hiss), int(seconds / PACKET_SECONDS))))
    # Given their number, the arrivals of a Poisson process are spread uniformly.
    arrivals = np.sort(random.uniform(0, seconds, count))
    async with endpoint.channel() as channel:
        load = Load(LanguageIdentifierStub(channel), config)
        try:
            await load.stub.ListLanguages(pb.ListLanguagesRequest(), timeout=_PATIENCE_SECONDS)
        except grpc.aio.AioRpcError as error:
            raise endpoint.failure(error) from error
        async with asyncio.TaskGroup() as calls:
            for _ in range(silent):
                calls.create_task(load.call(quiet, keep_listening=True))
                await asyncio.sleep(PACKET_SECONDS / 7)
            began_at = time.monotonic()
            for arrival, caller in zip(arrivals, itertools.cycle(callers)):
                await asyncio.sleep(began_at + arrival - time.monotonic())
                calls.create_task(load.call(caller))
    return load.figures()
