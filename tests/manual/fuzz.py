"""Fuzz targets for the bridge's parsers. Anything but InputError is a finding.

pip install atheris && python -m tests.manual.fuzz twilio -max_total_time=600
"""

import sys
from contextlib import suppress

from langid.errors import InputError
from serving.bridge.audiosocket import AudioSocketParser
from serving.bridge.freeswitch import FreeSwitchParser
from serving.bridge.twilio import TwilioParser


def fed(parser, messages):
    events = []
    with suppress(InputError):
        for message in messages:
            for event in parser.feed(message):
                events.append(event)
    return events


def audiosocket(data):
    size = 1 + sum(data[-1:])
    events = fed(AudioSocketParser(), [data[at : at + size] for at in range(0, len(data), size)])
    assert events == fed(AudioSocketParser(), [data])
    return events


def websocket_messages(data):
    """One a line: binary if it starts with a zero byte, and otherwise text."""
    return [m[1:] if m[:1] == b"\0" else m.decode(errors="replace") for m in data.split(b"\n")]


PARSERS = {
    "audiosocket": audiosocket,
    "twilio": lambda data: fed(TwilioParser(), websocket_messages(data)),
    "freeswitch": lambda data: fed(FreeSwitchParser("", "8k"), websocket_messages(data)),
}

if __name__ == "__main__":
    from pathlib import Path
    from tempfile import TemporaryDirectory

    import atheris

    from testbed.phones import frame, twilio_messages
    from tests.support.fuzz_siprec import TARGETS

    atheris.instrument_all()
    seeds = [
        frame(1, bytes(16)) + frame(3, b"1") + frame(0x10, bytes(8)) + frame(0xFF, b"\1"),
        "\n".join(twilio_messages("CA0", b"abc", b"de")).encode(),
        b'{"call_id": "a", "uuid": "b"}\n\0abcd\ntext',
    ]
    check, seeds = TARGETS.get(sys.argv[1]) or (PARSERS[sys.argv[1]], seeds)
    with TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(folder, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], folder, *sys.argv[2:]], check)
        atheris.Fuzz()
