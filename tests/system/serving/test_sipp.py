"""SIPp, a real sender, plays a two-sided call in each vendor's dialect."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

from testbed import sipp
from testbed.phones import Bridge, Receiver
from testbed.processes import ANY_PORT, eventually
from testbed.senders import CENTRE_NUMBER, DIALECTS, NUMBER, STANDARD
from testbed.speech import ROOT, mulaw, prompt, silence
from tests.support.helpers import program

CALLS = list(product([*DIALECTS, "hold"], ["u1", "t1"]))


@pytest.fixture(scope="module")
def played(real_server, tmp_path_factory):
    """All at once, since each takes its real time."""
    program("sipp")
    folder = tmp_path_factory.mktemp("sipp")

    def play(name, transport):
        dialect, call_id = DIALECTS.get(name, STANDARD), f"{name}-{transport}"
        # Where the caller is plain, the other side gets in first with another foreign language.
        sides = [prompt("fr" if dialect.is_plain else "en", 5)]
        sides.insert(dialect.caller_stream, np.append(silence(4), prompt("ru", 6)))
        address, hold_at_seconds = bridge.started["siprec"], 3 if name == "hold" else None
        sipp.play(folder / call_id, address, transport, call_id, dialect, sides, hold_at_seconds)

    def play_example():
        (folder / "call.ul").write_bytes(mulaw("ru", 8))
        scenario = ROOT / "examples/siprec.xml"
        sipp.run(folder, [bridge.started["siprec"], "-sf", scenario, *sipp.FLAGS.split()])

    with (
        Receiver() as webhook,
        Bridge(real_server.address, webhook.url, "--siprec", ANY_PORT) as bridge,
        ThreadPoolExecutor(len(CALLS) + 1) as pool,
    ):
        calls = {call: pool.submit(play, *call) for call in CALLS}
        yield bridge, webhook, calls | {"example": pool.submit(play_example)}
        webhook.shutdown()


@pytest.mark.parametrize(("name", "transport"), CALLS)
def test_the_callers_language_reaches_the_webhook(played, name, transport):
    _, webhook, calls = played
    calls[name, transport].result()
    final = webhook.final(call_id := f"{name}-{transport}", 90)
    assert (final["language"], final["end_reason"]) == ("ru", "decided")
    assert {post["language"] for post in webhook.about(call_id)} <= {None, "ru"}


def test_the_example_is_routed_under_its_i3_id(played):
    _, webhook, calls = played
    calls["example"].result()
    [post] = eventually(lambda: [p for p in webhook.posts if p["call_id"].startswith("urn:")], 90)[
        :1
    ]
    assert webhook.final(post["call_id"], 90)["language"] == "ru"


def test_both_sides_were_heard_and_no_number_was_logged(played):
    bridge, _, calls = played
    assert all(call.exception() is None for call in calls.values())
    assert bridge.metric("langid_bridge_calls_total", protocol="siprec") == len(calls)
    assert not bridge.logged("siprec_trouble") and not bridge.logged("malformed")
    assert not [line for line in bridge.lines if NUMBER in line or CENTRE_NUMBER in line]
