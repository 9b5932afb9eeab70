"""Fuzz targets for SIPREC, each with its seeds. Each returns something true for a seed."""

import asyncio
import base64
import time
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from aiortp import RtcpSrPacket
from aiortp.packet import RtcpSenderInfo

from langid.errors import InputError
from serving.bridge.siprec.caller import caller_labels
from serving.bridge.siprec.framing import PING, Framer
from serving.bridge.siprec.metadata import Metadata
from serving.bridge.siprec.playout import Playout
from serving.bridge.siprec.recorder import Recorder
from serving.bridge.siprec.sdp import Accepted, Answers, read_offers
from serving.bridge.siprec.settings import SiprecSettings
from serving.bridge.siprec.srtp import Srtp
from serving.bridge.siprec.stream import Stream
from serving.bridge.siprec.transport import Peer, Transports
from serving.listening import Address
from testbed.rtp import rtp
from testbed.senders import DIALECTS, MULTIPART, audio_line, sdp

_NEXT = b"\xfe\xfe"
_CRYPTO = f"a=crypto:1 AES_CM_128_HMAC_SHA1_80 inline:{base64.b64encode(bytes(30)).decode()}"
_SECURE = sdp(audio_line(1, profile="RTP/SAVP", more=[f"{_CRYPTO}|2^31|1:1", "a=rtcp:7"]))
_PLAIN = sdp(audio_line(1, formats="0 8 9 18 13 101", more=["a=rtcp-mux", "a=fmtp:101 0-15"]))
_LOOP = asyncio.new_event_loop()


def framing(data):
    def framed(size):
        framer, messages = Framer(), []
        with suppress(InputError):
            for start in range(0, len(data), size):
                messages.extend(framer.feed(data[start : start + size]))
        return messages

    whole = framed(len(data) + 1)
    assert whole == framed(1 + sum(data[-1:]))
    return whole


def offers(data):
    with suppress(InputError):
        lines = [
            (own, Accepted(2, own.crypto and Srtp(own.crypto).ours) if own.codecs else None)
            for own in read_offers(data)
        ]
        assert len(read_offers(Answers("127.0.0.1").write(lines, False))) == len(lines)
        return lines


def metadata(data):
    known = Metadata()
    for document in data.split(_NEXT):
        with suppress(InputError):
            known = known.updated(document)
        named = caller_labels(known, ["1", "2"], len(data) % 2, len(data) % 3 == 0)
        assert named is None or named <= {"1", "2"}
    return known.participants


def media(data):
    """Datagrams for one stream. Each starts with the hundredths of a second since the last."""

    async def run():
        own = Address("127.0.0.1", 0).bind_udp(), Address("127.0.0.1", 0).bind_udp()
        stream, samples = Stream(own, 0, playout := Playout(), "name"), 0
        stream.follow(read_offers((_PLAIN if len(data) % 8 else _SECURE).encode())[0], "")
        at = time.monotonic()
        for datagram in data.split(_NEXT):
            stream.take(datagram[1:], Address("127.0.0.1", 9), at := at + sum(datagram[:1]) / 100)
            samples += len(playout.take(at))
        stream.close()
        return samples + len(playout.take(at, is_last=True))

    return _LOOP.run_until_complete(run())


def sip(data):
    """Messages for a recorder with no server behind it. OURS stands for its tag."""

    @asynccontextmanager
    async def connection(protocol):
        yield SimpleNamespace(take=list, explain=str, is_judged=False)

    async def run():
        settings = SiprecSettings(None, None, [], None, range(26_000, 26_100), 30)
        manager = SimpleNamespace(is_full=False, connection=connection)
        recorder, sent, own_tag = Recorder(settings, manager), [], b""
        transport = SimpleNamespace(is_closing=bool, get_write_buffer_size=int, write=sent.append)
        peer = Peer("TCP", Address("127.0.0.1", 9), Address("127.0.0.1", 9), transport)
        for seconds, message in enumerate(data.split(_NEXT)):
            Transports(settings, recorder.take, 1).deliver(message.replace(b"OURS", own_tag), peer)
            recorder.tick(time.monotonic() + 15 * seconds)
            if sent and not own_tag:
                own_tag = sent[0].partition(b"\r\nTo: ")[2].split(b"\r")[0].split(b"tag=")[-1]
        for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            assert not isinstance(outcome, Exception)
        assert not [own for own in sent if b'399 langid "the bridge failed"\r\n' in own]
        return sum(own.startswith(b"SIP/2.0 200") for own in sent) >= 4

    return _LOOP.run_until_complete(run())


def _message(start, sequence, body="", tag=";tag=OURS"):
    kind, method = "application/sdp" if body[:2] == "v=" else MULTIPART, start.split()[0]
    return (
        f"{start}\r\nVia: SIP/2.0/TCP a:1;branch=z9hG4bK{sequence};rport\r\nf: <sip:a>;tag=1\r\n"
        f"To: <sip:b>{tag}\r\nCall-ID: c\r\nCSeq: {sequence} {method}\r\nRequire: siprec\r\n"
        "Contact: <sip:a>;+sip.src\r\nSupported: timer\r\nAllow: UPDATE\r\nx: 90;refresher=uas\r\n"
        "Record-Route: <sip:p;lr>\r\nCall-Info: <urn:a>;purpose=emergency-CallId\r\n"
        f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()


def _session(dialect):
    steps = [
        ("INVITE", 1, dialect.body(), ""), ("CANCEL", 1, "", ""), ("ACK", 1), ("INVITE", 2),
        ("ACK", 2, _SECURE), ("UPDATE", 3, _PLAIN), ("BYE", 4),
    ]  # fmt: skip
    messages = [_message(f"{method} sip:b SIP/2.0", *rest) for method, *rest in steps]
    return [*messages[:-1], _message("SIP/2.0 200 OK", 1), messages[-1]]


_REPORT = bytes(RtcpSrPacket(1, RtcpSenderInfo(1, 2, 3, 4)))
TARGETS = {
    "framing": (framing, [PING.join(_session(DIALECTS["oracle"])[1:4])]),
    "sdp": (offers, [_PLAIN.encode(), _SECURE.encode()]),
    "metadata": (metadata, [own.metadata.encode() for own in DIALECTS.values()]),
    "media": (
        media,
        [
            _NEXT.join(
                [*(b"\2" + rtp(bytes(22), n, 160 * n, 1, kind) for n in (1, 3, 2)), b"\0" + _REPORT]
            )
            for kind in (0, 8, 9, 18)
        ],
    ),
    "sip": (sip, [_NEXT.join(_session(DIALECTS[own])) for own in ("oracle", "siprecclient")]),
}
