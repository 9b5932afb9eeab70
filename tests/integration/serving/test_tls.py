"""Certificates are rotated under a running server and bridge."""

import os
import socket
import ssl
from contextlib import contextmanager
from itertools import count

import pytest

from testbed.phones import Bridge
from testbed.processes import eventually, free_port
from tests.support.certificates import self_signed
from tests.support.servers import ScriptedServer

HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    return {name: self_signed(folder, name) for name in ("old", "new")}


class Volume:
    """A Kubernetes secret: each file is a link through ..data, and that link is swapped."""

    def __init__(self, folder, pairs):
        self.folder, self._pairs, self._numbers = folder, pairs, count()
        self.swap("old", "old")
        self.flags = []
        for name in ("cert", "key", "client-ca"):
            (folder / name).symlink_to(f"..data/{name}")
            self.flags += [f"--tls-{name}", folder / name]

    def swap(self, pair, client_ca):
        (version := self.folder / f"..{next(self._numbers)}").mkdir()
        sources = (*self._pairs[pair], self._pairs[client_ca][0])
        for name, source in zip(("cert", "key", "client-ca"), sources, strict=True):
            (version / name).write_bytes(source.read_bytes())
            os.utime(version / name, (0, 0))
        (self.folder / "..tmp").symlink_to(version.name)
        (self.folder / "..tmp").replace(self.folder / "..data")


def client(pairs, name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for cert, _ in pairs.values():
        context.load_verify_locations(cert)
    context.load_cert_chain(*pairs[name])
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


@contextmanager
def connected(address, context, session=None):
    host, port = address.split(":")
    with (
        socket.create_connection((host, int(port)), 10) as plain,
        context.wrap_socket(plain, server_hostname=host, session=session) as line,
    ):
        yield line


def is_answered(line):
    is_grpc = line.selected_alpn_protocol() == "h2"
    line.sendall(HTTP2_PREFACE if is_grpc else b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
    return bool(line.recv(9999))


def served(address, context, session=None):
    """The name in the listener's certificate, or None if it refuses this client."""
    try:
        with connected(address, context, session) as line:
            return line.getpeercert()["subject"][0][0][1] if is_answered(line) else None
    except ssl.SSLError, ConnectionError:
        return None


@pytest.fixture(scope="module", params=["server", "bridge"])
def running(request, pairs, tmp_path_factory):
    volume = Volume(tmp_path_factory.mktemp("secret"), pairs)
    if request.param == "server":
        with ScriptedServer("--workers", 1, *volume.flags) as service:
            yield service, service.address, volume
    else:
        unused = f"127.0.0.1:{free_port()}"
        with Bridge(unused, f"http://{unused}/", *volume.flags) as service:
            yield service, service.started["websocket"], volume


@pytest.fixture
def listener(running, pairs):
    _, address, volume = running
    volume.swap("old", "old")
    assert served(address, client(pairs, "old")) == "old"
    return running


def test_a_swapped_secret_is_served_and_open_connections_stay(listener, pairs):
    _, address, volume = listener
    with connected(address, client(pairs, "old")) as earlier:
        volume.swap("new", "old")
        assert served(address, client(pairs, "old")) == "new"
        assert is_answered(earlier)


def test_a_removed_client_ca_lets_nobody_in_even_to_resume(listener, pairs):
    _, address, volume = listener
    old, new = client(pairs, "old"), client(pairs, "new")
    with connected(address, old) as line:
        assert is_answered(line)
        session = line.session
    assert session.has_ticket and served(address, new) is None
    volume.swap("old", "new")
    assert served(address, new) == "old"
    assert served(address, old) is None and served(address, old, session) is None


def test_half_written_files_leave_the_last_good_ones_in_use(listener, pairs):
    service, address, volume = listener
    cert, key = (path.read_bytes() for path in pairs["new"])
    client_ca = pairs["old"][0].read_bytes()
    for name, contents, expected in [
        ("cert", cert[:500], "old"), ("cert", cert, "old"), ("key", b"", "old"),
        ("key", None, "old"), ("client-ca", b"", "old"), ("key", key, "old"),
        ("client-ca", client_ca, "new"),
    ]:  # fmt: skip
        path = volume.folder / "..data" / name
        path.unlink() if contents is None else path.write_bytes(contents)
        assert served(address, client(pairs, "old")) == expected, name
        assert served(address, client(pairs, "new")) is None, name
    assert eventually(lambda: service.logged("tls_reload_failed"))
