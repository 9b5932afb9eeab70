"""While a call is up, a bridge's answer may be late but is never absent."""

import shutil
import signal
import socket
import socketserver
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from examples.client import identify
from langid.audio.line import to_linear16
from serving.bridge.buffer import SECOND_BYTES, ReplayBuffer
from testbed.phones import SECRETS, Bridge, audio_frames, frame
from testbed.processes import ANY_PORT, command, eventually, free_port, requests
from testbed.speech import silence
from tests.support.certificates import self_signed
from tests.support.servers import ScriptedServer
from tests.support.synthetic import read_mulaw, read_speech


def frames(*parts):
    return audio_frames(to_linear16(np.concatenate(parts)))


def dialled(stack, bridge, audio=b""):
    line, call_id = bridge.dial()
    stack.enter_context(line).sendall(audio)
    return line, call_id


def busy(*replicas):
    return eventually(lambda: [own for own in replicas if own.metric("langid_active_calls")])[0]


@given(st.lists(st.integers(0, 20 * SECOND_BYTES), max_size=5), st.integers(0, 10**6))
def test_the_buffer_gives_back_what_it_was_given_from_any_position(sizes, start):
    buffer, parts = ReplayBuffer(), [np.random.default_rng(n).bytes(n) for n in sizes]
    for part in parts:
        buffer.add(part)
    read = b""
    while packet := buffer.read(start + len(read))[1]:
        read += packet
    assert read == b"".join(parts)[start:]


def test_after_a_long_hold_the_buffer_is_bounded_and_still_has_the_speech():
    buffer, speech = ReplayBuffer(), to_linear16(read_speech("fr", 5))
    buffer.add(bytes(7 * SECOND_BYTES) + speech + bytes(600 * SECOND_BYTES))
    kept, position = {}, 0
    while position < buffer.end_bytes:
        start, kept[start] = buffer.read(position)
        position = start + len(kept[start])
    assert len(kept) == 120
    assert b"".join(kept[second * SECOND_BYTES] for second in range(7, 12)) == speech


def test_a_call_waits_out_a_full_server_and_then_outlives_its_replica(stack, webhook):
    full = stack.enter_context(ScriptedServer("--workers", 1, "--max-calls", 1))
    spare_address = f"127.0.0.1:{free_port()}"
    bridge = stack.enter_context(Bridge(f"{full.address},{spare_address}", webhook.url))
    holder = full.held_open(requests(b""))
    busy(full)
    line, call_id = dialled(stack, bridge, frames(silence(1)))
    [waiting] = webhook.about(call_id)
    assert (waiting["waiting"], waiting["outcome"], waiting["is_final"]) == (
        True,
        "undecided",
        False,
    )
    holder.cancel()
    eventually(lambda: full.logged("call", status="CANCELLED"))
    busy(full).process.kill()
    stack.enter_context(ScriptedServer("--workers", 1, listen=spare_address))
    line.sendall(frames(read_speech("ru")))
    final = webhook.final(call_id)
    assert (final["language"], final["end_reason"]) == ("ru", "decided")


def test_a_drain_before_the_caller_speaks_is_replayed(stack, server, webhook):
    draining = stack.enter_context(ScriptedServer("--workers", 1, "--drain-seconds", 0.5))
    bridge = stack.enter_context(Bridge(f"{draining.address},{server.address}", webhook.url))
    line, call_id = dialled(stack, bridge, frames(silence(1)))
    assert busy(draining).stop() == 0
    assert eventually(lambda: draining.logged("call", call_id=call_id, end_reason="stopping"))
    line.sendall(frames(read_speech("fr")))
    assert [post["language"] for post in webhook.about(call_id)] == ["fr"]


@pytest.fixture(scope="module")
def impatient(webhook):
    with (
        ScriptedServer("--workers", 1, "--idle-seconds", 2, "--stream-seconds", 200) as server,
        Bridge(server.address, webhook.url) as bridge,
    ):
        yield server, bridge


def test_speech_after_a_hold_with_no_frames_is_heard(stack, impatient, webhook):
    server, bridge = impatient
    line, call_id = dialled(stack, bridge, frames(read_speech("en", 7)))
    eventually(lambda: server.logged("call", call_id=call_id, end_reason="idle"))
    line.sendall(frames(read_speech("ru")))
    assert [post["language"] for post in webhook.about(call_id, 2)] == ["en", "ru"]


@pytest.mark.parametrize(
    ("before", "after", "language"), [(None, "fr", "fr"), ("en", None, "en"), ("en", "ru", "ru")]
)
def test_minutes_of_silence_lose_nothing_even_past_the_servers_limit(
    stack, impatient, webhook, before, after, language
):
    line, call_id = dialled(stack, impatient[1], frames(read_speech(before, 7)) if before else b"")
    if before:
        webhook.about(call_id)
    for _ in range(5):
        line.sendall(frames(silence(50)))
        time.sleep(0.2)
    line.sendall((frames(read_speech(after)) if after else b"") + frame(0))
    final = webhook.final(call_id)
    assert final["language"] == language and final["audio_seconds"] > 250


def test_a_turn_ends_when_its_frames_stop(stack, server, webhook):
    """With silence suppression, no pause follows the speech."""
    bridge = stack.enter_context(Bridge(server.address, webhook.url))
    votes = server.metric("langid_vote_latency_seconds_count")
    dialled(stack, bridge, frames(read_speech("en", 1.3)))
    assert eventually(lambda: server.metric("langid_vote_latency_seconds_count") > votes, 15)


def test_a_hung_replica_gets_no_more_calls(stack, server, webhook, tmp_path):
    env = {"FAULT_PATH": str(tmp_path / "f")}
    hung = stack.enter_context(ScriptedServer("--workers", 1, "--vote-seconds", 1, env=env))
    bridge = stack.enter_context(Bridge(f"{hung.address},{server.address}", webhook.url))
    (tmp_path / "f").write_text("hang")

    def call():
        assert (
            webhook.final(dialled(stack, bridge, frames(read_speech("fr")))[1])["language"] == "fr"
        )

    call()
    assert not hung.is_serving()
    started = hung.metric("grpc_server_started_total")
    for _ in range(4):
        call()
    assert hung.metric("grpc_server_started_total") == started


def test_at_shutdown_every_call_gets_a_post_though_the_server_is_frozen(stack, webhook):
    frozen = stack.enter_context(ScriptedServer("--workers", 1))
    bridge = stack.enter_context(Bridge(frozen.address, webhook.url, "--drain-seconds", 0.5))
    _, named = dialled(stack, bridge, frames(read_speech("en", 7)))
    webhook.about(named)
    frozen.process.send_signal(signal.SIGSTOP)
    _, unheard = dialled(stack, bridge, frames(read_speech("fr", 5)))
    eventually(lambda: bridge.metric("langid_bridge_calls_total") == 2)
    assert bridge.stop() == 0
    final = webhook.final(named)
    assert (final["language"], final["end_reason"]) == ("en", "stopping")
    assert "no server answered" in webhook.final(unheard)["error"]
    assert all(line.startswith("{") for line in bridge.lines) and not bridge.logged("library")


@pytest.mark.parametrize(
    ("flags", "is_up", "cause"),
    [
        (["--candidates", "Rusian"], False, "Rusian"),
        (["--candidates", "Navajo"], True, "does not know Navajo"),
        (["--profile", "north"], True, "unknown profile"),
    ],
)
def test_a_wrong_setting_stops_the_start(server, flags, is_up, cause):
    address = server.address if is_up else f"127.0.0.1:{free_port()}"
    done = command(
        "langid-server", "bridge", "--server", address, "--webhook", "http://127.0.0.1:9/",
        "--audiosocket", ANY_PORT, "--metrics", ANY_PORT, *flags, env=SECRETS, timeout=30,
    )  # fmt: skip
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_the_bridge_follows_rotated_tls_files_and_keeps_its_calls(stack, webhook, tmp_path):
    (cert, key), old, new = (self_signed(tmp_path, name) for name in ("server", "old", "new"))
    trusted = shutil.copy(old[0], tmp_path / "trusted.pem")
    server = stack.enter_context(
        ScriptedServer(
            "--workers", 1, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", trusted
        )
    )
    flags = ["--server-ca", cert, "--client-cert", old[0], "--client-key", old[1]]
    bridge = stack.enter_context(Bridge(server.address, webhook.url, *flags))
    line, early = dialled(stack, bridge, frames(silence(1)))
    busy(server)
    for source, target in ((new[0], trusted), *zip(new, old, strict=True)):
        shutil.copy(source, target)
    eventually(lambda: bridge.logged("tls_reloaded"))
    line.sendall(frames(read_speech("fr")))
    late = dialled(stack, bridge, frames(read_speech("ru")))[1]
    assert [webhook.final(own)["language"] for own in (early, late)] == ["fr", "ru"]
    assert bridge.metric("langid_bridge_replays_total") == 0


class Mute(grpc.GenericRpcHandler):
    """As a proxy whose replica is frozen: it answers pings and takes calls, and says nothing."""

    def service(self, details):
        if details.method.endswith("StreamIdentify"):
            return grpc.stream_stream_rpc_method_handler(self.listen)

    def listen(self, requests, context):
        ended = threading.Event()
        if context.add_callback(ended.set):
            ended.wait(30)
        yield from ()


def test_a_replica_that_takes_a_call_and_says_nothing_is_left(stack, server, webhook):
    mute = grpc.server(stack.enter_context(ThreadPoolExecutor(4)), [Mute()])
    port = mute.add_insecure_port(ANY_PORT)
    mute.start()
    stack.callback(mute.stop, 0)
    servers = f"127.0.0.1:{port},{server.address}"
    bridge = stack.enter_context(Bridge(servers, webhook.url, "--answer-timeout-seconds", 2))
    _, call_id = dialled(stack, bridge, frames(read_speech("fr")))
    assert webhook.final(call_id)["language"] == "fr" and webhook.about(call_id)[0]["waiting"]


class Dns(socketserver.BaseRequestHandler):
    """Answers a query for A records with the server's `hosts`, and any other with none."""

    def handle(self):
        query, line = self.request
        question = query[12 : query.index(0, 12) + 5]
        hosts = self.server.hosts if question[-4:-2] == b"\0\1" else []
        header = query[:2] + struct.pack(">5H", 0x8180, 1, len(hosts), 0, 0)
        answers = (struct.pack(">3HIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(h) for h in hosts)
        line.sendto(header + question + b"".join(answers), self.client_address)


def test_a_replica_added_behind_a_name_gets_calls_and_old_calls_go_on(stack, webhook):
    dns = stack.enter_context(socketserver.UDPServer(("127.0.0.1", 0), Dns))
    dns.hosts, port = ["127.0.0.2"], free_port()
    threading.Thread(target=dns.serve_forever, daemon=True).start()
    stack.callback(dns.shutdown)
    flags = ["--workers", 1, "--connection-age-seconds", 3]
    first, second = (
        stack.enter_context(ScriptedServer(*flags, listen=f"127.0.0.{n}:{port}")) for n in (2, 3)
    )
    name = f"dns://127.0.0.1:{dns.server_address[1]}/langid.test.:{port}"
    bridge = stack.enter_context(Bridge(name, webhook.url))
    line, early = dialled(stack, bridge, frames(silence(1)))
    busy(first)
    dns.hosts = ["127.0.0.2", "127.0.0.3"]
    eventually(lambda: dialled(stack, bridge, frame(0)) and second.logged("call"), 15)
    line.sendall(frames(read_speech("fr")))
    assert webhook.final(early)["language"] == "fr"
    assert len(eventually(lambda: first.logged("call", call_id=early))) == 1


def test_the_example_client_replays_a_call_that_a_drain_cut_short(stack, server):
    draining = stack.enter_context(ScriptedServer("--workers", 1, "--drain-seconds", 0.5))
    channel = stack.enter_context(
        grpc.insecure_channel(f"ipv4:{draining.address},{server.address}")
    )

    def packets():
        yield b"\xff" * 8000
        busy(draining).stop()
        yield read_mulaw("fr")

    assert identify(channel, packets()).language == "fr"
    assert eventually(lambda: draining.logged("call", end_reason="stopping"))
