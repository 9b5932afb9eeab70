"""What a site learns once a call's language is known."""

import json
import math
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import grpc
import pytest
from grpc_health.v1 import health, health_pb2_grpc
from standardwebhooks import Webhook

from langid.audio.line import to_linear16
from langid.v1 import langid_pb2 as pb
from serving.server.metrics import Metrics
from testbed.phones import SECRETS, Bridge, audio_frames
from testbed.processes import ANY_PORT, BIN, Service, eventually, failure, free_port
from testbed.speech import ROOT
from tests.support.certificates import self_signed
from tests.support.synthetic import get_speech_path, read_mulaw, read_speech

COUNTER = "langid_confirmations_total"
CANARY = "canary@0123456789ab"
IDENTIFIED = {"outcome": pb.OUTCOME_IDENTIFIED, "model": CANARY}
HINDUSTANI = IDENTIFIED | {"language": "hi", "group": "hindustani"}


def confirm(server, result, language):
    request = pb.ConfirmLanguageRequest(result=result, language=language)
    return server.stub.ConfirmLanguage(request, timeout=30)


@pytest.fixture(scope="module")
def french(server):
    return server.results(read_mulaw("fr"), call_id="confirmed")[-1]


@pytest.mark.parametrize(
    ("spoken", "tag", "label", "verdict"),
    [("French", "fr", "fr", "right"), ("es-MX", "es", "es", "wrong"),
     ("Navajo", "nv", "other", "wrong")],
)  # fmt: skip
def test_a_confirmation_is_counted_and_logged(server, french, spoken, tag, label, verdict):
    labels = {"verdict": verdict, "language": label, "model": server.started["model"]}
    before = server.metric(COUNTER, **labels)
    response = confirm(server, french, spoken)
    assert (pb.Verdict.Name(response.verdict), response.language) == (
        f"VERDICT_{verdict.upper()}",
        tag,
    )
    assert server.metric(COUNTER, **labels) == before + 1
    [line] = eventually(
        lambda: server.logged("confirmation", call_id="confirmed", spoken_language=tag)
    )
    [call] = server.logged("call", call_id="confirmed")
    assert (line["verdict"], line["model"], line["profile"]) == (verdict, labels["model"], "us")
    own = {"time", "event", "rpc", "status", "seconds", "ranking"}
    assert all(line[key] == call[key] for key in call.keys() - own)
    assert line["ranking"][:3] == call["ranking"]


@pytest.mark.parametrize(
    ("result", "spoken", "verdict"),
    [
        (HINDUSTANI, "ur", pb.VERDICT_RIGHT),
        (HINDUSTANI, "pa", pb.VERDICT_WRONG),
        (HINDUSTANI | {"profile": "elsewhere", "group_languages": ["hi", "pa"]}, "pa",
         pb.VERDICT_RIGHT),
        (HINDUSTANI | {"profile": "us", "group_languages": ["hi", "pa"]}, "ur", pb.VERDICT_WRONG),
        (IDENTIFIED | {"language": "en", "is_local": True}, "en", pb.VERDICT_RIGHT),
        (IDENTIFIED | {"language": "en", "is_local": True}, "es", pb.VERDICT_WRONG),
        (IDENTIFIED | {"language": "nv"}, "Navajo", pb.VERDICT_RIGHT),
        ({"outcome": pb.OUTCOME_UNDECIDED, "ranking": [{"language": "es"}]}, "es",
         pb.VERDICT_UNDECIDED),
        ({"outcome": pb.OUTCOME_OTHER_LANGUAGE}, "Navajo", pb.VERDICT_UNDECIDED),
        ({"outcome": pb.OUTCOME_NO_SPEECH}, "es", pb.VERDICT_UNDECIDED),
    ],
)  # fmt: skip
def test_the_verdict_on_another_replicas_result(server, result, spoken, verdict):
    assert confirm(server, result, spoken).verdict == verdict


@pytest.mark.parametrize(
    ("result", "spoken", "cause"),
    [
        (None, "es", "result is missing"),
        (HINDUSTANI, " ", "language is missing"),
        (HINDUSTANI, "Spansh", "nearest: Spanish"),
        (HINDUSTANI, "N/A", "missing label"),
        ({"call_id": "a"}, "es", "no outcome"),
        ({"outcome": 77}, "es", "no outcome"),
        (IDENTIFIED, "es", "only then"),
        (IDENTIFIED | {"language": "no\nsuch"}, "es", "unknown language"),
        (HINDUSTANI | {"confidence": math.nan}, "es", "not finite"),
        (HINDUSTANI | {"call_id": "a" * 257}, "es", "256 characters"),
        (HINDUSTANI | {"message": "a" * 20_000}, "es", "16384 bytes"),
    ],
)
def test_a_bad_confirmation_is_refused_and_not_counted(server, result, spoken, cause):
    before = server.metric(COUNTER)
    code, details = failure(lambda: [confirm(server, result, spoken)])
    assert code == "INVALID_ARGUMENT" and cause in details
    assert server.metric(COUNTER) == before
    assert eventually(lambda: server.logged("confirmation_failed", error=details))


def test_a_canary_has_a_label_of_its_own_and_other_text_has_none(server):
    for model in (CANARY, "free text"):
        confirm(server, HINDUSTANI | {"model": model}, "hi")
    assert server.metric(COUNTER, model=CANARY, verdict="right", language="hi") >= 1
    assert server.metric(COUNTER, model=CANARY, verdict="wrong", language="sw") == 0
    assert b"free text" not in urlopen(f"http://{server.started['metrics']}/metrics").read()


def test_clients_cannot_add_labels_without_end():
    metrics = Metrics("own", ["es"])
    for number in range(100):
        metrics.count_confirmation("wrong", f"x-{number}", f"model@{number:012}")
    metrics.count_confirmation("right", "es", "own")
    samples = (s for family in metrics.registry.collect() for s in family.samples)
    counts = {tuple(s.labels.values()): s.value for s in samples if s.name == COUNTER}
    assert len({model for *_, model in counts}) == 6
    assert (counts["wrong", "other", "other"], counts["right", "es", "own"]) == (96, 1)


def test_only_a_live_foreign_call_has_a_time_to_a_route(server):
    before = server.metric("langid_time_to_route_seconds_count")
    assert server.results(read_mulaw("en", 7))[-1].is_local
    upload = pb.IdentifyRequest(audio=get_speech_path("fr").read_bytes(), profile="flat")
    result = server.stub.Identify(upload, timeout=60).result
    assert (result.language, result.profile) == ("fr", "flat")
    assert server.metric("langid_time_to_route_seconds_count") == before
    results = server.results(read_mulaw("fr", 8), keep_listening=True)
    assert sum(result.language == "fr" for result in results) > 1
    assert server.metric("langid_time_to_route_seconds_count") == before + 1


@pytest.fixture(scope="module")
def bridge(server, webhook):
    """Its first replica is down, and its second is healthy but fails every request."""
    failing = grpc.server(ThreadPoolExecutor())
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), failing)
    ports = free_port(), failing.add_insecure_port(ANY_PORT)
    failing.start()
    servers = ",".join([*(f"127.0.0.1:{port}" for port in ports), server.address])
    with Bridge(servers, webhook.url, "--confirm", ANY_PORT) as running:
        yield running
    failing.stop(0)
    assert not running.logged("library")


def signed(body, secret=SECRETS["LANGID_WEBHOOK_SECRET"], minutes_old=0):
    time = datetime.now(UTC) - timedelta(minutes=minutes_old)
    return {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": str(int(time.timestamp())),
        "Webhook-Signature": Webhook(secret).sign("msg_1", time, body),
    }


def sent(bridge, body, headers=None, tls=None):
    url = f"{'https' if tls else 'http'}://{bridge.started['confirm']}/confirm"
    request = Request(url, body.encode(), signed(body) if headers is None else headers)
    try:
        with urlopen(request, timeout=30, context=tls) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        with error:
            return error.code, json.load(error)


def body_of(language="es", **post):
    return json.dumps({"result": {"outcome": "undecided"} | post, "language": language})


def test_the_example_sends_a_post_back_and_the_server_logs_all_of_it(server, bridge, webhook):
    line, call_id = bridge.dial()
    with line:
        line.sendall(audio_frames(to_linear16(read_speech("fr", 8))))
        post = {k: v for k, v in webhook.final(call_id).items() if k not in ("id", "at")}
    made_by = {"model": server.started["model"], "profile": "us"}
    assert made_by.items() <= post.items()
    assert eventually(lambda: bridge.logged("call", call_id=call_id, **made_by))
    url = f"http://{bridge.started['confirm']}/confirm"
    example = [sys.executable, ROOT / "examples/confirm.py", url, "Haitian Creole"]
    verdict = subprocess.check_output(example, input=json.dumps(post), text=True, env=SECRETS)
    assert verdict == "wrong\n"
    assert eventually(lambda: server.logged("confirmation", spoken_language="ht", **post))


@pytest.mark.parametrize(
    ("post", "verdict"),
    [
        ({"outcome": "identified", "language": "es", "group": "g", "group_languages": ["es", "gl"]},
         "right"),
        ({"outcome": "undecided", "language": None, "waiting": True}, "undecided"),
        ({"call_id": "a", "error": "no server answered"}, "undecided"),
    ],
)  # fmt: skip
def test_any_kind_of_post_can_be_sent_back(bridge, post, verdict):
    body = json.dumps({"result": post, "language": "Galician"})
    assert sent(bridge, body) == (200, {"verdict": verdict, "language": "gl"})


def test_a_replay_is_answered_and_not_counted_again(server, bridge):
    before, body = server.metric(COUNTER), body_of(call_id="replayed")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: sent(bridge, body), range(3)))
    assert {status for status, _ in (*replies, sent(bridge, body))} == {200}
    assert server.metric(COUNTER) == before + 1
    assert bridge.metric("langid_bridge_confirmations_total", ending="repeated") == 3


def test_only_a_fresh_signature_of_the_same_body_is_taken(server, bridge):
    before, body = server.metric(COUNTER), body_of(call_id="unsigned")
    for headers in (
        {},
        signed(body, "whsec_" + "A" * 44),
        signed(body, minutes_old=6),
        signed(body_of("fr")),
        signed(body) | {"Webhook-Signature": "é"},
    ):
        assert sent(bridge, body, headers)[0] == 401
    assert server.metric(COUNTER) == before


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "the body must be"),
        ('{"call_id": "a", "outcome": "identified", "language": "es"}', 400, "`result`"),
        (body_of("Spansh"), 400, "nearest: Spanish"),
        (body_of(outcome="maybe"), 400, "no outcome"),
        (body_of(ranking=[1]), 400, "ranking"),
        (body_of(confidence=10**400), 400, "the body must be"),
        (body_of(message="a" * 70_000), 413, "65536 bytes"),
    ],
    ids=["json", "a bare post", "language", "outcome", "ranking", "number", "size"],
)
def test_a_bad_body_is_told_why(bridge, body, status, cause):
    code, reply = sent(bridge, body)
    assert code == status and cause in reply["error"]


def test_a_siprec_bridge_takes_them_over_tls_and_tries_again_after_an_outage(tmp_path):
    cert, key = self_signed(tmp_path, "bridge")
    nowhere, tls = f"127.0.0.1:{free_port()}", ssl.create_default_context(cafile=cert)
    with Service(
        BIN / "langid-server", "bridge", "--server", nowhere, "--webhook", f"http://{nowhere}/",
        "--siprec", ANY_PORT, "--confirm", ANY_PORT, "--metrics", ANY_PORT,
        "--tls-cert", cert, "--tls-key", key,
        env={"LANGID_WEBHOOK_SECRET": SECRETS["LANGID_WEBHOOK_SECRET"]},
    ) as bridge:  # fmt: skip
        assert [sent(bridge, body_of(), tls=tls)[0] for _ in range(2)] == [503, 503]
        assert bridge.metric("langid_bridge_confirmations_total", ending="no_server") == 2
