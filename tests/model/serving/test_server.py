"""The default model's results through the server depend on neither packet size nor load."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from langid.audio.codecs import decode
from langid.audio.line import to_linear16
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import from_message
from testbed.speech import mulaw, prompt
from tests.support.helpers import judged


def test_a_stream_gives_what_the_library_gives(real_server, model):
    *interim, final = real_server.results(
        mulaw("en"), 160, call_id="a", top=500, max_speech_seconds=15
    )
    assert from_message(final) == judged(model, decode(mulaw("en"), "mulaw"), max_speech_seconds=15)
    assert [result.votes for result in interim] == list(range(1, final.votes))
    assert not any(result.is_final for result in interim)
    assert (final.call_id, final.model) == ("a", model.identity)


@pytest.mark.parametrize("rate_hz", [8000, 22_050, 48_000])
def test_linear16_at_any_rate_in_packets_that_split_samples(real_server, rate_hz):
    audio = to_linear16(soxr.resample(prompt("ru"), 8000, rate_hz))
    config = {"encoding": pb.ENCODING_LINEAR16, "sample_rate_hertz": rate_hz}
    results = real_server.results(audio, 1001, **config)
    assert results[-1].language == "ru" and results == real_server.results(audio, 2**20, **config)


@settings(max_examples=8)
@given(st.integers(7, 40_000))
def test_packet_size_changes_nothing(real_server, size):
    assert real_server.results(mulaw("fr", 2.7), size) == real_server.results(mulaw("fr", 2.7))


def test_other_calls_change_nothing(real_server):
    tags = ["fr", "ru", "it"]
    alone = [real_server.results(mulaw(tag), call_id=tag) for tag in tags]
    with ThreadPoolExecutor(12) as pool:
        together = pool.map(lambda tag: real_server.results(mulaw(tag), call_id=tag), tags * 4)
    assert list(together) == alone * 4
