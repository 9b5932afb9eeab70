"""Reads a sender's offer, and writes our answer (RFC 3264)."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple

from aiosipua import ConnectionData, MediaDescription, Origin, SdpMessage, parse_sdp, serialize_sdp

from serving.bridge.siprec.codecs import SAMPLES_PER_BYTE
from serving.bridge.siprec.messages import SipError
from serving.bridge.siprec.srtp import Crypto

_MAX_LINES = 32
_DIRECTIONS = ("sendrecv", "sendonly", "recvonly", "inactive")
_PLAIN_PROFILES, _SECURE_PROFILES = ("RTP/AVP", "RTP/AVPF"), ("RTP/SAVP", "RTP/SAVPF")
# Accepted, since some senders insist on them, and then dropped.
_NOT_AUDIO = ("TELEPHONE-EVENT", "CN")
_COMFORT_NOISE_TYPE = 13


@dataclass(frozen=True)
class Offer:
    """One m-line."""

    line: MediaDescription
    label: str
    host: str | None
    """None if it is a name."""
    rtcp_port: int
    has_rtcp_mux: bool
    is_sending: bool
    codecs: dict[int, str]
    """By payload type. Empty unless this is audio that we can hear."""
    crypto: Crypto | None

    @property
    def is_audio(self) -> bool:
        return self.line.media == "audio" and self.line.port > 0


class Accepted(NamedTuple):
    port: int
    crypto: Crypto | None


def read_offers(sdp: bytes) -> list[Offer]:
    """Raises SipError."""
    if not sdp.lstrip().startswith(b"v=0"):
        raise SipError(400, "the SDP does not start with v=0")
    head, *sections = re.split("(?m)^(?=m=)", sdp.decode(errors="replace"))
    try:
        session = parse_sdp(head + "".join(map(_needed_of, sections)))
    except ValueError as error:
        raise SipError(400, "the SDP has a line that cannot be read") from error
    if len(session.media) > _MAX_LINES:
        raise SipError(488, f"the SDP has over {_MAX_LINES} m-lines")
    return [_offer(line, session) for line in session.media]


def _needed_of(section: str) -> str:
    """Only what declining it takes, unless it is audio. The library knows no other grammar."""
    m_line, *rest = section.splitlines()
    media, port, profile, *formats = m_line.split()
    if media != "m=audio" or port == "0":
        port, formats = "0", formats or ["0"]
        rest = [line for line in rest if line.startswith("a=label:")]
    return "\n".join([" ".join([media, port.partition("/")[0], profile, *formats]), *rest, ""])


def _offer(line: MediaDescription, session: SdpMessage) -> Offer:
    connection, attributes = line.connection or session.connection, line.attributes
    if not (line.formats and 0 <= line.port < 2**16 and (connection or not line.port)):
        raise SipError(400, "an m-line lacks its port, formats or address")
    try:
        host = str(ip_address(connection.address if connection else ""))
    except ValueError:
        host = None
    stated = [
        own for level in (attributes, session.attributes) for own in _DIRECTIONS if own in level
    ]
    # An address of zeros is RFC 2543's hold.
    is_sending = [*stated, "sendrecv"][0].startswith("send") and host not in ("0.0.0.0", "::")
    crypto = next(filter(None, map(Crypto.parse, attributes.get("crypto", []))), None)
    is_readable = line.proto in _PLAIN_PROFILES or (line.proto in _SECURE_PROFILES and crypto)
    codecs = {
        codec.payload_type: name
        for codec in line.codecs
        if (name := re.sub("^G729A?B?$", "G729", codec.encoding_name.upper())) in SAMPLES_PER_BYTE
        and (codec.clock_rate == 8_000 or name == "G722")
        and codec.channels in (None, 1)
    }
    stated_port, has_mux = _first(line, "rtcp").partition(" ")[0], "rtcp-mux" in attributes
    rtcp_port = int(stated_port) if stated_port.isdecimal() and len(stated_port) < 6 else 0
    return Offer(
        line, _first(line, "label"), host, line.port if has_mux else rtcp_port or line.port + 1,
        has_mux, is_sending, codecs if is_readable and line.media == "audio" and line.port else {},
        crypto,
    )  # fmt: skip


def _first(line: MediaDescription, attribute: str) -> str:
    return [*line.attributes.get(attribute, []), ""][0].strip()


class Answers:
    """One session's. The version rises only when the text changes."""

    def __init__(self, host: str) -> None:
        kind, self._version = "IP6" if ":" in host else "IP4", 0
        origin = Origin("langid", str(secrets.randbits(31)), "0", "IN", kind, host)
        connection = ConnectionData("IN", kind, host)
        self._sdp = SdpMessage(origin=origin, session_name="-", connection=connection)

    def write(self, lines: Sequence[tuple[Offer, Accepted | None]], is_offer: bool) -> bytes:
        """As an offer, it asks for media even on hold, or else the sender could not resume."""
        media = [_answer(offer, accepted, is_offer) for offer, accepted in lines]
        if media != self._sdp.media:
            self._version += 1
            self._sdp.media, self._sdp.origin.session_version = media, str(self._version)
        return serialize_sdp(self._sdp).encode()


def _answer(offer: Offer, accepted: Accepted | None, is_offer: bool) -> MediaDescription:
    line, label = offer.line, {"label": [offer.label]} if offer.label else {}
    if not accepted:
        return MediaDescription(line.media, 0, line.proto, line.formats, attributes=label)
    # Every codec that we have, since a sender's copy follows the call from one to another.
    formats = {kind: f"{name}/8000" for kind, name in offer.codecs.items()}
    for codec in line.codecs:
        if codec.encoding_name.upper() in _NOT_AUDIO and codec.clock_rate == 8_000:
            formats.setdefault(codec.payload_type, f"{codec.encoding_name}/8000")
        elif codec.payload_type == _COMFORT_NOISE_TYPE:
            formats.setdefault(codec.payload_type, "CN/8000")
    attributes = {"rtpmap": [f"{kind} {name}" for kind, name in formats.items()], **label}
    options = {codec.payload_type: codec.fmtp for codec in line.codecs}
    if echoed := [f"{kind} {options[kind]}" for kind in formats if options[kind]]:
        attributes["fmtp"] = echoed
    if accepted.crypto:
        attributes["crypto"] = [str(accepted.crypto)]
    if offer.has_rtcp_mux:
        attributes["rtcp-mux"] = []
    attributes["recvonly" if offer.is_sending or is_offer else "inactive"] = []
    kinds = [str(kind) for kind in formats]
    return MediaDescription(line.media, accepted.port, line.proto, kinds, attributes=attributes)
