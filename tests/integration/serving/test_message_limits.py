"""The server's memory under floods of large messages, each sender on its own connection."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from langid.v1 import langid_pb2 as pb
from testbed.processes import eventually, failure, requests
from tests.support.servers import MIB, ScriptedServer, get_peak_bytes
from tests.support.synthetic import read_mulaw

CONNECTION_COUNT = 40
SERVICE = "/langid.v1.LanguageIdentifier"
METHODS = [
    *(
        f"{SERVICE}/{name}"
        for name in pb.DESCRIPTOR.services_by_name["LanguageIdentifier"].methods_by_name
    ),
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
]
CONFIG, SMALL_PACKET = (request.SerializeToString() for request in requests(b"\xff" * 160))


def make_speech(size_bytes):
    return np.resize(np.frombuffer(read_mulaw("fr"), "u1"), size_bytes).tobytes()


def flood_server(server, method, messages):
    """Sends `messages` from every connection at once, and returns the set of status codes."""

    def send_messages(_):
        options = [("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(server.address, options) as channel:
            return failure(channel.stream_stream(method)(iter(messages), timeout=120))[0]

    with ThreadPoolExecutor(CONNECTION_COUNT) as pool:
        return set(pool.map(send_messages, range(CONNECTION_COUNT)))


@pytest.fixture
def flooded_server():
    """Ten calls stay open and silent throughout the test, and must then be identified."""
    resumed = threading.Event()

    def send_after_test():
        config, *audio = requests(read_mulaw("fr", 4))
        yield config
        resumed.wait(120)
        yield from audio

    with ScriptedServer("--workers", 2, "--idle-seconds", 120) as server:
        calls = [server.stub.StreamIdentify(send_after_test()) for _ in range(10)]
        eventually(lambda: server.metric("langid_active_calls") == 10)
        yield server
        resumed.set()
        finals = [list(call)[-1].result for call in calls]
    assert {(final.language, final.end_reason) for final in finals} == {
        ("fr", pb.END_REASON_DECIDED)
    }


def test_oversized_messages_are_rejected_before_they_are_buffered(flooded_server):
    message = pb.StreamIdentifyRequest(audio=bytes(8 * MIB)).SerializeToString()
    initial_bytes = get_peak_bytes(flooded_server.process.pid)
    for method in METHODS:
        assert flood_server(flooded_server, method, [message]) == {"RESOURCE_EXHAUSTED"}, method
    late = [CONFIG, SMALL_PACKET, message]
    assert flood_server(flooded_server, f"{SERVICE}/StreamIdentify", late) == {"RESOURCE_EXHAUSTED"}
    # One flood's messages come to 320 MiB.
    assert get_peak_bytes(flooded_server.process.pid) - initial_bytes < 64 * MIB


def test_the_largest_uploads_and_packets_are_all_served(flooded_server):
    audio = make_speech(4 * MIB - 100)
    upload = pb.IdentifyRequest(audio=audio, file_name="a.ulaw").SerializeToString()
    packet = pb.StreamIdentifyRequest(audio=audio).SerializeToString()
    initial_bytes = get_peak_bytes(flooded_server.process.pid)
    assert flood_server(flooded_server, f"{SERVICE}/Identify", [upload]) == {"OK"}
    assert flood_server(flooded_server, f"{SERVICE}/StreamIdentify", [CONFIG, packet]) == {"OK"}
    assert get_peak_bytes(flooded_server.process.pid) - initial_bytes < 800 * MIB


def test_a_flag_raises_the_limit_and_uploads_then_wait_for_a_slot():
    upload = pb.IdentifyRequest(audio=make_speech(32 * MIB - 100), file_name="a.ulaw")
    with ScriptedServer("--workers", 2, "--max-message-mib", 32) as server:
        initial_bytes = get_peak_bytes(server.process.pid)
        assert flood_server(server, f"{SERVICE}/Identify", [upload.SerializeToString()]) == {"OK"}
        # All at once would take 3,840 MiB: each is in memory three times as it is parsed.
        assert get_peak_bytes(server.process.pid) - initial_bytes < 800 * MIB
