"""rtpengine forks a call to the bridge as SRTP, and tshark reads all that the bridge sends.

It needs both programs, and the right to capture on loopback: pytest tests/manual/rtpengine.py
"""

import json
import re
import socket
import subprocess
import time
from contextlib import ExitStack
from uuid import uuid4

import numpy as np

from testbed.phones import Bridge, Receiver
from testbed.processes import ANY_PORT, Process, eventually, free_port
from testbed.rtp import both
from testbed.senders import STANDARD, audio_line, multipart, rfc_metadata, sdp
from testbed.sip import Message, Sender
from testbed.speech import prompt, silence
from tests.support.helpers import program

RTP_PORTS = "23100-23199"


def controller(stack):
    port = free_port()
    flags = "--foreground --config-file=none --table=-1 --interface=127.0.0.1 --log-stderr"
    stack.enter_context(
        Process(program("rtpengine"), *flags.split(), f"--listen-ng=127.0.0.1:{port}")
    )
    line = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    line.connect(("127.0.0.1", port))
    line.settimeout(5)

    def ask(command, **fields):
        named = {name.replace("_", "-"): value for name, value in fields.items()}
        line.send(f"{uuid4()} {json.dumps({'command': command, 'call-id': 'c', **named})}".encode())
        answer = json.loads(line.recv(2**16).partition(b" ")[2])
        assert answer.get("result") != "error", answer
        return answer

    eventually(lambda: ask("ping"))
    return ask


def forked_call(stack, address, protocol, profile):
    ask, sender = controller(stack), stack.enter_context(Sender(address, protocol))
    phones = stack.enter_context(Sender(address))
    caller, taker = (sdp(f"m=audio {port} RTP/AVP 0") for port in phones.own_ports)
    to_taker = ask("offer", from_tag="caller", sdp=caller)["sdp"]
    to_caller = ask("answer", from_tag="caller", to_tag="taker", sdp=taker)["sdp"]
    phones.ports = [*Message(to_caller).ports, *Message(to_taker).ports]
    fork = ask("subscribe request", flags=["all", "SIPREC"], transport_protocol=profile)
    labels = {own["tag"]: own["medias"][0]["label"] for own in fork["tag-medias"]}
    metadata = rfc_metadata(("sip:911@a", labels["taker"]), ("tel:2025550143", labels["caller"]))
    ok = sender.invite(
        multipart(("application/sdp", fork["sdp"]), (STANDARD.metadata_type, metadata))
    )
    assert len(re.findall(rf"m=audio [1-9]\d* {profile} ", ok.text)) == 2
    ask("subscribe answer", to_tag=fork["to-tag"], sdp=ok.text.partition("\r\n\r\n")[2])
    phones.play(both([np.append(silence(4), prompt("ru", 6)), prompt("fr", 10)]), speed=1)
    sender.ask("BYE")
    return sender.call_id


def provoke_other_messages(stack, address, protocol):
    sender = stack.enter_context(Sender(address, protocol))
    sender.ask("OPTIONS")
    sender.ask("REGISTER")
    sender.ask("BYE")
    sender.invite(Require="precondition")
    sender.invite(Session_Expires=9, Supported="timer")
    lines = audio_line(1), "m=message 9 TCP/MSRP *", "m=video 9 RTP/AVP 31"
    sender.invite(sdp(*lines), Session_Expires=90, Supported="timer")
    sender.invite("", answer=sdp(*lines))
    while not sender.receive().text.startswith("BYE"):
        pass


def test_a_forked_call_is_named_and_nothing_that_the_bridge_sends_is_malformed(server, tmp_path):
    with ExitStack() as stack:
        webhook, capture = stack.enter_context(Receiver()), tmp_path / "bridge.pcapng"
        flags = "--siprec", ANY_PORT, "--rtp-ports", RTP_PORTS, "--siprec-quiet-seconds", 2
        bridge = stack.enter_context(Bridge(server.address, webhook.url, *flags))
        port = (address := bridge.started["siprec"]).partition(":")[2]
        wanted = f"port {port} or udp src portrange {RTP_PORTS}"
        tshark = stack.enter_context(
            Process(program("tshark"), "-i", "lo", "-f", wanted, "-w", capture)
        )
        eventually(lambda: any("Capture started" in line for line in tshark.lines))
        for protocol, profile in (("UDP", "RTP/SAVP"), ("TCP", "RTP/AVP")):
            with ExitStack() as own:
                final = webhook.final(forked_call(own, address, protocol, profile))
                assert final["language"] == "ru"
                provoke_other_messages(own, address, protocol)
        time.sleep(1)
        tshark.stop()

    def shown(condition):
        ours = f"!(tcp.dstport == {port} || udp.dstport == {port}) && ({condition})"
        as_sip = (f"-d{kind}.port=={port},sip" for kind in ("udp", "tcp"))
        return subprocess.check_output(["tshark", "-r", capture, *as_sip, "-Y", ours], text=True)

    print(shown("sip || rtcp || srtcp"))
    assert all(map(shown, ["sdp.crypto.crypto_suite", "srtcp", "rtcp.pt == 203", "sip.Method"]))
    # It warns of every SRTCP packet, since it cannot decrypt them.
    assert not shown(
        "_ws.malformed || (!srtcp.encrypted_payload && _ws.expert.severity >= warning)"
    )
