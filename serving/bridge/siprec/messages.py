"""SIP messages: what a request must have, and the response to one."""

import re
from dataclasses import dataclass
from email import message_from_bytes
from typing import Self

from aiosipua import SipMessage, SipRequest, SipResponse, generate_tag, parse_params

from langid.errors import InputError

MAX_MESSAGE_BYTES = 2**16
SDP_TYPE = "application/sdp"
METADATA_TYPES = ("application/rs-metadata+xml", "application/rs-metadata")
BODY_TYPES = (SDP_TYPE, *METADATA_TYPES, "multipart/mixed")
# Each level of nesting has MIME's parser test every line once more.
_MAX_BODY_PARTS = 32
_ECHOED_HEADERS = ("From", "To", "Call-ID", "CSeq")
_CALL_INFO = re.compile(r"<([^<>]*)>([^,<]*)")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')
_PHRASES = {
    200: "OK", 400: "Bad Request", 405: "Method Not Allowed", 413: "Request Entity Too Large",
    415: "Unsupported Media Type", 420: "Bad Extension", 421: "Extension Required",
    422: "Session Interval Too Small", 481: "Call/Transaction Does Not Exist",
    482: "Loop Detected", 488: "Not Acceptable Here", 500: "Server Internal Error",
    503: "Service Unavailable", 505: "Version Not Supported", 513: "Message Too Large",
}  # fmt: skip


class SipError(InputError):
    """Its text is logged, so it never quotes a message: those hold numbers and keys."""

    def __init__(self, status: int, cause: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(cause)
        self.status, self.headers = status, {"Warning": f'399 langid "{cause}"', **(headers or {})}


def parse_message(data: bytes) -> SipRequest | SipResponse:
    start, rest = _start_line(data)
    try:
        # The padding lets a broken start line be parsed, and so be answered.
        message = SipMessage.parse(start + b" ? ?\r\n" + rest)
        if message.via:
            return message
    except ValueError:
        pass
    raise InputError("not a SIP message, or one with no Via to answer to")


def check_request(request: SipRequest, data: bytes) -> None:
    """Raises SipError."""
    if not (start := re.fullmatch(rb"(?i)\S+ +\S+ +SIP/(\S+)", _start_line(data)[0])):
        raise SipError(400, "the first line is not a method, a URI and a version")
    if start[1] != b"2.0":
        raise SipError(505, "the version is not SIP/2.0")
    for name in _ECHOED_HEADERS:
        if len(request.get_header_values(name)) != 1 or not header(request, name):
            raise SipError(400, f"there must be one {name} header")
    if not re.fullmatch(r"[0-9]{1,10}\s+" + re.escape(request.method), header(request, "CSeq")):
        raise SipError(400, "CSeq is not a number and the method")
    if not re.fullmatch("[0-9]{1,20}", length := header(request, "Content-Length") or "0"):
        raise SipError(400, "Content-Length is not a number")
    if (size_bytes := int(length)) > MAX_MESSAGE_BYTES:
        raise SipError(513, f"the body is over {MAX_MESSAGE_BYTES} bytes")
    if size_bytes > len(request.body):
        raise SipError(400, "the body is shorter than its Content-Length")


def _start_line(data: bytes) -> tuple[bytes, bytes]:
    start, _, rest = data.lstrip().partition(b"\n")
    return start.rstrip(), rest


def header(message: SipMessage, name: str) -> str:
    return message.get_header(name) or ""


def tokens(message: SipMessage, name: str) -> set[str]:
    return {value.lower() for value in message.get_header_values(name) if value}


def parameters(address: str) -> dict[str, str | None]:
    """Those of a From, To or Contact header, and not of its URI."""
    return parse_params(_QUOTED.sub("", address).rpartition(">")[2].partition(";")[2])


def uri_of(address: str) -> str:
    before, bracket, after = _QUOTED.sub("", address).partition("<")
    return "".join((after.partition(">")[0] if bracket else before.partition(";")[0]).split())


def tag(message: SipMessage, name: str) -> str:
    return parameters(header(message, name)).get("tag") or ""


def call_id_of(request: SipRequest) -> str:
    """NENA i3's, which the rest of the centre knows the call by, or else SIP's."""
    for uri, rest in _CALL_INFO.findall(",".join(request.get_header_values("Call-Info"))):
        purpose = (parse_params(rest).get("purpose") or "").strip('"')
        if purpose.lower() == "emergency-callid" and uri.strip():
            return str(uri.strip())
    return header(request, "Call-ID")


def response_to(
    request: SipRequest, status: int, headers: dict[str, str] | None = None, own_tag: str = ""
) -> SipResponse:
    response = SipResponse(status_code=status, reason_phrase=_PHRASES[status])
    for name in ("Via", "Record-Route"):
        for value in request.get_header_values(name):
            response.add_header(name, value)
    for name in _ECHOED_HEADERS:
        if value := header(request, name):
            needs_tag = name == "To" and not tag(request, name)
            response.set_header(name, value + needs_tag * f";tag={own_tag or generate_tag()}")
    for name, value in (headers or {}).items():
        response.set_header(name, value)
    return response


@dataclass(frozen=True)
class Body:
    sdp: bytes | None
    metadata: list[bytes]

    @classmethod
    def of(cls, request: SipRequest) -> Self:
        """Parts of other types are passed over."""
        if not request.body.strip():
            return cls(None, [])
        if tokens(request, "Content-Encoding") - {"identity"}:
            raise SipError(415, "the body is compressed", {"Accept-Encoding": "identity"})
        if request.body.lower().count(b"content-type") > _MAX_BODY_PARTS:
            raise SipError(413, f"the body has over {_MAX_BODY_PARTS} parts")
        head = f"Content-Type: {header(request, 'Content-Type')}\r\n\r\n"
        try:
            whole = message_from_bytes(head.encode() + request.body)
        except (ValueError, TypeError) as error:
            raise SipError(400, "the body is not valid MIME") from error
        if whole.get_content_maintype() == "multipart" and not whole.is_multipart():
            raise SipError(400, "the body does not have the boundary that Content-Type gives")
        if not (whole.is_multipart() or whole.get_content_type() in BODY_TYPES):
            raise SipError(415, "the body is of another type", {"Accept": ", ".join(BODY_TYPES)})

        def parts(*types: str) -> list[bytes]:
            typed = (part for part in whole.walk() if part.get_content_type() in types)
            return [own for p in typed if isinstance(own := p.get_payload(decode=True), bytes)]

        return cls(next(iter(parts(SDP_TYPE)), None), parts(*METADATA_TYPES))
