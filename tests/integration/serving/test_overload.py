"""A server under bursts of calls, uploads and large messages."""

import threading

import pytest

from langid.v1 import langid_pb2 as pb
from testbed.processes import eventually, requests
from tests.support.servers import ScriptedServer
from tests.support.synthetic import get_speech_path, read_mulaw


@pytest.fixture(scope="module")
def slow():
    """One worker, whose votes are scripted and take 50 ms."""
    flags = ["--workers", 1, "--vote-seconds", 1, "--idle-seconds", 3, "--max-calls", 1000]
    with ScriptedServer(*flags, env={"VOTE_SECONDS": "0.05"}) as server:
        yield server


def test_max_calls_never_raises_the_limit(slow):
    assert slow.metric("langid_max_calls") == 200


def test_callers_who_connect_together_and_then_speak_are_all_served(slow):
    """The last waits longer than both the deadline of a vote and the idle limit."""
    speaking, (config, *audio) = threading.Event(), requests(read_mulaw("fr", 4), 16_000)

    def caller():
        yield config
        speaking.wait(30)
        yield from audio

    calls = [slow.stub.StreamIdentify(caller(), timeout=90) for _ in range(100)]
    eventually(lambda: slow.metric("langid_active_calls") == 100)
    speaking.set()
    finals = [list(call)[-1].result for call in calls]
    assert {(own.language, own.end_reason) for own in finals} == {("fr", pb.END_REASON_DECIDED)}


def test_a_crowd_of_uploads_keeps_no_live_call_out(slow):
    request = pb.IdentifyRequest(audio=get_speech_path("fr").read_bytes())
    uploads = [slow.stub.Identify.future(request) for _ in range(210)]
    eventually(lambda: slow.metric("langid_active_calls") > 150)
    assert slow.results(read_mulaw("fr", 4))[-1].language == "fr"
    assert sum(not upload.done() for upload in uploads) > 100, "it went ahead of them"
    for upload in uploads:
        upload.cancel()
    eventually(lambda: slow.metric("langid_active_calls") == 0)
