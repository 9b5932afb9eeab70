import json

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from langid.audio.codecs import encode
from langid.audio.line import to_linear16
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import from_message
from testbed.processes import command, eventually, failure, requests
from testbed.speech import silence, write
from tests.support.helpers import judged
from tests.support.loggers import saved
from tests.support.servers import ScriptedServer
from tests.support.synthetic import get_speech_path, read_mulaw, read_speech

INVALID = "INVALID_ARGUMENT"


@pytest.mark.parametrize(("caller_channel", "language"), [(0, "ru"), (1, "en"), (2, "ru")])
def test_two_channels_give_what_the_file_gives(server, model, caller_channel, language):
    sides = np.stack(
        [np.append(read_speech("en", 6), silence(14)), np.append(silence(7), read_speech("ru", 13))]
    )
    config = {
        "encoding": pb.ENCODING_LINEAR16,
        "channel_count": 2,
        "caller_channel": caller_channel,
    }
    results = server.results(to_linear16(sides.T), 1001, top=500, **config)
    assert results[-1].language == language
    assert from_message(results[-1]) == judged(model, *sides, channel=caller_channel or None)
    assert results == server.results(to_linear16(sides.T), 2**20, top=500, **config)
    wide = to_linear16(soxr.resample(sides.T, 8000, 16_000))
    assert server.results(wide, sample_rate_hertz=16_000, **config)[-1].language == language


def test_alaw(server):
    audio = encode(read_speech("fr"), "alaw")
    assert server.results(audio, encoding=pb.ENCODING_ALAW)[-1].language == "fr"


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["config", "audio", "empty"]), max_size=5))
def test_only_a_config_and_then_audio_is_in_order(server, order):
    config, audio = requests(b"\xff" * 160)
    kinds = {"config": config, "audio": audio, "empty": pb.StreamIdentifyRequest()}
    call = server.stub.StreamIdentify(iter([kinds[kind] for kind in order]), timeout=30)
    if order[:1] == ["config"] and order.count("config") == 1:
        assert [(r.result.outcome, r.result.is_final) for r in call] == [
            (pb.OUTCOME_NO_SPEECH, True)
        ]
    else:
        code, message = failure(call)
        assert code == INVALID and "config" in message


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"encoding": 0}, "encoding"),
        ({"channel_count": 3}, "channel_count must be 1 or 2"),
        ({"caller_channel": 2}, "no channel 2"),
        ({"encoding": 99}, "encoding"),
        ({"sample_rate_hertz": 8}, "sample_rate_hertz"),
        ({"candidates": ["Rusian"]}, "Russian (ru)"),
        ({"profile": "langid/profiles/us.toml"}, "unknown profile"),
        ({"max_speech_seconds": float("nan")}, "speech limit"),
        ({"call_id": "x" * 1000}, "call_id"),
    ],
)
def test_a_bad_config_names_its_cause(server, config, cause):
    code, message = failure(lambda: server.results(b"", **config))
    assert code == INVALID and cause in message


def test_a_wav_header_sent_as_audio_is_refused(server):
    code, message = failure(lambda: server.results(saved(read_speech("fr"))[:4000], 5))
    assert code == INVALID and "WAV header" in message


def test_the_limits_end_a_call(server):
    *interim, final = server.results(read_mulaw("en"), max_speech_seconds=4)
    assert (final.speech_seconds, final.end_reason) == (4, pb.END_REASON_SPEECH_LIMIT)
    assert {result.end_reason for result in interim} == {pb.END_REASON_UNSPECIFIED}
    assert server.results(read_mulaw("en", 3))[-1].end_reason == pb.END_REASON_HUNG_UP
    final = server.results(b"\xff" * 80_000, max_wait_seconds=2)[-1]
    assert final.is_final and 2 <= final.audio_seconds < 3
    assert final.end_reason == pb.END_REASON_WAIT_LIMIT


def test_keep_listening_follows_a_long_call_to_its_end(server):
    results = server.results(read_mulaw("fr", 8) + read_mulaw("ru", 25), keep_listening=True)
    assert "fr" in {result.language for result in results}
    assert results[-1].ranking[0].language == "ru" and results[-1].audio_seconds > 30


def test_identify_takes_a_file_and_a_channel(server, tmp_path):
    audio = write(tmp_path / "two.flac", read_speech("fr", 10), read_speech("ru", 10)).read_bytes()
    both = server.stub.Identify(pb.IdentifyRequest(audio=audio)).result
    assert both.outcome == pb.OUTCOME_UNDECIDED and "channel" in both.message
    assert server.stub.Identify(pb.IdentifyRequest(audio=audio, channel=2)).result.language == "ru"
    raw = pb.IdentifyRequest(audio=read_mulaw("fr"), file_name="call.ulaw")
    assert server.stub.Identify(raw).result.language == "fr"


@pytest.mark.parametrize(
    ("audio", "code"),
    [(b"", INVALID), (b"text" * 99, INVALID), (bytes(4 * 2**20), "RESOURCE_EXHAUSTED")],
    ids=len,
)
def test_a_bad_upload_is_refused(server, audio, code):
    assert failure(lambda: server.stub.Identify(pb.IdentifyRequest(audio=audio)))[0] == code


def test_list_languages(server):
    listed = {
        own.tag: own for own in server.stub.ListLanguages(pb.ListLanguagesRequest()).languages
    }
    assert listed["yue"].name == "Cantonese" and listed["yue"].trained and listed["yue"].test_clips
    assert not listed["ht"].trained and not listed["ht"].HasField("recall")


def test_the_fingerprint_follows_the_profiles(server):
    with ScriptedServer("--workers", 1, "--profile", "flat") as other:
        listings = [own.stub.ListLanguages(pb.ListLanguagesRequest()) for own in (server, other)]
    assert listings[0].model == listings[1].model
    assert listings[0].fingerprint != listings[1].fingerprint


def test_a_call_is_counted_and_its_id_cannot_forge_a_log_line(server):
    forged = 'x"}\n{"event": "forged"}'
    series = [
        ("langid_calls_total", {"outcome": "identified", "language": "it"}),
        ("grpc_server_handled_total", {"grpc_method": "StreamIdentify", "grpc_code": "OK"}),
        ("langid_time_to_decision_seconds_count", {}),
        ("langid_vote_latency_seconds_count", {}),
    ]
    before = [server.metric(name, **labels) for name, labels in series]
    votes = server.results(read_mulaw("it"), call_id=forged)[-1].votes
    [line] = eventually(lambda: server.logged("call", call_id=forged))
    assert line["language"] == "it" and not server.logged("forged")
    after = [server.metric(name, **labels) for name, labels in series]
    assert np.subtract(after, before).tolist() == [1, 1, 1, votes]
    assert server.metric("langid_calls_total", language="haw") == 0


def test_the_call_command_shows_each_vote(server, tmp_path):
    flags = ["call", "--server", server.address, "--speed", 20]
    lines = command("langid-server", *flags, get_speech_path("en")).stdout.splitlines()
    assert "vote 1" in lines[0] and "final" in lines[-1] and "English" in lines[-1]
    two_sides = write(tmp_path / "two.wav", read_speech("en", 8), read_speech("fr", 8))
    for named, language in (([], "French"), (["--channel", 1], "English")):
        assert (
            language in command("langid-server", *flags, two_sides, *named).stdout.splitlines()[-1]
        )
    three = write(tmp_path / "three.wav", silence(3), silence(3), read_speech("fr", 8))
    assert "French" in command("langid-server", *flags, three, "--channel", 3).stdout
    done = command("langid-server", *flags, three)
    assert done.returncode == 1 and "--channel" in done.stderr and done.stderr.count("\n") == 1


def test_the_load_command_stages_dialogues(server, tmp_path):
    rows = "".join(f"{get_speech_path(tag)},{tag}\n" for tag in ("fr", "it"))
    (tmp_path / "m.csv").write_text(f"path,language\n{rows}")
    load = ["load", "--server", server.address, "--seconds", 1, "--json", tmp_path / "m.csv"]
    figures = json.loads(command("langid-server", *load, "--scenes", "dialogue").stdout)
    assert (figures["endings"], figures["wrong"]) == ({"identified": 2}, 0)
    assert figures["first_word_to_route_ms"]["p50"] > 1_000
    for scene, cause in (("mono-mix", "other speakers of en"), ("opera", "unknown scene")):
        assert cause in command("langid-server", *load, "--scenes", scene).stderr


def test_the_load_command_counts_wrong_answers(server, tmp_path):
    (tmp_path / "m.csv").write_text(
        f"path,language\n{get_speech_path('fr')},fr\n{get_speech_path('ru')},de"
    )
    flags = ["--server", server.address, "--rate", 4, "--seconds", 1, "--silent", 2, "--json"]
    figures = json.loads(command("langid-server", "load", *flags, tmp_path / "m.csv").stdout)
    assert figures["endings"] == {"identified": 4, "no_speech": 2}
    assert figures["wrong"] == 2 and figures["vote_latency_ms"]["p50"] > 0
