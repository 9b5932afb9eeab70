"""Who the caller is, framing, and a dialog's timers, with no sockets and no waiting."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langid.errors import InputError
from serving.bridge.siprec.caller import caller_labels
from serving.bridge.siprec.channels import Channels
from serving.bridge.siprec.dialog import Dialog
from serving.bridge.siprec.framing import PING, Framer
from serving.bridge.siprec.messages import parse_message, response_to
from serving.bridge.siprec.metadata import Metadata
from serving.bridge.siprec.sdp import Accepted, Answers, read_offers
from serving.bridge.siprec.transport import Peer
from serving.listening import Address
from testbed.senders import audio_line, draft_metadata, rfc_metadata, ribbon_metadata, sdp
from tests.support.fuzz_siprec import TARGETS

PUBLIC, OFFICE = "tel:+1-202-555-0143", "sip:2025550100@a.example;user=phone"


def callers(*documents, labels=("1", "2"), is_call_back=False):
    metadata = Metadata()
    for document in documents:
        metadata = metadata.updated(document.encode())
    return caller_labels(metadata, labels, is_call_back, has_odd_remote=False)


@pytest.mark.parametrize(
    ("calling", "called", "is_call_back", "expected"),
    [
        (PUBLIC, "urn:service:sos.fire", False, {"1"}),
        ("sip:anonymous@anonymous.invalid", "sip:112@a.example", False, {"1"}),
        (PUBLIC, "sip:queue@a.example", False, {"1"}),
        ("sip:911@a.example", PUBLIC, False, {"2"}),
        (OFFICE, PUBLIC, True, {"2"}),
        (OFFICE, PUBLIC, False, None),
        ("sip:4001@a.example", PUBLIC, False, None),
        ("sip:4001@a.example", "sip:4002@a.example", False, None),
        ("sip:112@a.example", "sip:911@a.example", False, None),
        (OFFICE, "sip:%2331%232025550143@a.example", False, None),
        ("sip:911@a.example", "sip:4000@a.example", False, None),
        ("sip:9115550143@a.example", OFFICE, False, None),
    ],
)
def test_whoever_dialled_is_the_caller_only_if_it_cannot_be_a_call_back(
    calling, called, is_call_back, expected
):
    oracle = draft_metadata((calling, "1"), (called, "2"), calling=0)
    assert callers(oracle, is_call_back=is_call_back) == expected


def test_ribbons_from_header_is_matched_to_a_participant():
    parties = ("4000@192.0.2.1", "1"), ("2025550143@192.0.2.1", "2")
    assert callers(ribbon_metadata(*parties, calling=1)) == {"2"}
    assert callers(rfc_metadata(*parties)) is None


def test_a_partial_update_keeps_what_it_does_not_mention():
    first = rfc_metadata((PUBLIC, "1"), ("sip:911@a.example", "2"))
    moved = rfc_metadata((PUBLIC, "3"), mode="partial")
    assert callers(first, moved, labels=["2", "3"]) == {"3"}
    assert callers(first, moved.replace("partial", "complete"), labels=["2", "3"]) is None


def test_a_third_party_or_a_shared_stream_leaves_the_caller_unnamed():
    centre = "sip:911@a.example"
    assert callers(rfc_metadata((PUBLIC, "1"), (centre, "2"), (OFFICE, "3"))) is None
    assert callers(rfc_metadata((PUBLIC, "1"), (centre, "1")), labels=["1"]) is None
    assert callers(rfc_metadata((PUBLIC, "1"), (centre, "2")), labels=["2"]) == set()
    assert callers(rfc_metadata((PUBLIC, "1"), (OFFICE, "2")), labels=["2"]) == set()


@pytest.mark.parametrize(
    ("steps", "by_place", "caller_channel"),
    [
        ([({0: "a", 1: "b"}, None)], {0: 0, 1: 1}, 2),
        ([({}, None)], {}, 2),
        ([({}, None), ({0: "a", 1: "b"}, {"b"})], {0: 0, 1: 1}, 2),
        ([({0: "a", 1: "b", 2: "c"}, None)], {0: 0, 1: 1, 2: 0}, 2),
        ([({2: "c", 3: "d"}, None)], {2: 0, 3: 1}, 0),
        ([({0: "a"}, None)], {0: 0}, 0),
    ],
    ids=["metadata lapses", "port 0", "back from port 0", "third party", "replaced", "caller gone"],
)
def test_the_caller_keeps_a_channel_to_themselves_or_is_not_named(steps, by_place, caller_channel):
    channels = Channels()
    for step in [({0: "a", 1: "b"}, None), ({0: "a", 1: "b"}, {"b"}), *steps]:
        channels.follow(*step)
    assert (channels.by_place, channels.caller_channel) == (by_place, caller_channel)


def test_odd_sdp_is_answered_and_the_answer_is_no_larger_than_it_needs():
    repeated = audio_line(
        1, formats="18 " * 999, more=["a=rtpmap:18 G729a/8000", "a=fmtp:18 " + "x" * 99]
    )
    others = (
        "m=video 9/2 RTP/AVP 31",
        "m=video 0 RTP/AVP",
        "m=application 9 SCTP data\r\na=fmtp:data x",
    )
    audio, *declined = read_offers(sdp(repeated, *others).encode())
    assert audio.codecs == {18: "G729"} and [own.codecs for own in declined] == [{}] * 3
    assert len(Answers("::1").write([(audio, Accepted(2, None))], False)) < 300


def test_no_entity_is_expanded(tmp_path):
    (tmp_path / "secret").write_text("1")
    for value in ('"1"', f'SYSTEM "file://{tmp_path}/secret"'):
        xml = f"<!DOCTYPE r [<!ENTITY e {value}>]><r><stream><label>&e;</label></stream></r>"
        with pytest.raises(InputError, match="DTD"):
            Metadata().updated(xml.encode())


@given(st.lists(st.binary(max_size=40), max_size=4), st.integers(1, 99))
def test_messages_are_framed_however_they_are_cut(bodies, size):
    sent = [own for body in bodies for own in (b"A\r\nl: %d\r\n\r\n" % len(body) + body, PING)]
    framer, data = Framer(), b"".join(sent)
    cuts = (data[start : start + size] for start in range(0, len(data), size))
    assert [message for cut in cuts for message in framer.feed(cut)] == sent


@pytest.mark.parametrize("target", TARGETS)
@given(st.data())
def test_a_damaged_message_raises_nothing_unexpected(target, data):
    check, seeds = TARGETS[target]
    seed = data.draw(st.sampled_from(seeds))
    assert check(seed)
    place = data.draw(st.integers(0, len(seed)))
    check(seed[:place] + data.draw(st.binary(max_size=8)) + seed[place + 4 :])


class Timeline:
    """A dialog from its INVITE on, and what it sends when."""

    def __init__(self, headers="", is_acked=True, protocol="UDP"):
        self.now, self.sent, self.ends, self.is_open, self.headers = 0, [], [], True, headers
        transport = SimpleNamespace(
            is_closing=lambda: not self.is_open, get_write_buffer_size=int,
            sendto=self.keep, write=self.keep,
        )  # fmt: skip
        self.peer = Peer(protocol, Address("127.0.0.1", 1), Address("127.0.0.1", 2), transport)
        self.dialog = Dialog(self.request("INVITE", 1), self.peer, "127.0.0.1", 30, self.end)
        self.ok = self.ask("INVITE", 1)
        if is_acked:
            self.dialog.take_ack(self.request("ACK", 1))

    def keep(self, data, *_):
        self.sent.append((self.now, parse_message(data)))

    def end(self, cause):
        self.ends.append((self.now, cause))

    def request(self, method, sequence):
        head = f"{method} sip:a SIP/2.0\r\nVia: SIP/2.0/UDP b\r\nCSeq: {sequence} {method}\r\n"
        rest = "From: <sip:b>;tag=1\r\nTo: <sip:a>\r\nCall-ID: c\r\n"
        rest += 'Contact: "<b>" <sip:b:7>;+sip.instance="<urn:uuid:1>"\r\n'
        return parse_message(f"{head}{rest}{self.headers}\r\n".encode())

    def ask(self, method, sequence):
        self.dialog.take_request(request := self.request(method, sequence), self.peer, self.now)
        return parse_message(self.dialog.accept(request, b"", self.now))

    def run(self, seconds, has_media=False, status=None, is_on_hold=False):
        """Returns the methods or statuses that were sent, with their times."""
        self.sent.clear()
        for _ in range(2 * seconds):
            self.now, count = self.now + 0.5, len(self.sent)
            self.dialog.tick(self.now, has_media * self.now, is_on_hold)
            for _, request in self.sent[count:] if status else ():
                (response := response_to(request, 200)).status_code = status
                self.dialog.take_response(response, self.now)
        return [(at, getattr(own, "method", 200)) for at, own in self.sent]


def test_a_200_is_repeated_until_its_ack_and_without_one_the_session_ends():
    assert Timeline().run(60, has_media=True) == []
    sent = (line := Timeline(is_acked=False)).run(99, has_media=True)
    assert sent[:5] == [(at, 200) for at in (0.5, 1.5, 3.5, 7.5, 11.5)]
    assert (32, "BYE") in sent and line.ends == [(32, "no ACK came")] and line.dialog.is_over


def test_a_quiet_session_lasts_while_its_sender_answers_but_not_for_ever():
    line = Timeline()
    assert line.run(70, status=200) == [(30, "OPTIONS"), (60, "OPTIONS")]
    line.run(3_500, status=405)
    assert not line.ends
    assert line.run(60, status=200)[-1] == (3_600, "BYE") and line.dialog.is_over


@pytest.mark.parametrize(("status", "seconds"), [(481, 30), (None, 60)])
def test_a_session_whose_sender_has_gone_is_ended(status, seconds):
    (line := Timeline()).run(100, status=status)
    assert [at for at, _ in line.ends] == [seconds]


@pytest.mark.parametrize("is_on_hold", [False, True])
def test_a_closed_connection_ends_a_quiet_session_unless_it_is_on_hold(is_on_hold):
    line = Timeline(protocol="TCP")
    line.is_open = False
    line.run(600, is_on_hold=is_on_hold)
    assert bool(line.ends) != is_on_hold


def test_a_session_timer_runs_out_unless_the_sender_refreshes():
    line = Timeline("Supported: timer\r\nSession-Expires: 90\r\n")
    assert line.ok.get_header("Session-Expires") == "90;refresher=uac"
    assert line.ok.get_header("Require") == "timer"
    line.run(45, has_media=True)
    line.ask("UPDATE", 2)
    assert line.run(100, has_media=True, status=200) == [(105, "BYE")]


def test_the_bridge_refreshes_when_it_is_asked_to():
    line = Timeline("Supported: timer\r\nx: 90;refresher=uas\r\nAllow: BYE, UPDATE\r\n")
    assert line.run(100, has_media=True, status=200) == [(45, "UPDATE"), (90, "UPDATE")]
    assert line.sent[0][1].uri == "sip:b:7" and not line.ends
    assert line.run(50, has_media=True, status=491) == [(135, "UPDATE"), (145, "UPDATE")]
    line.run(100, has_media=True)
    assert line.ends == [(180, "the session was not refreshed")]
