import socket
import ssl
import sys
from contextlib import suppress
from uuid import UUID

import aiohttp
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from langid.audio.line import to_linear16
from serving.bridge.audiosocket import AudioSocketParser
from serving.bridge.events import Audio, HungUp, Started
from serving.clients.playback import in_packets
from testbed.phones import (
    SECRETS,
    TOKEN,
    Bridge,
    audio_frames,
    frame,
    over_websocket,
    signed,
    twilio_messages,
)
from testbed.processes import Process, command, eventually, free_port
from testbed.speech import ROOT
from tests.manual.fuzz import PARSERS
from tests.support.certificates import self_signed
from tests.support.loggers import saved
from tests.support.servers import ScriptedServer
from tests.support.synthetic import read_mulaw, read_speech


@pytest.fixture(scope="module")
def bridge(server, webhook):
    with Bridge(server.address, webhook.url) as running:
        yield running


def linear16(language, seconds=12, rate_hz=8000):
    return to_linear16(soxr.resample(read_speech(language, seconds), 8000, rate_hz))


@given(st.integers(1, 700))
def test_audiosocket_frames_parse_the_same_however_they_are_cut(size):
    stream = frame(1, bytes(16)) + frame(3, b"5") + frame(0x12, b"ab" * 300) + frame(0)
    parser = AudioSocketParser()
    events = [event for part in in_packets(stream, size) for event in parser.feed(part)]
    assert events == [Started(str(UUID(int=0))), Audio("linear16", 16_000, b"ab" * 300), HungUp()]


@pytest.mark.parametrize("protocol", PARSERS)
@given(st.binary(max_size=200))
def test_the_fuzz_targets_take_any_bytes(protocol, data):
    assert all(isinstance(event, Started | Audio | HungUp) for event in PARSERS[protocol](data))


@pytest.mark.parametrize(
    ("kind", "rate_hz", "piece"), [(0x10, 8000, 7), (0x15, 44_100, 1001), (0x18, 192_000, 10**7)]
)
def test_asterisk(bridge, webhook, kind, rate_hz, piece):
    line, call_id = bridge.dial()
    with line:
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = frame(3, b"#") + audio_frames(linear16("ru", 12, rate_hz), kind) + frame(0)
        for part in in_packets(stream, piece):
            line.sendall(part)
    [post] = webhook.about(call_id)
    assert (post["outcome"], post["language"]) == ("identified", "ru")
    assert eventually(lambda: bridge.logged("call", call_id=call_id))
    assert "#" not in "".join(bridge.lines)


@pytest.mark.parametrize("size", [160, 33])
def test_twilio_hears_the_inbound_track_alone(bridge, webhook, size):
    messages = twilio_messages(f"CA{size}", read_mulaw("fr", 12), read_mulaw("ru", 6), size)
    over_websocket(bridge, "/twilio", signed(bridge), messages)
    assert webhook.about(f"CA{size}")[0]["language"] == "fr"
    assert "*" not in "".join(bridge.lines)


@pytest.mark.parametrize(("rate", "size"), [(8000, 320), (16_000, 333)])
def test_freeswitch_gets_the_result_on_its_socket_too(bridge, webhook, rate, size):
    messages = [f'{{"call_id": "fs{rate}"}}', *in_packets(linear16("it", 15, rate), size)]
    [reply] = over_websocket(bridge, f"/freeswitch?rate={rate}", TOKEN, messages, replies=1)
    assert reply["language"] == "it" and reply.items() <= webhook.about(f"fs{rate}")[0].items()


def test_a_forged_signature_or_token_is_refused(bridge):
    for path, headers in [
        ("/twilio", signed(bridge, "forged")), ("/twilio", {}), ("/twilio", TOKEN),
        ("/freeswitch", {}), ("/freeswitch?token=%C3%A9", {}),
    ]:  # fmt: skip
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            over_websocket(bridge, path, headers, [])


def test_a_switch_is_posted_in_order_and_a_retry_keeps_its_id(bridge, webhook):
    webhook.statuses.append(500)
    line, call_id = bridge.dial()
    with line:
        line.sendall(audio_frames(linear16("en", 7) + linear16("ru")))
        failed, english, russian = webhook.about(call_id, 3)
    assert failed["id"] == english["id"] != russian["id"]
    assert [(p["language"], p["is_final"]) for p in (english, russian)] == [
        ("en", False),
        ("ru", True),
    ]


def test_a_stalled_webhook_holds_up_no_call(bridge, webhook):
    webhook.answering.clear()
    messages = ["stalled", *in_packets(linear16("en", 7) + linear16("ru"), 3200)]
    replies = over_websocket(bridge, "/freeswitch", TOKEN, messages, replies=2)
    assert replies[1]["language"] == "ru" and len({p["id"] for p in webhook.about("stalled")}) == 1
    webhook.answering.set()


def test_a_malformed_frame_closes_that_connection_alone(bridge, webhook):
    (good, good_id), (bad, bad_id) = bridge.dial(), bridge.dial()
    with good, bad:
        bad.sendall(b"GET / HTTP/1.1\r\n")
        [line] = eventually(lambda: bridge.logged("malformed", call_id=bad_id))
        assert "0x47" in line["error"] and eventually(lambda: bad.recv(9999) == b"")
        assert "0x47" in webhook.final(bad_id)["message"]
        good.sendall(audio_frames(linear16("fr")))
        assert webhook.about(good_id)[0]["language"] == "fr"
        assert good.recv(3) == b"\x10\x01\x40", "kept alive after the decision"
    over_websocket(bridge, "/twilio", signed(bridge), ["{"])
    assert eventually(lambda: bridge.logged("malformed", protocol="twilio"))


def test_a_file_header_sent_as_audio_gets_a_post_that_names_the_cause(bridge, webhook):
    line, call_id = bridge.dial()
    with line, suppress(OSError):
        line.sendall(audio_frames(saved(read_speech("fr", 8))))
    assert "WAV header" in webhook.final(call_id)["error"]


def test_a_dead_replica_is_replaced_and_with_none_the_call_is_untouched(webhook):
    with (
        ScriptedServer("--workers", 1) as first,
        ScriptedServer("--workers", 1) as second,
        Bridge(f"{first.address},{second.address}", webhook.url) as bridge,
    ):
        line, call_id = bridge.dial()
        with line:
            frames = audio_frames(linear16("ru"))
            line.sendall(frames[:20_000])
            [busy] = eventually(
                lambda: [s for s in (first, second) if s.metric("langid_active_calls")]
            )
            busy.process.kill()
            line.sendall(frames[20_000:])
            assert webhook.about(call_id)[0]["language"] == "ru"
        assert bridge.metric("langid_bridge_replays_total") >= 1
        first.process.kill()
        second.process.kill()
        line, call_id = bridge.dial()
        with line:
            assert webhook.about(call_id)[0]["waiting"]
            for _ in range(3):
                line.sendall(frames[:3230])
                assert line.recv(9999)
        assert set(webhook.final(call_id)) == {"call_id", "error", "id", "at"}


def test_tls_a_full_bridge_and_sigterm(server, webhook, tmp_path):
    cert, key = self_signed(tmp_path, "bridge")
    flags = ["--tls-cert", cert, "--tls-key", key, "--max-connections", 1, "--drain-seconds", 1]
    with Bridge(server.address, webhook.url, *flags) as bridge:
        tls, audio = ssl.create_default_context(cafile=cert), [linear16("fr")]
        assert over_websocket(bridge, "/freeswitch", TOKEN, audio, 1, tls)[0]["language"] == "fr"
        eventually(lambda: bridge.metric("langid_bridge_connections") == 0)
        line, call_id = bridge.dial()
        with line:
            line.sendall(audio_frames(linear16("en", 1.5)))
            eventually(lambda: bridge.metric("langid_bridge_connections") == 1)
            with suppress(OSError):
                bridge.dial()[0].close()
            eventually(lambda: bridge.logged("full"))
            assert bridge.stop() == 0
        assert webhook.about(call_id)[0]["ranking"][0]["language"] == "en"


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--audiosocket", "127.0.0.1:0"], {}, "LANGID_WEBHOOK_SECRET"),
        (["--websocket", "127.0.0.1:0"], {}, "LANGID_FREESWITCH_TOKEN"),
        (["--audiosocket", "0.0.0.0:0"], SECRETS, "--allow-plaintext"),
        (["--audiosocket", "127.0.0.1:0", "--confirm", "0.0.0.0:0"], SECRETS, "use TLS"),
    ],
)
def test_it_does_not_start_unprotected(flags, env, cause):
    done = command(
        "langid-server", "bridge", "--webhook", "http://127.0.0.1:9/", *flags, env=env, timeout=30
    )
    assert done.returncode == 1 and cause in done.stderr


def test_the_routing_example(server):
    port = free_port()
    with (
        Process(sys.executable, ROOT / "examples/route.py", port, env=SECRETS) as router,
        Bridge(server.address, f"http://127.0.0.1:{port}/") as bridge,
    ):
        for audio, queue in ((linear16("fr"), "french"), (bytes(16_000), "call-taker")):
            line, call_id = bridge.dial()
            with line:
                line.sendall(audio_frames(audio) + frame(0))
            expected = f"{call_id} {queue}\n"
            assert eventually(lambda expected=expected: expected in router.lines)
