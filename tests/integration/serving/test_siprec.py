"""The bridge as a recorder, with a real server behind it."""

import base64
import re
import struct

import numpy as np
import psutil
import pylibsrtp
import pytest

from testbed.phones import Bridge
from testbed.processes import ANY_PORT, eventually
from testbed.rtp import Timed, both, packets_of, rtp
from testbed.senders import NUMBER, STANDARD, audio_line, multipart, rfc_metadata, sdp
from testbed.sip import Sender
from testbed.speech import silence
from tests.support.servers import ScriptedServer
from tests.support.siprec import ended, is_silent, said
from tests.support.synthetic import read_speech


@pytest.fixture(scope="module")
def bridge(server, webhook):
    with Bridge(server.address, webhook.url, "--siprec", ANY_PORT) as running:
        yield running
        assert not running.logged("library")
        assert not [line for line in running.lines if NUMBER in line or "inline" in line]


@pytest.fixture
def connect(stack, bridge):
    return lambda protocol="UDP": stack.enter_context(Sender(bridge.started["siprec"], protocol))


def test_every_line_is_answered_and_other_media_are_declined(connect, webhook):
    sender = connect("TCP")
    lines = [
        "m=video 9 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=label:v",
        audio_line("007", formats="111 8 0 101", more=["a=rtpmap:111 opus/48000/2"]),
        "m=message 9 TCP/MSRP *",
        audio_line("b", direction="inactive"),
    ]
    info = (
        "<https://a.example>;purpose=info, <urn:emergency:uid:callid:7:a>;purpose=emergency-CallId"
    )
    ok = sender.invite(sdp(*lines), Call_Info=info, Record_Route="<sip:proxy.example;lr>")
    assert ok.header("Contact").endswith(";transport=tcp>;+sip.srs")
    assert ok.header("Record-Route") == "<sip:proxy.example;lr>"
    assert [bool(port) for port in ok.ports] == [False, True, False, True]
    assert re.findall(r"a=label:(\w+)", ok.text) == ["v", "007", "b"]
    assert re.findall(r"a=(recvonly|inactive)", ok.text) == ["recvonly", "inactive"]
    assert f"m=audio {ok.ports[1]} RTP/AVP 8 0 101\r\n" in ok.text
    sender.invite(sdp(*lines).replace("audio 9", "audio 0"))
    assert sender.ask("BYE").status == 200
    final = webhook.final("urn:emergency:uid:callid:7:a")
    assert final["outcome"] == "no_speech" and "stream 2: no RTP came" in final["message"]


def test_one_mixed_stream_can_be_named_as_the_local_language(connect, webhook):
    (sender := connect()).invite(sdp(audio_line(1)))
    sender.play(packets_of(read_speech("en", 7)))
    assert ended(sender, webhook)["language"] == "en"


@pytest.mark.parametrize(
    "body",
    [
        multipart(
            ("application/sdp", sdp(audio_line(2))), (STANDARD.metadata_type, STANDARD.metadata)
        ),
        sdp(audio_line(1), audio_line(2, formats="3")),
    ],
    ids=["the only one", "the caller's is declined"],
)
def test_the_call_takers_stream_alone_does_not_make_a_call_local(connect, webhook, body):
    (sender := connect()).invite(body)
    sender.play(packets_of(read_speech("en", 7)))
    assert ended(sender, webhook)["outcome"] == "undecided"


def test_metadata_that_comes_late_has_the_call_heard_again(connect, webhook, bridge):
    (sender := connect()).invite(sdp(audio_line(1), audio_line(2)))
    sender.play(packets_of(read_speech("en", 7)))
    update = sender.ask("UPDATE", STANDARD.metadata, Content_Type=STANDARD.metadata_type)
    assert (update.status, update.ports) == (200, [])
    eventually(lambda: bridge.logged("siprec_caller", call_id=sender.call_id, stream=1))
    sender.play(said("fr", stream=1))
    assert ended(sender, webhook)["language"] == "en"


def test_broken_metadata_costs_only_the_callers_name(connect, webhook, bridge):
    broken = STANDARD.body(metadata=rfc_metadata((f"sip:{NUMBER}&@a", "1")))
    sender = connect()
    assert sender.invite(broken).status == 200
    sender.play(said("ru", stream=1))
    assert ended(sender, webhook)["language"] == "ru"
    assert bridge.logged("malformed", error="the metadata is not well-formed XML")


def test_nothing_is_heard_on_hold_and_an_empty_invite_resumes(connect, webhook):
    first = (sender := connect()).invite()
    held = sender.invite(STANDARD.body("inactive", 2))
    assert held.ports == first.ports and "a=recvonly" not in held.text
    sender.play(said("fr"), speed=40)
    offer = sender.invite("", answer=sdp(audio_line(1), audio_line(2), version=3))
    assert offer.text.count("a=recvonly") == 2
    # Its response shows that the ACK has been read.
    assert sender.ask("OPTIONS").status == 200
    sender.play(said("ru", ssrc=2))
    assert ended(sender, webhook)["language"] == "ru"


def test_keys_pressed_and_comfort_noise_are_not_audio(connect, webhook):
    (sender := connect()).invite()
    sender.play(said("fr")[:1])
    for kind in (13, 101):
        sender.play([p._replace(data=b"\x80%c" % kind + p.data[2:]) for p in said("fr")[1:]], 40)
    assert ended(sender, webhook)["outcome"] == "no_speech"


def test_a_straggler_from_the_old_port_does_not_shut_out_the_new_one(connect, webhook):
    sender, (first, late) = connect(), packets_of(silence(0.04))
    sender.invite(STANDARD.body())
    sender.send(first)
    sender.invite(STANDARD.body(version=2))
    sender.send(late)
    sender.play(said("ru", ssrc=2), source=sender.bound("127.0.0.1"))
    assert ended(sender, webhook)["language"] == "ru"


def test_media_is_taken_only_from_the_negotiated_peer(connect, webhook):
    (sender := connect()).invite()
    sender.play(packets_of(silence(0.1)))
    for host in ("127.0.0.1", "127.0.0.2"):
        sender.play(said("fr", ssrc=2), speed=40, source=sender.bound(host))
    sender.play(said("fr", stream=1), speed=40, source=sender.bound("127.0.0.2"))
    final = ended(sender, webhook)
    assert final["outcome"] == "no_speech" and "came from 127.0.0.2" in final["message"]


@pytest.mark.parametrize(
    ("suite", "profile", "size", "index"),
    [("AES_CM_128_HMAC_SHA1_80", 1, 30, b"\1"), ("AEAD_AES_256_GCM", 8, 44, b"")],
)
def test_srtp_is_heard_and_forgeries_are_not(connect, webhook, suite, profile, size, index):
    def session(key, direction):
        return pylibsrtp.Session(pylibsrtp.Policy(key, direction, srtp_profile=profile))

    sender, key = connect("TCP"), bytes(range(size))
    crypto = f"inline:{base64.b64encode(key).decode()}|2^31" + "|1:1" * len(index)
    more = [
        f"a=crypto:1 F8_128_HMAC_SHA1_80 {crypto}",
        f"a=crypto:2 {suite} {crypto}",
        "a=rtcp-mux",
    ]
    ok = sender.invite(sdp(audio_line(1, sender.own_ports[0], profile="RTP/SAVP", more=more)))
    [theirs] = map(base64.b64decode, re.findall(rf"a=crypto:2 {suite} inline:(\S+)", ok.text))
    sender.play(said("fr"), speed=40)
    outbound = session(key, pylibsrtp.Policy.SSRC_ANY_OUTBOUND)
    protected = [(own, outbound.protect(own.data)) for own in said("ru", first=(65_500, 0))]
    sender.play([own._replace(data=data[:-10] + index + data[-10:]) for own, data in protected])
    assert ended(sender, webhook)["language"] == "ru"
    inbound = session(theirs, pylibsrtp.Policy.SSRC_ANY_INBOUND)
    assert theirs != key and inbound.unprotect_rtcp(sender.media[0].recv(2_000))[1] == 201


def test_rtcp_reports_the_loss_and_goes_only_to_a_host_that_sent_media(connect):
    sender = connect()
    rtcp, bystander = sender.bound("127.0.0.1"), sender.bound("127.0.0.2")
    heard, unheard = (own.getsockname()[1] for own in (rtcp, bystander))
    more = ["c=IN IP4 127.0.0.2", "a=rtcp-mux"]
    sender.invite(sdp(audio_line(1, more=[f"a=rtcp:{heard}"]), audio_line(2, unheard, more=more)))
    for number in (1, 2, 5, 6):
        sender.send(Timed(0, 0, rtp(bytes(160), number, 160 * number, ssrc=7)))
    assert rtcp.recv(2_000)[1] == 201
    sender.ask("BYE")
    while (last := rtcp.recv(2_000))[-7] != 203:
        pass
    ssrc, lost, highest = struct.unpack_from("!LLL", last, 8)
    assert (ssrc, lost % 2**24, highest) == (7, 2, 6) and is_silent(bystander)


def test_a_repeated_request_has_one_effect_and_the_200_is_repeated(connect, bridge):
    sender, before = connect(), bridge.metric("langid_bridge_calls_total")
    invite = sender.request("INVITE", STANDARD.body())
    for _ in range(2):
        sender.line.send(invite)
    [ok] = {sender.receive() for _ in range(3)}
    assert bridge.metric("langid_bridge_calls_total") == before + 1
    assert sender.ask("CANCEL").status == 200
    assert sender.ask("INVITE", STANDARD.body()).status == 482
    sender.to = ok.header("To")
    assert sender.ask("UPDATE", CSeq="1 UPDATE").status == 500
    bye = sender.request("BYE")
    for _ in range(2):
        sender.line.send(bye)
        while (response := sender.receive()) == ok:
            pass
        assert response.status == 200


def test_a_response_goes_to_the_source_whatever_the_request_names(connect):
    sender = connect()
    listener, bystander = sender.bound("127.0.0.1"), sender.bound("127.0.0.2")
    via = "SIP/2.0/UDP 127.0.0.2:{};branch=z9hG4bK1;received=127.0.0.2;maddr=127.0.0.2"
    ok = sender.ask("OPTIONS", Via=via.format(bystander.getsockname()[1]) + ";rport")
    assert f"rport={sender.line.getsockname()[1]}" in ok.header("Via")
    sender.line.send(sender.request("OPTIONS", Via=via.format(listener.getsockname()[1])))
    assert listener.recv(2_000).startswith(b"SIP/2.0 200") and is_silent(bystander)


OFFER = sdp(audio_line(1))
BAD_KEY = "a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:" + "A" * 41
REFUSED = [
    (400, "INVITE", OFFER, {"Call_ID": None}),
    (400, "INVITE", OFFER, {"CSeq": "one INVITE"}),
    (400, "INVITE", OFFER.replace("audio 9", f"audio x{NUMBER}"), {}),
    (400, "INVITE", OFFER.replace("audio 9", "audio 70000"), {}),
    (400, "INVITE", "no boundary", {}),
    (400, "INVITE", OFFER, {"Session_Expires": "soon"}),
    (400, "INVITE extra", OFFER, {}),
    (405, "REGISTER", "", {}),
    (413, "INVITE", multipart(*[("text/plain", "")] * 40), {}),
    (415, "INVITE", OFFER, {"Content_Type": "text/html"}),
    (420, "INVITE", OFFER, {"Require": "siprec, precondition"}),
    (421, "INVITE", OFFER, {"Require": None, "Contact": "<sip:a@127.0.0.1>"}),
    (422, "INVITE", OFFER, {"Session_Expires": 30, "Supported": "timer"}),
    (481, "BYE", "", {}),
    (481, "CANCEL", "", {}),
    (481, "INVITE", OFFER, {"To": "<sip:a>;tag=unknown"}),
    (488, "INVITE", "", {}),
    (488, "INVITE", sdp(audio_line(1, formats="3 101")), {}),
    (488, "INVITE", sdp(audio_line(1, profile="RTP/SAVP")), {}),
    (488, "INVITE", sdp(audio_line(1, profile="RTP/SAVP", more=[BAD_KEY])), {}),
]


@pytest.mark.parametrize("protocol", ["UDP", "TCP"])
def test_a_bad_request_gets_its_error_and_touches_no_other_call(connect, webhook, protocol):
    (sender := connect(protocol)).invite()
    for number, (status, method, body, headers) in enumerate(REFUSED):
        other = {"Call_ID": f"other{number}", "To": "<sip:a>"}
        sender.line.sendall(b"\xff\0 rubbish\r\n\r\n")
        sender.line.sendall(sender.request(method, body, **other | headers))
        assert sender.receive().status == status, (method, headers)
    assert sender.ask("BYE", To="<sip:a>;tag=guessed").status == 481
    assert sender.ask("INVITE", OFFER.replace("audio 9", "audio x")).status == 400
    sender.play(said("ru"))
    assert ended(sender, webhook)["language"] == "ru"


def test_a_message_that_is_too_large_is_refused_at_once(connect):
    sender = connect("TCP")
    sender.line.sendall(b"\r\n\r\n")
    assert sender.line.recv(9) == b"\r\n"
    assert sender.ask("INVITE", Content_Length=10**9).status == 513
    with pytest.raises(EOFError):
        sender.receive()
    assert connect().ask("INVITE", OFFER, Content_Length=9_000).status == 400


def test_sessions_leave_no_socket_behind(connect, bridge, webhook):
    process = psutil.Process(bridge.process.pid)
    before = {own.laddr for own in process.net_connections("udp")}
    senders = [connect() for _ in range(10)]
    assert len({port for own in senders for port in own.invite().ports}) == 20
    for sender in senders:
        ended(sender, webhook)
    assert {own.laddr for own in process.net_connections("udp")} <= before


def test_both_sides_are_replayed_when_a_replica_dies(stack, server, webhook):
    doomed = stack.enter_context(ScriptedServer("--workers", 1))
    bridge = stack.enter_context(
        Bridge(f"{doomed.address},{server.address}", webhook.url, "--siprec", ANY_PORT)
    )
    sender = stack.enter_context(Sender(bridge.started["siprec"]))
    sender.invite()
    packets = both([np.append(silence(4), read_speech("ru", 5)), read_speech("fr", 9)])
    sender.play(packets[:400])
    eventually(lambda: doomed.metric("langid_active_calls"))
    doomed.process.kill()
    sender.play(packets[400:])
    assert ended(sender, webhook)["language"] == "ru"
    assert bridge.metric("langid_bridge_replays_total")
