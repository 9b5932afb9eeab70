"""The shipped nginx configuration in front of two replicas."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import grpc
import pytest

from examples.client import identify
from langid.v1 import langid_pb2 as pb
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from serving.clients.playback import in_packets
from testbed.processes import (
    Process,
    command,
    eventually,
    free_port,
    requests,
)
from tests.support.deploy import DEPLOY
from tests.support.helpers import program
from tests.support.servers import ScriptedServer
from tests.support.synthetic import read_mulaw


@contextmanager
def nginx(folder, replicas, site_settings=""):
    """The shipped file in front of two replicas. Gives its address."""
    front = f"127.0.0.1:{free_port()}"
    config = (DEPLOY / "nginx/langid.conf").read_text().replace("127.0.0.1:50051", front)
    for number, replica in enumerate(replicas, 1):
        config = config.replace(f"127.0.0.1:5006{number}", replica.address)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}"
        f"http {{ access_log off; {paths} {site_settings}\n{config} }}"
    )
    with Process(program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"):
        eventually((folder / "pid").exists)
        yield front


@pytest.fixture
def balanced(tmp_path):
    """nginx in front of two replicas, and a way to start one again."""
    with ExitStack() as stack:

        def start(address="127.0.0.1:0"):
            return stack.enter_context(
                ScriptedServer("--workers", 1, "--max-calls", 50, listen=address)
            )

        replicas = [start(), start()]
        front = stack.enter_context(nginx(tmp_path, replicas))
        channel = stack.enter_context(grpc.insecure_channel(front))
        grpc.channel_ready_future(channel).result(20)
        yield channel, replicas, start


def test_nginx_carries_over_128_calls_on_one_connection_and_keeps_them_on_hold(server, tmp_path):
    async def hold(front):
        async with grpc.aio.insecure_channel(front) as channel:
            stub = LanguageIdentifierStub(channel)
            calls = [stub.StreamIdentify(timeout=30) for _ in range(150)]
            config, *silence = requests(b"\xff" * 800)
            for call in calls:
                await call.write(config)
            await asyncio.to_thread(eventually, lambda: server.metric("langid_active_calls") == 150)
            # Longer than the site's time-outs below, which the shipped file must override.
            await asyncio.sleep(1.2)
            for call in calls:
                await call.write(*silence)
                await call.done_writing()
            return [[response.result.outcome async for response in call][-1] for call in calls]

    impatient = "client_body_timeout 1s; grpc_read_timeout 1s; grpc_send_timeout 1s;"
    with nginx(tmp_path, [server, server], impatient) as front:
        assert asyncio.run(hold(front)) == [pb.OUTCOME_NO_SPEECH] * 150


def test_nginx_waits_for_longer_than_the_longest_call():
    config = (DEPLOY / "nginx/langid.conf").read_text()
    hours = [re.search(rf"{name}_timeout (\d+)h;", config)[1] for name in ("body", "grpc_read")]
    flags = " ".join(command("langid-server", "run", "--help").stdout.split())
    assert min(map(int, hours)) * 3600 > int(
        re.search(r"the longest call; default (\d+)", flags)[1]
    )


def paced(audio):
    for packet in in_packets(audio, 800):
        time.sleep(0.1)
        yield packet


def test_a_rolling_restart_under_load_loses_no_call(balanced):
    channel, replicas, start = balanced

    def restart():
        for replica in replicas:
            eventually(lambda replica=replica: replica.metric("langid_active_calls"))
            assert replica.stop() == 0
            start(replica.address)

    with ThreadPoolExecutor(30) as pool:
        restarting, calls = pool.submit(restart), []
        while not restarting.done():
            calls.append(pool.submit(identify, channel, paced(read_mulaw("fr"))))
            time.sleep(0.4)
        restarting.result()
        assert len(calls) > 10 and {call.result().language for call in calls} == {"fr"}


def test_after_a_kill_the_retry_recipe_gets_the_same_answer(balanced):
    channel, replicas, _ = balanced
    expected = identify(channel, in_packets(read_mulaw("ru"), 800))
    eventually(lambda: not any(replica.metric("langid_active_calls") for replica in replicas))
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(identify, channel, paced(read_mulaw("ru")))
        [busy] = eventually(lambda: [r for r in replicas if r.metric("langid_active_calls")])
        time.sleep(1)
        busy.process.kill()
        assert call.result() == expected and expected.language == "ru"
