"""Bridged calls over two replicas that are killed, frozen and drained, one at a time."""

import asyncio
import random
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from testbed.phones import Bridge, Receiver, play_calls
from testbed.processes import ANY_PORT, Server, eventually

# On both sides of the 10 s in which keepalive finds a frozen replica.
_FREEZE_SECONDS = (2, 14)


def final_posts(voices, calls_a_second, speed, has_faults, seed=0):
    """Each call's last post, and what happened on the way."""
    chance, is_over, faults = random.Random(seed), threading.Event(), Counter()
    with ExitStack() as stack:

        def start(address=ANY_PORT):
            return stack.enter_context(Server("--workers", 1, "--drain-seconds", 1, listen=address))

        def cause_faults():
            while has_faults:
                for kind in chance.sample(["kill", "freeze", "drain"], 3):
                    if is_over.wait(chance.uniform(2, 4)):
                        return
                    cause(kind, chance.randrange(2))
                    faults[kind] += 1

        def cause(kind, index):
            """Returns once that replica is healthy again."""
            process = replicas[index].process
            if kind == "freeze":
                process.send_signal(signal.SIGSTOP)
                is_over.wait(chance.uniform(*_FREEZE_SECONDS))
                process.send_signal(signal.SIGCONT)
            else:
                process.kill() if kind == "kill" else process.terminate()
                process.wait(40)
                replicas[index] = start(replicas[index].address)
            eventually(lambda: replicas[index].metric("langid_serving"))

        replicas, webhook = [start(), start()], stack.enter_context(Receiver())
        stack.callback(webhook.shutdown)
        bridge = stack.enter_context(Bridge(",".join(r.address for r in replicas), webhook.url))
        with ThreadPoolExecutor(1) as pool:
            causing = pool.submit(cause_faults)
            try:
                call_ids = asyncio.run(play_calls(bridge, voices, 1 / calls_a_second, speed))
                finals = [webhook.final(call_id, 150) for call_id in call_ids]
            finally:
                is_over.set()
            causing.result()
        counts = {own: bridge.metric(f"langid_bridge_{own}_total") for own in ("replays", "waits")}
    return finals, {**faults, **counts}
