"""Recognises a file header by its magic bytes."""

import re

from langid.errors import InputError

HEADER_BYTES = 12
_FORMATS = {
    "WAV": rb"RIFF|RIFX|RF64|BW64|riff\x2e\x91",
    "AIFF": rb"FORM",
    "AMR": rb"#!AM",
    "AU": rb"\.snd",
    "CAF": rb"caff\0",
    "FLAC": rb"fLaC",
    "MP3": rb"ID3[\x02-\x04]",
    "MP4": rb"\0\0\0.ftyp",
    "Ogg": rb"OggS",
    "SPHERE": rb"NIST",
    "WebM": rb"\x1aE\xdf\xa3",
}
_PACKET_CAPTURE = rb"(\xd4\xc3|\x4d\x3c)\xb2\xa1|\xa1\xb2(\xc3\xd4|\x3c\x4d)|\n\r\r\n|#!rtpplay"


def detect_format(header: bytes) -> str | None:
    """The name of the file format, if any. Raises InputError for a packet capture."""
    if re.match(_PACKET_CAPTURE, header):
        raise InputError(
            "this is a packet capture; export the call's audio first, "
            "as with Wireshark's Telephony > RTP > RTP Player"
        )
    return next((name for name, magic in _FORMATS.items() if re.match(magic, header, re.S)), None)
