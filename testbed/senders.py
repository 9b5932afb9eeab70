"""Simulated SIPREC senders: what each vendor's documents and public captures show it to write."""

from dataclasses import dataclass, replace

NUMBER, CENTRE_NUMBER = "2025550143", "2025550100"
MULTIPART = "multipart/mixed;boundary=part"
_NAMESPACE = "urn:ietf:params:xml:ns:recording"


def rfc_metadata(*parties, mode="complete", more="", namespace=f"{_NAMESPACE}:1"):
    """Each party is its address, and the label that it sends or None."""
    entries = [f"<datamode>{mode}</datamode>", more, '<session session_id="s"/>']
    for number, (address, label) in enumerate(parties):
        entries += [
            f'<participant participant_id="p{number}"><nameID aor="{address}"/></participant>',
            f'<stream stream_id="m{label}" session_id="s"><label>{label}</label></stream>',
            f'<participantstreamassoc participant_id="p{number}">',
            f"<send>m{label}</send>" if label else "",
            *(f"<recv>m{other}</recv>" for _, other in parties if other and other != label),
            "</participantstreamassoc>",
        ]
    return _document(namespace, entries)


def draft_metadata(*parties, calling=None):
    """`calling` is the place of the party that Oracle flags."""
    entries = ["<datamode>complete</datamode>", '<session id="s"/>']
    for number, (address, label) in enumerate(parties):
        flag = (
            '<extensiondata xmlns:apkt="http://acmepacket.com/siprec/extensiondata">'
            f"<apkt:callingParty>{str(number == calling).lower()}</apkt:callingParty>"
            "</extensiondata>"
        )
        entries += [
            f'<participant id="p{number}" session="s"><nameID aor="{address}"/>',
            f"<send>m{label}</send>{'' if calling is None else flag}</participant>",
            f'<stream id="m{label}" session="s"><label>{label}</label></stream>',
        ]
    return _document(_NAMESPACE, entries)


def ribbon_metadata(*parties, calling):
    group = (
        '<group group_id="g"><callData xmlns="urn:ietf:params:xml:ns:callData">'
        f'<fromhdr>"WIRELESS" &lt;sip:{parties[calling][0]}&gt;;tag=1</fromhdr></callData></group>'
    )
    return rfc_metadata(*parties, more=group, namespace=_NAMESPACE)


def _document(namespace, entries):
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', f'<recording xmlns="{namespace}">']
    return "\r\n".join([*lines, *filter(None, entries), "</recording>"])


def audio_line(
    label, port=9, direction="sendonly", formats="0 8 13 101", profile="RTP/AVP", more=()
):
    lines = [f"m=audio {port} {profile} {formats}", "a=rtpmap:101 telephone-event/8000", *more]
    return "\r\n".join([*lines, f"a=label:{label}", f"a={direction}"])


def sdp(*lines, host="127.0.0.1", version=1):
    head = ["v=0", f"o=- 1 {version} IN IP4 {host}", "s=-", f"c=IN IP4 {host}", "t=0 0"]
    return "\r\n".join([*head, *lines, ""])


def multipart(*parts):
    """Each part is its type and its text."""
    bodies = (f"--part\r\nContent-Type: {kind}\r\n\r\n{text}\r\n" for kind, text in parts)
    return "".join(bodies) + "--part--\r\n"


@dataclass(frozen=True)
class Dialect:
    metadata: str
    caller_stream: int
    is_plain: bool = True
    """Whether it shows who the caller is."""
    labels: tuple = ("1", "2")
    flag: str = "+sip.src"
    metadata_type: str = "application/rs-metadata+xml"
    first_metadata: str = ""
    """For a sender that begins inactive."""
    other_parts: tuple = ()
    other_lines: tuple = ()
    payload_type: int = 0

    def body(self, direction="sendonly", version=1, ports=(9, 9), metadata=""):
        lines = (
            audio_line(label, port, direction, f"{self.payload_type} 13 101")
            for label, port in zip(self.labels, ports, strict=True)
        )
        offer = sdp(*lines, *self.other_lines, version=version)
        described = self.metadata_type, metadata or self.metadata
        return multipart(("application/sdp", offer), *self.other_parts, described)


_PUBLIC, _CENTRE = f"sip:+1{NUMBER}@carrier.example", "sip:911@centre.example"
_QUEUE, _OFFICE = "sip:4000@centre.example", f"sip:+1{CENTRE_NUMBER}@centre.example"
_ORACLE_LABELS = ("16777227", "16777228")
STANDARD = Dialect(rfc_metadata((_PUBLIC, "1"), ("urn:service:sos", "2")), 0)
_ORACLE = Dialect(
    draft_metadata((_QUEUE, _ORACLE_LABELS[0]), (_PUBLIC, _ORACLE_LABELS[1]), calling=1),
    1,
    labels=_ORACLE_LABELS,
)
DIALECTS = {
    "oracle": _ORACLE,
    "oracle-call-back": replace(
        _ORACLE,
        metadata=draft_metadata(*zip((_OFFICE, _PUBLIC), _ORACLE_LABELS, strict=True), calling=0),
        is_plain=False,
    ),
    "ribbon": Dialect(
        ribbon_metadata((f"{NUMBER}@192.0.2.1", "2"), ("4000@192.0.2.2", "1"), calling=0), 1
    ),
    "cisco-cube": Dialect(
        rfc_metadata((_CENTRE, "1"), (_PUBLIC, "2")),
        1,
        first_metadata=rfc_metadata((_CENTRE, None), (_PUBLIC, None)),
        other_parts=(("application/gtd", "IAM,\r\nPRN,isdn*,,,"),),
    ),
    "audiocodes": Dialect(
        draft_metadata((f"+1{NUMBER}@192.0.2.1", "2"), ("112@192.0.2.2", "1")),
        1,
        flag="src",
        metadata_type="application/rs-metadata",
        payload_type=8,
    ),
    "twilio": Dialect(
        rfc_metadata((_OFFICE, "outbound"), (_PUBLIC, "inbound")), 1, labels=("outbound", "inbound")
    ),
    "siprecclient": Dialect(
        # A call-back. Its metadata always has the party that dialled on label 1.
        rfc_metadata((_CENTRE, "1"), (_PUBLIC, "2")),
        1,
        labels=("2", "1"),
        flag="+sip-src",
        other_lines=("m=text 9 RTP/AVP 98\r\na=rtpmap:98 t140/1000\r\na=label:5\r\na=sendonly",),
    ),
    "opensips": Dialect(rfc_metadata((_OFFICE, "1"), (_PUBLIC, "2")), 1, is_plain=False),
}
