"""The Python API with a scripted scorer."""

from dataclasses import replace

import numpy as np
import pytest
import soxr

import langid
from langid.audio.line import to_linear16
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import from_message
from serving.clients.playback import in_packets
from testbed.processes import command
from tests.support.loggers import saved
from tests.support.synthetic import get_speech_path, read_mulaw, read_speech


@pytest.fixture(scope="module")
def identifier(model):
    return langid.Identifier(model)


def played(call, audio, packet_bytes):
    results = [result for packet in in_packets(audio, packet_bytes) for result in call.feed(packet)]
    return results if call.is_over else [*results, call.hang_up()]


@pytest.mark.parametrize(
    ("language", "options"),
    [
        ("fr", {}),
        ("en", {"max_speech_seconds": 7, "top": 2}),
        ("ru", {"keep_listening": True, "candidates": ["ru", "uk"], "profile": "flat"}),
    ],
)
def test_a_live_call_gives_what_the_server_sends(identifier, server, language, options):
    audio = to_linear16(soxr.resample(read_speech(language, 10), 8000, 16_000))
    sent = server.results(audio, encoding=pb.ENCODING_LINEAR16, sample_rate_hertz=16_000, **options)
    sent = [from_message(message) for message in sent]
    for packet_bytes in (33, len(audio)):
        results = played(identifier.start_call("linear16", 16_000, **options), audio, packet_bytes)
        assert results[-1] == sent[-1] and results[-1].language == language
        assert results[:-1] == sent[: len(results) - 1]


def test_a_live_call_takes_two_channels(identifier):
    audio = to_linear16(np.stack([read_speech("en", 8), read_speech("fr", 8)], axis=1))
    for caller_channel, language in ((None, "fr"), (1, "en")):
        call = identifier.start_call("linear16", channel_count=2, caller_channel=caller_channel)
        assert played(call, audio, 333)[-1].language == language


def test_a_call_that_is_over_ignores_audio_and_keeps_its_result(identifier):
    call = identifier.start_call("mulaw")
    final = call.feed(read_mulaw("fr"))[-1]
    assert call.is_over and final.is_final and final.language == "fr"
    assert call.feed(read_mulaw("ru")) == [] and call.hang_up() == final == call.hang_up()


def test_a_call_with_no_audio_has_no_speech(identifier):
    assert identifier.start_call("alaw").hang_up() == replace(
        langid.Result("no_speech"), is_final=True, end_reason="hung_up"
    )


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda own: own.identify("missing.wav"), "cannot open"),
        (lambda own: own.identify(get_speech_path("fr"), candidates=["Frnch"]), "French"),
        (lambda own: own.identify(get_speech_path("fr"), channel=0), "no channel 0"),
        (lambda own: own.identify(get_speech_path("fr"), top=0), "top"),
        (lambda own: own.start_call("mp3"), "mulaw, alaw, linear16"),
        (lambda own: own.start_call("mulaw", 8), "8000 to 48000"),
        (lambda own: own.start_call("mulaw", max_wait_seconds=0), "wait limit"),
        (lambda own: own.start_call("linear16").feed(read_speech("fr")), "bytes, not ndarray"),
        (
            lambda own: own.start_call("linear16").feed(saved(read_speech("fr"))),
            "WAV header",
        ),
    ],
)
def test_a_mistake_names_its_cause(identifier, mistake, cause):
    with pytest.raises(langid.InputError, match=cause):
        mistake(identifier)


def test_importing_the_package_loads_no_library():
    code = "import sys, langid; print({'numpy', 'av', 'onnxruntime', 'grpc'} & set(sys.modules))"
    assert command("python", "-c", code).stdout == "set()\n"
