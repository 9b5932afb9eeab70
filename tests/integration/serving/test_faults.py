import threading

import grpc
import pytest

from langid.v1 import langid_pb2 as pb
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from testbed.processes import ANY_PORT, command, eventually, failure, free_port, requests
from tests.support.certificates import self_signed
from tests.support.servers import ScriptedServer
from tests.support.synthetic import get_speech_path, read_mulaw


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    fault = tmp_path_factory.mktemp("fault") / "fault"
    flags = ["--workers", 1, "--vote-seconds", 2, "--idle-seconds", 3]
    env = {"FAULT_PATH": str(fault), "LANGID_MAX_CALLS": "3"}
    with ScriptedServer(*flags, env=env) as server:
        server.fault = fault
        yield server


def has_calls(server, count):
    return eventually(lambda: server.metric("langid_active_calls") == count)


def test_excess_calls_are_refused_and_the_count_does_not_drift(faulty):
    for _ in range(3):
        calls = [faulty.held_open(requests(b"")) for _ in range(3)]
        has_calls(faulty, 3)
        for _ in range(20):
            assert failure(lambda: faulty.results(b""))[0] == "RESOURCE_EXHAUSTED"
        assert faulty.is_serving()
        for call in calls:
            call.cancel()
        has_calls(faulty, 0)
    assert faulty.metric("langid_refusals_total", reason="calls") == 60


def test_a_client_that_stops_sending_gets_its_best_result(faulty):
    speaker, mute = faulty.held_open(requests(read_mulaw("en", 1.8))), faulty.held_open([])
    final = list(speaker)[-1].result
    assert final.is_final and final.ranking[0].language == "en" and "idle" in final.message
    assert final.end_reason == pb.END_REASON_IDLE
    assert failure(mute)[0] == "DEADLINE_EXCEEDED"
    has_calls(faulty, 0)


def test_a_client_that_never_reads_frees_its_slot(faulty):
    options = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024)]
    with grpc.insecure_channel(faulty.address, options) as channel:
        messages = requests(b"\xff" * 8000 * 10_000, 2**20, keep_listening=True, call_id="d" * 256)
        call = LanguageIdentifierStub(channel).StreamIdentify(iter(messages))
        [line] = eventually(lambda: faulty.logged("call", call_id="d" * 256))
        assert line["status"] == "DEADLINE_EXCEEDED" and has_calls(faulty, 0)
        call.cancel()


@pytest.mark.parametrize("kind", ["error", "die"])
def test_any_exception_in_a_vote_fails_one_call(faulty, kind):
    faulty.fault.write_text(kind)
    assert failure(lambda: faulty.results(read_mulaw("fr")))[0] == "INTERNAL"
    assert faulty.results(read_mulaw("fr"))[-1].language == "fr"


def test_a_hung_worker_misses_its_deadline_and_turns_health_off(faulty):
    faulty.fault.write_text("hang")
    running, queued = (faulty.held_open(requests(read_mulaw("fr"))) for _ in range(2))
    assert failure(running)[0] == failure(queued)[0] == "UNAVAILABLE"
    eventually(lambda: not faulty.is_serving())
    code, message = failure(lambda: faulty.results(b""))
    assert code == "UNAVAILABLE" and "hung" in message, "a proxy's client can go elsewhere at once"
    faulty.fault.unlink()
    eventually(faulty.is_serving)


def test_sigterm_finishes_calls_and_gives_the_rest_their_best():
    with ScriptedServer("--drain-seconds", 15) as server:
        resumed = threading.Event()

        def speaks_after_the_signal():
            config, *audio = requests(read_mulaw("ru"))
            yield config
            resumed.wait(30)
            yield from audio

        finishing = server.stub.StreamIdentify(speaks_after_the_signal())
        lingering = server.held_open(requests(read_mulaw("en", 9)))
        has_calls(server, 2)
        server.process.terminate()
        eventually(lambda: not server.is_serving())
        eventually(lambda: failure(lambda: server.results(b""))[0] == "UNAVAILABLE")
        resumed.set()
        assert list(finishing)[-1].result.language == "ru"
        last = list(lingering)[-1].result
        assert (last.is_final, last.language, last.message) == (
            True,
            "en",
            "the server is stopping",
        )
        assert last.end_reason == pb.END_REASON_STOPPING
        assert server.process.wait(20) == 0


def test_mutual_tls(tmp_path):
    (cert, key), (own, own_key), (stranger, stranger_key) = (
        self_signed(tmp_path, name) for name in ("server", "client", "stranger")
    )
    tls, probes = ["--tls-cert", cert, "--tls-key", key], f"127.0.0.1:{free_port()}"
    with ScriptedServer(*tls, "--tls-client-ca", own, "--health", probes) as server:
        server.channel = grpc.insecure_channel(probes)
        assert server.is_serving()
        plain = LanguageIdentifierStub(server.channel)
        assert failure(lambda: plain.Identify(pb.IdentifyRequest()))[0] == "UNIMPLEMENTED"

        def call(*flags):
            flags = ["--server", server.address, "--speed", 50, *flags, get_speech_path("fr")]
            return command("langid-server", "call", *flags)

        trust = ["--server-ca", cert]
        assert "French" in call(*trust, "--client-cert", own, "--client-key", own_key).stdout
        for flags in ([], trust, [*trust, "--client-cert", stranger, "--client-key", stranger_key]):
            assert "UNAVAILABLE" in call(*flags).stderr


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"LANGID_LISTEN": "0.0.0.0:0"}, "--allow-plaintext"),
        ({"LANGID_TLS_CERT": "a.pem"}, "--tls-key"),
        ({"LANGID_TLS_CERT": "a.pem", "LANGID_TLS_KEY": "b.pem"}, "a.pem"),
    ],
)
def test_unsafe_or_wrong_settings_stop_the_start(env, cause):
    done = command("langid-server", "run", env=env, timeout=30)
    assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"LANGID_WORKERS": "many"}, "--workers: 'many'"),
        ({"LANGID_ALLOW_PLAINTEXT": "perhaps"}, "LANGID_ALLOW_PLAINTEXT"),
    ],
)
def test_a_malformed_variable_is_a_usage_error(env, cause):
    process = command("langid-server", "run", env=env, timeout=30)
    assert process.returncode == 2 and cause in process.stderr.splitlines()[-1]


def test_a_flag_overrides_its_variable_and_an_empty_variable_is_ignored():
    env = {"LANGID_WORKERS": "3", "LANGID_MAX_CALLS": " 7\n", "LANGID_HEALTH": ""}
    with ScriptedServer("--workers", 1, env=env) as server:
        assert (server.started["workers"], server.started["max_calls"]) == (1, 7)


def test_a_port_in_use_is_an_error(faulty):
    flags = ["--listen", faulty.address, "--metrics", ANY_PORT]
    done = command("python", "-m", "tests.support.scripted", "run", *flags, timeout=30)
    assert done.returncode == 1 and "in use" in done.stderr
