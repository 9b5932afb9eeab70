"""A SIPREC sender that tests drive one message at a time. It shares no code with the bridge."""

import re
import socket
import time
from contextlib import ExitStack
from typing import NamedTuple
from uuid import uuid4

from testbed.senders import MULTIPART, NUMBER, STANDARD


class Message(NamedTuple):
    text: str

    @property
    def status(self):
        return int(self.text.split()[1]) if self.text.startswith("SIP/2.0") else None

    @property
    def ports(self):
        return [int(port) for port in re.findall(r"(?m)^m=\w+ (\d+)", self.text)]

    def header(self, name):
        found = re.search(rf"(?im)^{name}: (.*)\r$", self.text)
        return found and found[1]


class Sender(ExitStack):
    """One session, with a media socket for each of two streams."""

    def __init__(self, address, protocol="UDP", host="127.0.0.1", tls=None):
        super().__init__()
        self.protocol, self.host, self.call_id = protocol, host, str(uuid4())
        kind = socket.SOCK_DGRAM if protocol == "UDP" else socket.SOCK_STREAM
        self._bridge_host, port = address.split(":")
        self.line = self.bound(host, kind)
        self.line.connect((self._bridge_host, int(port)))
        if tls:
            self.line = self.enter_context(tls.wrap_socket(self.line, server_hostname="127.0.0.1"))
        self.media = [self.bound(host), self.bound(host)]
        self.own_ports = [own.getsockname()[1] for own in self.media]
        self.to, self.sequence, self.ports, self._unread = "<sip:srs@centre.example>", 0, [], b""

    def bound(self, host, kind=socket.SOCK_DGRAM):
        own = self.enter_context(socket.socket(type=kind))
        own.bind((host, 0))
        own.settimeout(10)
        return own

    def request(self, method, body="", **headers):
        """A header's name has _ for -, and None leaves it out."""
        self.sequence += method not in ("ACK", "CANCEL")
        own = f"{self.host}:{self.line.getsockname()[1]}"
        fields = {
            "Via": f"SIP/2.0/{self.protocol} {own};branch=z9hG4bK{self.call_id}{self.sequence}",
            "Max_Forwards": 70,
            "From": f"<sip:{NUMBER}@{self.host}>;tag=1",
            "To": self.to,
            "Call_ID": self.call_id,
            "CSeq": f"{self.sequence} {method}",
            "Contact": f"<sip:src@{own}>;+sip.src",
            "Require": "siprec" if method == "INVITE" else None,
            "Content_Type": ("application/sdp" if body[:2] == "v=" else MULTIPART)
            if body
            else None,
            "Content_Length": len(body.encode()),
        } | headers
        lines = [f"{k.replace('_', '-')}: {v}" for k, v in fields.items() if v is not None]
        return "\r\n".join([f"{method} sip:srs@centre.example SIP/2.0", *lines, "", body]).encode()

    def receive(self, seconds=10):
        """Raises TimeoutError, or EOFError once the bridge has closed the connection."""
        self.line.settimeout(seconds)
        while True:
            if found := re.search(rb"Content-Length: (\d+)\r\n\r\n", self._unread):
                end = found.end() + int(found[1])
                if len(self._unread) >= end:
                    text, self._unread = self._unread[:end], self._unread[end:]
                    return Message(text.decode())
            if not (data := self.line.recv(2**16)):
                raise EOFError
            self._unread += data

    def ask(self, method, body="", **headers):
        self.line.sendall(self.request(method, body, **headers))
        cseq = headers.get("CSeq", f"{self.sequence} {method}")
        while not (response := self.receive()).status or response.header("CSeq") != cseq:
            pass
        return response

    def invite(self, body=None, answer="", **headers):
        body = STANDARD.body(ports=self.own_ports) if body is None else body
        if (response := self.ask("INVITE", body, **headers)).status == 200:
            self.to, self.ports = response.header("To"), response.ports
            self.line.sendall(self.request("ACK", answer))
        return response

    def reply(self, request, status=200):
        echoed = (f"{n}: {request.header(n)}" for n in ("Via", "From", "To", "Call-ID", "CSeq"))
        lines = [f"SIP/2.0 {status} Reply", *echoed, "Content-Length: 0", "", ""]
        self.line.sendall("\r\n".join(lines).encode())

    def send(self, packet, source=None):
        target = self._bridge_host, self.ports[packet.stream]
        (source or self.media[packet.stream]).sendto(packet.data, target)

    def play(self, packets, speed=8, source=None):
        began = time.monotonic() - packets[0].seconds / speed
        for packet in packets:
            time.sleep(max(began + packet.seconds / speed - time.monotonic(), 0))
            self.send(packet, source)
