"""A server under load. It has one core, and whatever calls it has the other."""

import asyncio
import json
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import numpy as np
import psutil
import uvloop

from benchmarks.interfaces import Figures, megabytes, seconds
from benchmarks.traffic import Dialogue, Traffic
from langid.audio.line import to_linear16
from langid.v1 import langid_pb2 as pb
from langid.v1.endpoint import Endpoint
from serving.clients.callers import Caller
from serving.clients.load import run_load
from serving.clients.playback import PACKET_SAMPLES, PACKET_SECONDS, in_packets
from testbed.phones import Bridge, Receiver, frame
from testbed.processes import BIN, Server, command
from testbed.speech import CORPUS, mulaw, prompt

# The sustained rate, as a share of what one core could take if packets cost nothing.
_LOAD = float(os.environ.get("LOAD", 0.6))
_BURST_CALLS, _SUSTAINED_CALLERS = 300, 300
# Not languages.csv, which the shipped model has learnt from.
MANIFESTS = CORPUS / "wild.csv", CORPUS / "accents.csv"


@contextmanager
def pinned(
    *flags: object, launcher: tuple[object, ...] = (BIN / "langid-server",)
) -> Iterator[Server]:
    cores = sorted(os.sched_getaffinity(0))
    with Server(*flags, launcher=("taskset", "-c", cores[0], *launcher)) as server:
        os.sched_setaffinity(0, cores[1:])
        try:
            yield server
        finally:
            os.sched_setaffinity(0, cores)


def cpu_seconds(server: Server) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def calls(
    server: Server, dialogues: Sequence[Dialogue], rate: float, for_seconds: float
) -> dict[str, Any]:
    callers = [
        Caller(in_packets(own.mulaw, PACKET_SAMPLES), own.clip.language, own.first_turn_seconds[0])
        for own in dialogues
    ]
    before = cpu_seconds(server)
    load = run_load(Endpoint(server.address), pb.CallConfig(), callers, rate, for_seconds, 0)
    figures = uvloop.run(load)
    admitted = figures["calls"] - figures["refused"]
    cpu_ms = round(1_000 * (cpu_seconds(server) - before) / admitted)
    return {**figures, "cpu_ms_a_call": cpu_ms, "megabytes": megabytes(server)}


def idle() -> Figures:
    with pinned() as server:
        yield "a foreign call a second", calls(server, Traffic(MANIFESTS).foreign(80), 1, 80)


def sustained() -> Figures:
    """The calls come as files first, which sets the rate and shows what their packets cost."""
    dialogues = Traffic(MANIFESTS).mixed(_SUSTAINED_CALLERS)
    with pinned() as server:
        before = cpu_seconds(server)
        for own in dialogues:
            server.stub.Identify(pb.IdentifyRequest(audio=own.mulaw, file_name="call.ulaw"))
        file_seconds = (cpu_seconds(server) - before) / len(dialogues)
        yield "CPU a file, ms", round(1_000 * file_seconds)
        rate = _LOAD / file_seconds
        yield f"{rate:.2f} calls a second for 5 minutes", calls(server, dialogues, rate, 300)


def overload() -> Figures:
    dialogues = Traffic(MANIFESTS).foreign(80)
    with pinned() as server:
        for rate in (4, 12):
            yield f"{rate} foreign calls a second", calls(server, dialogues, rate, 45)


def silent() -> Figures:
    with pinned() as server, ThreadPoolExecutor(1) as pool:
        flags, before = (
            ["--server", server.address, "--silent", 100, "--seconds", 14],
            megabytes(server),
        )
        load = pool.submit(command, "langid-server", "load", *flags, "--json")
        time.sleep(3)
        began = cpu_seconds(server)
        time.sleep(10)
        yield "share of a core", round((cpu_seconds(server) - began) / 10, 2)
        yield "MB a call", (megabytes(server) - before) / 100
        yield "100 calls", json.loads(load.result().stdout)


def workers() -> Figures:
    rates, speech = [], mulaw("fr", 5)
    for count in (1, 2):
        with Server("--workers", count) as server, ThreadPoolExecutor(8) as pool:

            def burst(server: Server = server, pool: ThreadPoolExecutor = pool) -> None:
                list(pool.map(server.results, [speech] * _BURST_CALLS, [8_000] * _BURST_CALLS))

            rates.append(round(_BURST_CALLS / seconds(burst), 2))
    yield "calls a second with one and two; ratio", (*rates, round(rates[1] / rates[0], 2))


def bridge() -> Figures:
    """What the bridge adds: from a snippet's last frame to its post, with votes that cost nothing.

    The server's own time, gRPC and the webhook are all counted against the bridge.
    """
    instant = (BIN / "python", "-m", "benchmarks.instant_server")
    frames = [frame(0x10, packet) for packet in in_packets(to_linear16(prompt("fr", 4.5)), 320)]
    with (
        pinned("--max-calls", 100, launcher=instant) as server,
        Receiver() as webhook,
        Bridge(server.address, webhook.url) as running,
    ):
        sent_at: dict[str, list[float]] = {}

        async def call(delay_seconds: float) -> None:
            await asyncio.sleep(delay_seconds)
            for _ in range(5):
                _, line = await asyncio.open_connection(*running.started["audiosocket"].split(":"))
                line.write(frame(0x01, (call_id := uuid4()).bytes))
                began, times = time.monotonic(), sent_at.setdefault(str(call_id), [])
                for number, own in enumerate(frames, 1):
                    await asyncio.sleep(began + number * PACKET_SECONDS - time.monotonic())
                    times.append(time.monotonic())
                    line.write(own)
                line.close()

        async def everyone() -> None:
            await asyncio.gather(*map(call, np.random.default_rng(0).uniform(0, 4.5, 50)))

        asyncio.run(everyone())
        delays = [
            post["at"]
            - sent_at[post["call_id"]][int(np.ceil(post["audio_seconds"] * 50 - 1e-6)) - 1]
            for post in webhook.posts
        ]
    yield "posts; p50 and p99, ms", (len(delays), *np.percentile(delays, [50, 99]).round(4) * 1_000)
