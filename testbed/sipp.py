"""SIPp scenarios for each dialect. SIPp sends the SIP and the RTP, in real time."""

import os
import signal
import subprocess
from contextlib import suppress
from itertools import count

from langid.audio.codecs import encode
from langid.audio.line import to_seconds
from testbed.senders import MULTIPART

FLAGS = "-m 1 -nostdin -i 127.0.0.1 -ci 127.0.0.1 -timeout 60 -timeout_error"
# SIPp binds its ports late, on UDP too, and -mp takes a run of them. These are not ephemeral.
# Each pytest-xdist worker has its own range, below the bridge's RTP ports.
_WORKER_INDEX = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = count(21_000 - 2_000 * _WORKER_INDEX, 10)
_SECOND_PORT = """<action><ereg search_in="body" check_it="true" assign_to="all,port"
    regexp="m=audio [0-9]+.*m=audio ([0-9]+)"/></action>"""


def _request(method, sequence, body="", flag="+sip.src", kind=MULTIPART):
    lines = [
        f"{method} sip:srs@[remote_ip]:[remote_port] SIP/2.0",
        "Via: SIP/2.0/[transport] [local_ip]:[local_port];branch=[branch]",
        "Max-Forwards: 70",
        "From: <sip:src@[local_ip]>;tag=[pid]",
        "To: <sip:srs@[remote_ip]>[peer_tag_param]",
        "Call-ID: [call_id]",
        f"CSeq: {sequence} {method}",
        f"Contact: <sip:src@[local_ip]:[local_port];transport=[transport]>;{flag}",
        *(["Require: siprec", f"Content-Type: {kind}"] if body else []),
        "Content-Length: [len]",
        "",
        body.replace("\r", ""),
    ]
    return "<send><![CDATA[\n" + "\n".join(lines) + "\n]]></send>"


def _offer(dialect, sequence, direction, metadata=""):
    body = dialect.body(direction, sequence, metadata=metadata)
    return [
        _request("INVITE", sequence, body, dialect.flag),
        f'<recv response="200">{_SECOND_PORT}</recv>',
        _request("ACK", sequence),
    ]


def _do(**attributes):
    [(name, value)] = attributes.items()
    return f'<nop><action><exec {name}="{value}"/></action></nop>'


def _pause(seconds):
    return f'<pause milliseconds="{round(1_000 * seconds)}"/>'


def _write(path, steps):
    head = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE scenario SYSTEM "sipp.dtd">'
    path.write_text("\n".join([head, "<scenario>", *steps, "</scenario>"]))


def _player(folder, payload_type, seconds):
    """SIPp plays only to the first m-line that it is sent. So for the second stream, another
    SIPp sends itself one that has that stream's port.
    """
    offer = "v=0\nc=IN IP4 127.0.0.1\nm=audio [stream_port] RTP/AVP 0"
    steps = [
        _request("INVITE", 1, offer, kind="application/sdp"),
        '<recv request="INVITE"/>',
        _do(rtp_stream=f"1.raw,1,{payload_type}"),
        _pause(seconds),
    ]
    _write(folder / "player.xml", steps)
    port = next(_PORTS)
    target = f"127.0.0.1:{port} -p {port} -mp {next(_PORTS)}"
    return f"sipp {target} -sf player.xml {FLAGS} -key stream_port [$port] >player.log"


def play(folder, address, transport, call_id, dialect, sides, hold_at_seconds=None):
    """A whole call. It raises unless SIPp got every response that it expects."""
    folder.mkdir()
    for stream, side in enumerate(sides):
        coded = encode(side, "alaw" if dialect.payload_type else "mulaw")
        (folder / f"{stream}.raw").write_bytes(coded)
    seconds, steps = to_seconds(max(map(len, sides))) + 0.5, []
    if dialect.first_metadata:
        steps += [*_offer(dialect, 1, "inactive", dialect.first_metadata), _pause(0.5)]
    steps += [
        *_offer(dialect, 2, "sendonly"),
        _do(command=_player(folder, dialect.payload_type, seconds)),
        _do(rtp_stream=f"0.raw,1,{dialect.payload_type}"),
    ]
    if hold_at_seconds:
        steps += [_pause(hold_at_seconds), _do(rtp_stream="pause"), *_offer(dialect, 3, "inactive")]
        steps += [_pause(3), *_offer(dialect, 4, "sendonly"), _do(rtp_stream="resume")]
    steps += [
        _pause(seconds - (hold_at_seconds or 0)),
        _request("BYE", 5),
        '<recv response="200"/>',
    ]
    _write(folder / "call.xml", [*steps, '<Reference variables="all"/>'])
    run(folder, f"{address} -sf call.xml -t {transport} -cid_str {call_id} {FLAGS}".split())


def run(folder, arguments):
    ports = "-p", str(next(_PORTS)), "-mp", str(next(_PORTS))
    with subprocess.Popen(
        ["sipp", *arguments, *ports], cwd=folder, start_new_session=True,
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
    ) as process:  # fmt: skip
        try:
            errors = process.communicate(timeout=90)[1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, errors
