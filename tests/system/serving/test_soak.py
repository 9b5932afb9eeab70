"""Many calls, a third of them cancelled or malformed. LANGID_TEST_SOAK_CALLS sets how many."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import psutil

from testbed.processes import Server, eventually, failure, requests
from testbed.speech import mulaw

CALLS = int(os.environ.get("LANGID_TEST_SOAK_CALLS", 600))
ROUNDS = 5


def test_nothing_leaks_and_no_result_goes_astray():
    # Short, so that the calls are many. Each has its own ranking, which shows whose result it is.
    voices = [mulaw(tag)[at : at + 6000] for tag in ("fr", "ru", "it") for at in (8000, 40_000)]
    with Server("--workers", 2) as server:
        expected = [server.results(voice, 4000)[-1].ranking for voice in voices]
        assert len({str(ranking) for ranking in expected}) == len(voices)

        def one_call(number):
            chance, call_id = random.Random(number), f"call-{number}"
            messages = requests(voices[number % 7 % 6], 4000, call_id=call_id)
            if number % 6 == 0:
                call = server.held_open(requests(mulaw("fr", 4), 8000))
                with_vote = chance.random() < 0.1
                next(call) if with_vote else server.is_serving()
                call.cancel()
            elif number % 6 == 1:
                broken = chance.choice([messages[1:], messages[:2] * 2, requests(b"RIFF" * 9)])
                assert failure(server.stub.StreamIdentify(iter(broken)))[0] == "INVALID_ARGUMENT"
            else:
                results = [r.result for r in server.stub.StreamIdentify(iter(messages), timeout=60)]
                assert {result.call_id for result in results} == {call_id}
                assert results[-1].ranking == expected[number % 7 % 6]

        process, usage, size = psutil.Process(server.process.pid), [], CALLS // ROUNDS
        with ThreadPoolExecutor(8) as pool:
            for first in range(0, CALLS, size):
                list(pool.map(one_call, range(first, first + size)))
                eventually(lambda: server.metric("langid_active_calls") == 0)
                megabytes = round(process.memory_info().rss / 2**20)
                usage.append((megabytes, process.num_threads(), process.num_fds()))
        print("megabytes, threads and descriptors after each round:", usage)
        for first, last, slack in zip(usage[0], usage[-1], (25, 4, 2), strict=True):
            assert last <= first + slack, usage
        assert not server.logged("call", status="INTERNAL") and not server.logged("library")
