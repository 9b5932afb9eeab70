"""Real programs on loopback, ended when their `with` block ends."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from langid.v1 import langid_pb2 as pb
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from serving.clients.playback import in_packets
from testbed.speech import ROOT

BIN = Path(sys.executable).parent
ANY_PORT = "127.0.0.1:0"
CONFIG = {"encoding": pb.ENCODING_MULAW, "sample_rate_hertz": 8000}


def command(name, *arguments, env=None, timeout=300):
    return subprocess.run(
        [BIN / name, *map(str, arguments)],
        capture_output=True, text=True, timeout=timeout, env=os.environ | (env or {}),
    )  # fmt: skip


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=30):
    give_up_at = time.monotonic() + seconds
    while time.monotonic() < give_up_at:
        with suppress(OSError):
            if found := check():
                return found
        time.sleep(0.05)
    raise AssertionError(f"still not so after {seconds} s")


class Process:
    def __init__(self, *arguments, env=None):
        self.process = subprocess.Popen(
            list(map(str, arguments)), stderr=subprocess.PIPE, text=True, cwd=ROOT,
            env=os.environ | (env or {}),
        )  # fmt: skip
        self.lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stderr:
            self.lines.append(line)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(40)


class Service(Process):
    """One of ours: it logs JSON, and says where it listens."""

    def __init__(self, *arguments, env=None):
        super().__init__(*arguments, env=env)
        eventually(lambda: self.logged("serving") or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.lines
        [self.started] = self.logged("serving")

    def logged(self, event, **fields):
        lines = (json.loads(line) for line in list(self.lines) if line.startswith("{"))
        return [line for line in lines if ({"event": event} | fields).items() <= line.items()]

    def metric(self, name, **labels):
        text = urlopen(f"http://{self.started['metrics']}/metrics").read().decode()
        samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
        found = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        assert found, f"no series {name} {labels}"
        return sum(found)


class Server(Service):
    def __init__(self, *flags, listen=ANY_PORT, env=None, launcher=(BIN / "langid-server",)):
        super().__init__(
            *launcher, "run", "--listen", listen, "--metrics", ANY_PORT, *flags, env=env
        )
        self.address = self.started["listen"]
        self.channel = grpc.insecure_channel(self.address)
        self.stub = LanguageIdentifierStub(self.channel)

    def __exit__(self, *error):
        self.channel.close()
        super().__exit__(*error)

    def is_serving(self):
        health = health_pb2_grpc.HealthStub(self.channel)
        status = health.Check(health_pb2.HealthCheckRequest(), timeout=10).status
        return status == health_pb2.HealthCheckResponse.SERVING

    def results(self, audio, packet_bytes=1600, timeout=60, **config):
        call = self.stub.StreamIdentify(
            iter(requests(audio, packet_bytes, **config)), timeout=timeout
        )
        return [response.result for response in call]

    def held_open(self, messages):
        """A call that sends these and then neither speaks nor hangs up."""
        released = threading.Event()

        def send():
            yield from messages
            released.wait(60)

        call = self.stub.StreamIdentify(send(), timeout=60)
        call.add_done_callback(lambda _: released.set())
        return call


def requests(audio, packet_bytes=1600, **config):
    first = pb.StreamIdentifyRequest(config=pb.CallConfig(**CONFIG | config))
    return [first, *(pb.StreamIdentifyRequest(audio=p) for p in in_packets(audio, packet_bytes))]


def failure(call):
    try:
        list(call() if callable(call) else call)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""
