"""Who may send SIPREC, how much, and until when."""

import ssl

import pytest

from testbed.phones import SECRETS, Bridge
from testbed.processes import ANY_PORT, command, eventually
from testbed.rtp import packets_of
from testbed.senders import STANDARD, audio_line, sdp
from testbed.sip import Sender
from testbed.speech import silence
from tests.support.certificates import self_signed
from tests.support.siprec import ended, is_silent, said


@pytest.fixture(scope="module")
def guarded(server, webhook, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    (cert, key), client = self_signed(folder, "bridge"), self_signed(folder, "sender")
    flags = [
        "--siprec", ANY_PORT, "--siprec-tls", ANY_PORT, "--siprec-allow", "127.0.0.0/31",
        "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", client[0], "--drain-seconds", 4,
        "--rtp-ports", "23000-23009", "--max-connections", 2, "--siprec-quiet-seconds", 3,
    ]  # fmt: skip
    with Bridge(server.address, webhook.url, *flags) as running:
        yield running, cert, client


@pytest.fixture
def connect(stack, guarded):
    def connected(protocol="UDP", **options):
        address = guarded[0].started["siprec_tls" if protocol == "TLS" else "siprec"]
        return stack.enter_context(Sender(address, protocol, **options))

    return connected


def test_tls_needs_the_clients_certificate(connect, guarded, webhook):
    _, cert, client = guarded
    context = ssl.create_default_context(cafile=cert)
    with pytest.raises((OSError, EOFError)):
        connect("TLS", tls=context).ask("OPTIONS")
    context.load_cert_chain(*client)
    sender = connect("TLS", tls=context)
    assert "transport=tls" in sender.invite().header("Contact")
    sender.play(said("ru"))
    assert ended(sender, webhook)["language"] == "ru"


def test_a_sender_off_the_list_gets_nothing(connect, guarded):
    sender = connect("UDP", host="127.0.0.2")
    sender.line.send(sender.request("INVITE", STANDARD.body()))
    assert is_silent(sender.line)
    with pytest.raises((ConnectionError, EOFError)):
        connect("TCP", host="127.0.0.2").ask("OPTIONS")
    assert guarded[0].metric("langid_bridge_failures_total", reason="unauthorised") == 2


def test_idle_connections_make_way_for_a_new_one(connect):
    (busy := connect("TCP")).ask("OPTIONS")
    idle = [connect("TCP") for _ in range(6)]
    assert idle[-1].ask("OPTIONS").status == busy.ask("OPTIONS").status == 200
    with pytest.raises((ConnectionError, EOFError)):
        idle[0].receive()


def test_sessions_and_ports_are_bounded_and_one_with_no_bye_is_ended(connect, guarded, webhook):
    bridge = guarded[0]
    eventually(lambda: not bridge.metric("langid_bridge_connections"))
    first, second, third = (connect() for _ in range(3))
    assert first.invite().status == 200
    refused = third.invite(sdp(*map(audio_line, range(4))))
    assert refused.status == 503 and "--rtp-ports" in refused.header("Warning")
    assert second.invite().status == 200
    assert "2 connections" in third.invite().header("Warning")
    for sender in (first, second):
        while not sender.receive().text.startswith("BYE"):
            pass
        assert "stopped answering" in webhook.final(sender.call_id)["message"]


def test_a_drain_refuses_new_sessions_and_ends_the_others(connect, guarded, webhook):
    bridge = guarded[0]
    eventually(lambda: not bridge.metric("langid_bridge_connections"))
    (sender := connect("TCP")).invite()
    sender.play(packets_of(silence(0.2)))
    bridge.process.terminate()
    eventually(lambda: bridge.logged("draining"))
    assert connect().invite().status == 503
    while not (request := sender.receive()).text.startswith("BYE"):
        sender.reply(request)
    assert webhook.final(sender.call_id)["end_reason"] == "stopping"
    assert bridge.process.wait(20) == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--siprec", "0.0.0.0:0", "--allow-plaintext"], "--siprec-allow"),
        (["--siprec-tls", "0.0.0.0:0", "TLS"], "--tls-client-ca"),
        (["--siprec-tls", ANY_PORT], "--tls-cert"),
        (["--siprec", ANY_PORT, "TLS"], "use --siprec-tls"),
        (["--siprec", ANY_PORT, "--rtp-ports", "9-8"], "FIRST-LAST"),
        (["--siprec", ANY_PORT, "--siprec-allow", "sbc"], "'sbc' does not appear"),
    ],
)
def test_an_unsafe_or_wrong_setting_stops_the_start(tmp_path, flags, cause):
    if "TLS" in flags:
        cert, key = self_signed(tmp_path, "bridge")
        flags = [*flags[:-1], "--tls-cert", cert, "--tls-key", key]
    run = command("langid-server", "bridge", "--webhook", "http://127.0.0.1:1", *flags, env=SECRETS)
    assert run.returncode and cause in run.stderr
