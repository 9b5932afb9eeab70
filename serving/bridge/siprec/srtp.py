"""SRTP keyed by SDES (RFC 4568)."""

import base64
import math
import re
import secrets
from dataclasses import dataclass, field, replace
from typing import Self

from pylibsrtp import Error, Policy, Session

# Each suite's profile, the bytes of its key and salt, and those of RTP's and RTCP's tags that
# follow the key's index in a packet.
_SUITES = {
    "AES_CM_128_HMAC_SHA1_80": (Policy.SRTP_PROFILE_AES128_CM_SHA1_80, 30, 10, 10),
    "AES_CM_128_HMAC_SHA1_32": (Policy.SRTP_PROFILE_AES128_CM_SHA1_32, 30, 4, 10),
    "AEAD_AES_128_GCM": (Policy.SRTP_PROFILE_AEAD_AES_128_GCM, 28, 0, 0),
    "AEAD_AES_256_GCM": (Policy.SRTP_PROFILE_AEAD_AES_256_GCM, 44, 0, 0),
}
# One key, with an optional lifetime and index. Any other parameter changes the format.
_CRYPTO = re.compile(
    r"(?P<tag>\d{1,9})\s+(?P<suite>\w+)\s+inline:(?P<key>[A-Za-z0-9+/]+)=*(\|[\d^]+)?"
    r"(\|\d+:(?P<index_bytes>\d{1,3}))?(\s+(WSH=\d+|FEC_ORDER=FEC_SRTP|-\S+))*",
    re.ASCII,
)


@dataclass(frozen=True)
class Crypto:
    tag: str
    suite: str
    key: bytes = field(repr=False)
    index_bytes: int = 0
    """The length of the master key identifier in each packet."""

    @classmethod
    def parse(cls, attribute: str) -> Self | None:
        """None if we cannot use it."""
        found = _CRYPTO.fullmatch(attribute.strip())
        if not found or found["suite"] not in _SUITES:
            return None
        if len(found["key"]) != math.ceil(_SUITES[found["suite"]][1] * 4 / 3):
            return None
        key = base64.b64decode(found["key"] + "==")
        return cls(found["tag"], found["suite"], key, int(found["index_bytes"] or 0))

    def __str__(self) -> str:
        return f"{self.tag} {self.suite} inline:{base64.b64encode(self.key).decode()}"


class Srtp:
    """One stream's two directions. We send only RTCP."""

    def __init__(self, theirs: Crypto) -> None:
        self._theirs = self.ours = Crypto("", "", b"")
        self.follow(theirs)

    def follow(self, theirs: Crypto) -> None:
        """A key that stays keeps its session, which counts the sequence number's wraps."""
        if (theirs.suite, theirs.key) != (self._theirs.suite, self._theirs.key):
            self._inbound = _session(theirs, Policy.SSRC_ANY_INBOUND)
        if theirs.suite != self.ours.suite:
            self.ours = Crypto("", theirs.suite, secrets.token_bytes(len(theirs.key)))
            self._outbound = _session(self.ours, Policy.SSRC_ANY_OUTBOUND)
        self._theirs, self.ours = theirs, replace(self.ours, tag=theirs.tag)

    def unprotect(self, packet: bytes, is_rtcp: bool) -> bytes:
        """Raises ValueError if it is forged or a repeat."""
        if index_bytes := self._theirs.index_bytes:
            # The library knows no key index, and the tag does not cover it.
            end = len(packet) - _SUITES[self._theirs.suite][3 if is_rtcp else 2]
            packet = packet[: end - index_bytes] + packet[end:]
        try:
            return (self._inbound.unprotect_rtcp if is_rtcp else self._inbound.unprotect)(packet)
        except Error as error:
            raise ValueError("the packets do not match the offer's SRTP key") from error

    def protect_rtcp(self, packet: bytes) -> bytes:
        return self._outbound.protect_rtcp(packet)


def _session(crypto: Crypto, direction: int) -> Session:
    return Session(Policy(crypto.key, direction, srtp_profile=_SUITES[crypto.suite][0]))
