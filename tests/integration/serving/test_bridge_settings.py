"""The bridge's call settings, and the call-taker's short list."""

import asyncio
import sys

import numpy as np
import pytest

from langid.audio.line import to_linear16
from langid.decision.result import Ranked
from langid.v1.messages import ServedResult
from serving.bridge.short_list import ShortList
from testbed.phones import (
    SECRETS,
    TOKEN,
    Bridge,
    Receiver,
    audio_frames,
    over_websocket,
    signed,
    twilio_messages,
)
from testbed.processes import ANY_PORT, Process, command, eventually, free_port
from testbed.rtp import packets_of
from testbed.senders import STANDARD, audio_line, sdp
from testbed.sip import Sender
from testbed.speech import ROOT, silence
from tests.support.siprec import ended, said
from tests.support.synthetic import read_mulaw, read_speech


@pytest.fixture(scope="module")
def screen():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def bridge(server, webhook, screen):
    with Bridge(
        server.address, webhook.url, "--short-list-webhook", screen.url, "--siprec", ANY_PORT,
        "--top", 3, "--max-wait-seconds", 20, "--caller-channel", 2, "--candidates", "en,fr,ru,it",
    ) as running:  # fmt: skip
        yield running


def hesitant():
    """Too little for a decision, then a pause."""
    return audio_frames(to_linear16(np.append(read_speech("en", 1.2), silence(3))))


def test_a_stalled_short_list_holds_up_no_route_and_the_router_never_sees_it(
    bridge, webhook, screen
):
    screen.answering.clear()
    line, call_id = bridge.dial()
    with line:
        line.sendall(hesitant())
        [shown] = screen.about(call_id)
        line.sendall(audio_frames(to_linear16(read_speech("fr", 8))))
        route = webhook.final(call_id)
    screen.answering.set()
    assert (shown["outcome"], shown["short_list"], shown["is_final"]) == ("undecided", True, False)
    assert len(shown["ranking"]) == 3 and shown["ranking"][0]["language"] == "en"
    assert route["language"] == "fr" and webhook.about(call_id) == [route]
    assert screen.about(call_id) == [shown]
    # Had the route waited, it would have been for the list's time-out.
    assert bridge.metric("langid_bridge_short_lists_total", ending="dropped") == 0


def test_a_short_list_that_fails_is_no_lost_post(bridge, screen):
    screen.statuses.append(500)
    line, call_id = bridge.dial()
    with line:
        line.sendall(hesitant())
        assert eventually(lambda: bridge.logged("short_list_dropped", call_id=call_id))
    assert bridge.metric("langid_bridge_short_lists_total", ending="dropped") == 1
    for ending in ("retried", "lost"):
        assert bridge.metric("langid_bridge_webhook_posts_total", ending=ending) == 0


def test_the_routing_example_can_take_both_kinds_of_post(server):
    url = f"http://127.0.0.1:{(port := free_port())}/"
    with (
        Process(sys.executable, ROOT / "examples/route.py", port, env=SECRETS) as router,
        Bridge(server.address, url, "--short-list-webhook", url) as bridge,
    ):
        line, call_id = bridge.dial()
        with line:
            line.sendall(hesitant())
            eventually(lambda: any(f"{call_id} may speak en" in own for own in router.lines))
            line.sendall(audio_frames(to_linear16(read_speech("fr", 8))))
            eventually(lambda: f"{call_id} french\n" in router.lines)
    assert f"{call_id} call-taker\n" not in router.lines


def undecided(spanish, **fields):
    ranking = [Ranked("es", spanish), Ranked("pt", 1 - spanish)]
    ranking.sort(key=lambda entry: -entry.probability)
    return ServedResult("undecided", ranking=tuple(ranking), **fields)


LOCAL = ServedResult("identified", "en", ranking=(Ranked("en", 1),), is_local=True)
ROUTE = ServedResult("identified", "es", ranking=(Ranked("es", 1),))


@pytest.mark.parametrize(
    ("results", "posted"),
    [
        ([ServedResult("no_speech"), undecided(0.6)], [1]),
        (list(map(undecided, [0.51, 0.49, 0.52, 0.45, 0.47, 0.3, 0.2])), [0, 3, 6]),
        ([undecided(0.9), undecided(0.1)] * 30, list(range(10))),
        ([undecided(0.6), LOCAL, undecided(0.9), ROUTE, undecided(0.1)], [0, 2]),
        ([undecided(0.6, is_final=True)], []),
    ],
    ids=["no vote", "small changes", "bounded", "until a route", "final"],
)
def test_which_results_are_posted(results, posted):
    class Screen:
        async def try_once(self, body):
            rankings.append(body["ranking"])
            return ""

    async def play():
        short_list = ShortList("a", Screen())
        for result in results:
            short_list.consider(result)
            await asyncio.sleep(0)

    rankings = []
    asyncio.run(play())
    assert rankings == [results[place].as_json()["ranking"] for place in posted]


def test_the_flags_apply_to_a_call_with_no_settings_of_its_own(bridge, webhook):
    line, call_id = bridge.dial()
    with line:
        line.sendall(hesitant() + audio_frames(to_linear16(silence(30))))
        final = webhook.final(call_id)
    assert final["end_reason"] == "wait_limit"
    assert {entry["language"] for entry in final["ranking"]} < {"en", "fr", "ru", "it"}


@pytest.mark.parametrize(("more", "language"), [("", "ru"), ("&caller_channel=1", "fr")])
def test_freeswitch_has_its_settings_in_the_url(bridge, more, language):
    stereo = np.stack(
        [np.append(read_speech("fr", 6), silence(7)), np.append(silence(7), read_speech("ru", 6))]
    )
    path = f"/freeswitch?call_id=stereo&channel_count=2&top=9&candidates=fr,ru&profile={more}"
    audio = to_linear16(np.pad(stereo, [(0, 0), (0, 16_000)]).T)
    [reply] = over_websocket(bridge, path, TOKEN, [audio], replies=1)
    assert (reply["language"], reply["profile"], len(reply["ranking"])) == (language, "us", 2)


def test_twilio_has_its_settings_in_parameters(bridge, webhook):
    own = {"langid_keep_listening": "true", "langid_profile": "flat", "top": "the site's own"}
    over_websocket(
        bridge, "/twilio", signed(bridge), twilio_messages("a", read_mulaw("fr", 8), **own)
    )
    final = webhook.final("a")
    assert (final["language"], final["profile"], final["end_reason"]) == ("fr", "flat", "hung_up")
    assert not webhook.about("a")[0]["is_final"]
    messages = twilio_messages("b", read_mulaw("en", 8), langid_max_speech_seconds="2")
    over_websocket(bridge, "/twilio", signed(bridge), messages)
    assert webhook.final("b")["end_reason"] == "speech_limit"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("top=99999999999", "from 1 to 500"), ("max_wait_seconds=nan", "max_wait_seconds"),
     ("profile=a%0Ab", "cannot be printed"), ("profile=north", "unknown profile")],
)  # fmt: skip
def test_a_calls_bad_setting_gets_a_post_that_names_it(bridge, setting, cause):
    path = f"/freeswitch?call_id=bad&{setting}"
    [reply] = over_websocket(bridge, path, TOKEN, [bytes(320)], replies=1)
    assert cause in reply["error"]


@pytest.mark.parametrize(
    ("body", "language"), [(sdp(audio_line(1), audio_line(2)), "en"), (STANDARD.body(), "fr")],
    ids=["it does not", "it does"],
)  # fmt: skip
def test_the_caller_channel_yields_to_a_siprec_sender_that_names_one(
    bridge, webhook, body, language
):
    with Sender(bridge.started["siprec"]) as sender:
        sender.invite(body)
        sender.play(said("fr"))
        sender.play(packets_of(read_speech("en", 7), stream=1))
        assert ended(sender, webhook)["language"] == language


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--caller-channel", 3], {}, "--caller-channel: '3' is not"),
        ([], {"LANGID_MAX_SPEECH_SECONDS": "0.1"}, "--max-speech-seconds: '0.1' is not"),
        (["--channel-count", 2], {}, "is for FreeSWITCH"),
        (["--short-list-webhook", "screen"], {}, "--short-list-webhook must be"),
    ],
)
def test_a_bad_setting_stops_the_start(server, webhook, flags, env, cause):
    done = command(
        "langid-server", "bridge", "--server", server.address, "--webhook", webhook.url,
        "--audiosocket", ANY_PORT, *flags, env=SECRETS | env, timeout=30,
    )  # fmt: skip
    assert done.returncode and cause in done.stderr
