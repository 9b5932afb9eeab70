"""SIPREC through a real bridge: what sessions cost and leave, and what a bad network changes."""

import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import psutil

from benchmarks.interfaces import Figures
from benchmarks.load import MANIFESTS
from benchmarks.traffic import Traffic
from langid.audio.line import Samples
from langid.data.corpus import read_clip
from langid.data.manifest import Clip, read_manifest
from langid.simulation.cast import Cast
from testbed.phones import Bridge, Receiver
from testbed.processes import ANY_PORT, BIN, Server, eventually
from testbed.rtp import Timed, both, impaired, packets_of
from testbed.senders import audio_line, sdp
from testbed.sip import Sender
from testbed.speech import CORPUS, prompt

_SESSIONS, _SESSION_SECONDS = 100, 20
_LEAK_ROUNDS, _ROUND_SESSIONS = 12, 500
_LOSS_CALLS, _CALLS_AT_ONCE = 200, 30


@contextmanager
def _running(vote_language: str = "", *flags: object) -> Iterator[tuple[Bridge, Receiver]]:
    """With a language, every vote is for it and costs nothing."""
    instant = BIN / "python", "-m", "benchmarks.instant_server"
    launcher = instant if vote_language else (BIN / "langid-server",)
    with (
        Server(launcher=launcher, env={"VOTE_LANGUAGE": vote_language}) as server,
        Receiver() as webhook,
        Bridge(server.address, webhook.url, "--siprec", ANY_PORT, *flags) as bridge,
    ):
        yield bridge, webhook


def siprec_cost() -> Figures:
    """The calls are in the local language, so that no decision ends the bridge's work."""
    for name, kind in (("G.711", 0), ("G.722", 9), ("G.729", 18)):
        voice = prompt("en", _SESSION_SECONDS)
        packets = sorted(own for side in (0, 1) for own in packets_of(voice, side, kind))
        with _running("en") as (bridge, webhook), ExitStack() as stack:
            address, process = bridge.started["siprec"], psutil.Process(bridge.process.pid)
            senders = [stack.enter_context(Sender(address)) for _ in range(_SESSIONS)]
            for sender in senders:
                sender.invite(sdp(*(audio_line(side, formats=str(kind)) for side in (1, 2))))
            began_at, began_cpu = time.monotonic(), sum(process.cpu_times()[:2])
            for packet in packets:
                time.sleep(max(began_at + packet.seconds - time.monotonic(), 0))
                for sender in senders:
                    sender.send(packet)
            seconds = time.monotonic() - began_at
            cores = (sum(process.cpu_times()[:2]) - began_cpu) / seconds
            for sender in senders:
                sender.ask("BYE")
            heard = [webhook.final(sender.call_id, 150)["audio_seconds"] for sender in senders]
            yield name, {
                "cores": round(cores, 2), "MB": process.memory_info().rss // 10**6,
                "seconds": round(seconds, 1), "seconds heard": (min(heard), max(heard)),
            }  # fmt: skip


def siprec_delay() -> Figures:
    """From the packet that completes a snippet to its post, with votes that cost nothing."""

    def delay_seconds(packets: list[Timed], number: int) -> float:
        time.sleep(number * 0.107)
        with Sender(bridge.started["siprec"]) as sender:
            sender.invite()
            began_at = time.monotonic()
            sender.play(packets, speed=1)
            sender.ask("BYE")
        post = webhook.final(sender.call_id)
        return float(post["at"] - began_at - (post["audio_seconds"] - 1e-6) // 0.02 * 0.02)

    clean, random = both([prompt("fr", 5), prompt("en", 5)]), np.random.default_rng(0)
    with _running("fr") as (bridge, webhook), ThreadPoolExecutor(50) as pool:
        for name, loss in (("clean", 0), ("lossy", 0.05)):
            sent = [impaired(clean, random, loss, jitter_seconds=0) for _ in range(50)]
            calls = [pool.submit(delay_seconds, own, number) for number, own in enumerate(sent)]
            delays = np.percentile([call.result() for call in calls], [50, 100])
            yield f"{name}; p50 and max, ms", (1_000 * delays).round().tolist()


def siprec_leaks() -> Figures:
    """Half on TCP, and one in ten is dropped by its sender with no BYE."""
    packets = both([prompt("fr", 2), prompt("en", 2)])

    def session(number: int) -> None:
        with Sender(bridge.started["siprec"], "TCP" if number % 2 else "UDP") as sender:
            assert sender.invite().status == 200
            sender.play(packets, speed=4)
            if number % 20 > 1:
                sender.ask("BYE")

    running = _running("fr", "--siprec-quiet-seconds", 2)
    with running as (bridge, webhook), ThreadPoolExecutor(20) as pool:
        yield "at the start", _held_by(bridge)
        for _ in range(_LEAK_ROUNDS):
            list(pool.map(session, range(_ROUND_SESSIONS)))
            eventually(lambda: not bridge.metric("langid_bridge_connections"), 150)
            time.sleep(1)
            yield f"after {sum(post['is_final'] for post in webhook.posts)}", _held_by(bridge)


def _held_by(bridge: Bridge) -> dict[str, float]:
    process = psutil.Process(bridge.process.pid)
    table = subprocess.check_output([BIN / "python", "-m", "asyncio", "ps", str(process.pid)])
    return {
        "UDP sockets": len(process.net_connections("udp")),
        "files": process.num_fds(),
        "tasks": len({row.split()[1] for row in table.splitlines()[2:]}),
        "MB": round(process.memory_info().rss / 10**6, 1),
    }


def siprec_loss() -> Figures:
    """Two-sided dialogues, half of them foreign, each clean and then over a bad network."""
    english = [clip for clip in read_manifest(CORPUS / "accents.csv") if clip.language == "en"]
    traffic = Traffic(MANIFESTS, cast=Cast([partial(_read, clip) for clip in english]))
    calls = [*traffic.english(_LOSS_CALLS // 2), *traffic.foreign(_LOSS_CALLS // 2)]
    calls = [calls[place] for place in np.random.default_rng(0).permutation(_LOSS_CALLS)]

    def decision(packets: Sequence[Timed]) -> str:
        with Sender(bridge.started["siprec"]) as sender:
            sender.invite()
            sender.play(packets, speed=1)
            sender.ask("BYE")
        post = webhook.final(sender.call_id, 150)
        return str(post["language"] or post["outcome"])

    def pair(number: int) -> tuple[str, str]:
        packets = both(calls[number].sides)
        return decision(packets), decision(impaired(packets, np.random.default_rng(number)))

    with _running() as (bridge, webhook), ThreadPoolExecutor(_CALLS_AT_ONCE) as pool:
        pairs = list(pool.map(pair, range(_LOSS_CALLS)))
    tags = [call.clip.language for call in calls]
    yield "the same, of", (sum(clean == lossy for clean, lossy in pairs), len(pairs))
    for name, found in zip(("clean", "lossy"), zip(*pairs, strict=True), strict=True):
        yield name, Counter(map(_verdict, found, tags, strict=True))
    differing = [(tag, *own) for tag, own in zip(tags, pairs, strict=True) if own[0] != own[1]]
    yield "differing: spoken, clean, lossy", differing


def _read(clip: Clip, random: np.random.Generator) -> Samples:
    return read_clip(clip)


def _verdict(found: str, spoken: str) -> str:
    if found in ("undecided", "other_language", "no_speech"):
        return found
    return "right" if found == spoken else "wrong"
