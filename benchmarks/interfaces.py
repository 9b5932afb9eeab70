"""Each way in, on small and large inputs."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import soxr

import langid
from benchmarks.traffic import Traffic
from langid.api import Identifier
from langid.audio.line import to_linear16
from langid.data.corpus import clip_seconds, read_clip
from langid.data.manifest import read_manifest
from langid.loading import open_vad
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES
from langid.v1 import langid_pb2 as pb
from serving.clients.playback import in_packets
from testbed.processes import Server, command
from testbed.speech import CORPUS, mulaw, prompt, prompt_file, write

Figures = Iterator[tuple[str, object]]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        assert not getattr(work(), "returncode", 0)
        times.append(time.perf_counter() - began)
    return round(float(np.median(times)), 3)


def megabytes(server: Server) -> int:
    return round(int(psutil.Process(server.process.pid).memory_info().rss) / 1e6)


def _live(
    identifier: Identifier, audio: bytes, packet_bytes: int, encoding: str, **options: Any
) -> None:
    call = identifier.start_call(encoding, **options)
    for packet in in_packets(audio, packet_bytes):
        call.feed(packet)
    call.hang_up()


def starts() -> Figures:
    for name in ("langid", "langid-server", "langid-eval"):
        yield f"{name} --help, s", seconds(partial(command, name, "--help"))
    yield "one file, s", seconds(partial(command, "langid", "identify", prompt_file("fr")))
    for _ in range(3):
        began = time.perf_counter()
        with Server("--workers", 1) as server:
            yield (
                "start to serving, s; MB",
                (round(time.perf_counter() - began, 2), megabytes(server)),
            )


def files() -> Figures:
    with TemporaryDirectory() as folder:
        hiss = np.random.default_rng(0).normal(0, 1e-3, 3_600 * 8_000).astype("f")
        hours = {"speech": np.resize(prompt("en"), len(hiss)), "hiss": hiss}
        for name, audio in hours.items():
            path = write(Path(folder, f"{name}.wav"), audio)
            yield f"an hour of {name}, s", seconds(partial(command, "langid", "identify", path), 1)
        # Short, so that the cost of each file shows beside that of its vote.
        paths = [
            write(Path(folder, f"{n}.wav"), prompt("fr")[8 * n :][:6_000]) for n in range(5_000)
        ]
        for count in (500, 5_000):
            identify = partial(command, "langid", "identify", *paths[:count], timeout=1_800)
            yield f"{count} files of 0.75 s, s", seconds(identify, 1)


def streams() -> Figures:
    with Server("--workers", 1, "--max-message-mib", 32) as server:
        wide = to_linear16(soxr.resample(prompt("fr"), 8_000, 48_000))
        linear = {"encoding": pb.ENCODING_LINEAR16, "sample_rate_hertz": 48_000}
        upload = pb.IdentifyRequest(audio=prompt_file("fr").read_bytes())
        hour = np.resize(np.frombuffer(mulaw("fr"), "u1"), 3_600 * 8_000).tobytes()
        long_upload = pb.IdentifyRequest(audio=hour, file_name="call.ulaw")
        yield "unary, s", seconds(partial(server.stub.Identify, upload))
        yield "unary, an hour's file, s", seconds(partial(server.stub.Identify, long_upload))
        yield "20 ms packets, s", seconds(partial(server.results, mulaw("fr"), 160))
        yield "1-byte packets, s", seconds(partial(server.results, mulaw("fr", 4), 1), 1)
        yield "1 MB packets, s", seconds(partial(server.results, hour[: 2**22], 2**20))
        yield "48 kHz, s", seconds(partial(server.results, wide, 1_920, **linear))
        for minutes in (6, 60):
            audio = hour[: minutes * 60 * 8_000]
            call = partial(server.results, audio, 8_000, timeout=900, keep_listening=True)
            yield f"keep_listening for {minutes} min, s; MB", (seconds(call, 1), megabytes(server))


def python() -> Figures:
    one_file = f"import langid; langid.identify('{prompt_file('fr')}')"
    for code in ("pass", "import langid", "import langid; langid.load()", one_file):
        yield f"python -c {code!r}, s", seconds(partial(command, "python", "-c", code), 5)
    identifier = langid.load()
    yield "identify, s", seconds(partial(langid.identify, prompt_file("fr")), 5)

    live = partial(_live, identifier, encoding="mulaw")
    hour = np.resize(np.frombuffer(mulaw("fr"), "u1"), 3_600 * 8_000).tobytes()
    yield "20 ms packets, s", seconds(partial(live, mulaw("fr"), 160), 5)
    yield "1-byte packets, s", seconds(partial(live, mulaw("fr", 4), 1))
    yield "an hour in one packet, s", seconds(partial(live, hour, len(hour)))
    for minutes in (1, 10):
        call = partial(live, hour[: minutes * 60 * 8_000], 160, keep_listening=True)
        yield f"keep_listening for {minutes} min, s", seconds(call, 1)


def dialogues() -> Figures:
    """Simulated calls in 20 ms packets, in Python and through gRPC."""
    accents, identifier = read_manifest(CORPUS / "accents.csv"), langid.load()
    cast = Cast([partial(read_clip, clip) for clip in accents[10:50]])
    stage = partial(cast.call, vad=open_vad(), random=np.random.default_rng(0))
    french = stage(SCENES["echo"], prompt("fr")).sides
    english = np.hstack([stage(SCENES["mono-mix"], read_clip(c)).sides for c in accents[:4]])
    calls = {
        "French, one channel": (french[:1], 0),
        "French, two channels, the caller's named": (french, 1),
        "French, two channels": (french, 0),
        "English, both sides mixed, to the speech limit": (english[:1], 0),
    }

    with Server("--workers", 1) as server:
        for name, (sides, caller) in calls.items():
            audio, count = to_linear16(sides.T), len(sides)
            served = partial(
                server.results, audio, 320 * count, encoding=pb.ENCODING_LINEAR16,
                channel_count=count, caller_channel=caller,
            )  # fmt: skip
            live = partial(
                _live, identifier, audio, 320 * count, "linear16", channel_count=count,
                caller_channel=caller,
            )  # fmt: skip
            yield f"{name}, s", (seconds(live), seconds(served))


def long_calls() -> Figures:
    """Simulated English dialogues of three minutes, each with four callers in turn."""
    identifier, parts = langid.load(), Traffic([CORPUS / "accents.csv"]).english(40)
    calls = [
        b"".join(own.mulaw for own in parts[start : start + 4]).ljust(180 * 8_000, b"\xff")[
            : 180 * 8_000
        ]
        for start in range(0, len(parts), 4)
    ]
    began = time.process_time()
    for audio in calls:
        _live(identifier, audio, 160, "mulaw")
    yield "CPU a call, ms", round(1_000 * (time.process_time() - began) / len(calls))


def adapt() -> Figures:
    clips = [clip for clip in read_manifest(CORPUS / "train.csv") if clip.language == "yue"]
    with TemporaryDirectory() as folder:
        (recordings := Path(folder, "recordings")).mkdir()
        for clip in clips[: np.searchsorted(np.cumsum([*map(clip_seconds, clips)]), 300)]:
            (recordings / clip.path.name).symlink_to(clip.path)
        run = partial(command, "langid", "adapt", "yue", recordings, "--out", Path(folder, "model"))
        yield "five minutes of recordings, s", seconds(run, 1)
