"""What Asterisk, FreeSWITCH, Twilio and Standard Webhooks really do and ask for."""

import asyncio
import base64
import json
import re
from contextlib import asynccontextmanager
from urllib.parse import quote
from uuid import UUID

import aiohttp
import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given
from hypothesis import strategies as st
from twilio.request_validator import RequestValidator

from langid.errors import InputError
from langid.v1.messages import MAX_CALL_ID_CHARACTERS
from serving.bridge.events import Audio, Started, usable_call_id
from serving.bridge.freeswitch import FreeSwitchParser
from serving.bridge.twilio import TwilioParser
from serving.bridge.webhook import Target
from serving.bridge.websockets import Secrets
from testbed.phones import SECRETS, Bridge, Receiver
from testbed.processes import eventually
from testbed.speech import ROOT

MANUAL = (ROOT / "docs/telephony.md").read_text()
[DIALPLAN] = re.findall(r"```ini\n(.*?)```", MANUAL, re.S)
[HOSTS] = re.findall(r"```hosts\n(.*?)```", MANUAL, re.S)
FRAME = bytes(range(160)) * 2


def test_nothing_in_the_callers_dialplan_can_fail_or_wait():
    """tests/manual/dialplan.py runs it in Asterisk."""
    caller, snoop = DIALPLAN.split("[langid-snoop]")
    answer, *assignments, guard, attempt, queue = re.findall(r"=> (?:911,1|n\S*?),(.*)", caller)
    # These are built in, and a missing function only gives an empty value.
    assert answer == "Answer(,i)"
    assert all(re.fullmatch(r"Set\(\w+=.*\)", step) for step in assignments)
    # TryExec is itself in a module, and so is IFMODULE.
    assert guard == 'GotoIf($["${IFMODULE(app_exec.so)}" != "1"]?queue)'
    assert f"n(queue),{queue}" in caller and queue.startswith("Queue(")
    # A fixed extension, and `a`, so as not to wait.
    pattern = (
        r'TryExec\(Originate\(Local/s@langid-snoop/n,app,AudioSocket,"\S+,(\S+):\d+",,\d+,av\('
    )
    host = re.match(pattern, attempt)[1]
    assert "exten => s,1," in snoop and "UUID()" not in DIALPLAN
    # The last address must fail at once, or Asterisk closes a refused socket twice.
    assert HOSTS.split() == ["127.0.0.1", host, "127.255.255.255", host]


def heard(*messages, url_id=""):
    parser = FreeSwitchParser(url_id, "8k")
    started, *audio = (event for message in messages for event in parser.feed(message))
    assert isinstance(started, Started) and all(isinstance(event, Audio) for event in audio)
    assert b"".join(a.data for a in audio) == b"".join(m for m in messages if isinstance(m, bytes))
    return started.call_id


@pytest.mark.parametrize(
    ("metadata", "call_id"),
    [
        ('{"call_id": "a", "uuid": "b"}', "a"),
        ('{"uuid": "b"}', "b"),
        (" plain text\n", "plain text"),
        ('{"call_id":12345}', "12345"),
        ('{"call_id":1799343271.10}', "1799343271.10"),
        ('{"call_id":null,"uuid":"b"}', "b"),
        ('{"call_id":["a"],"uuid":"b"}', "b"),
        ("{call_id:abc}", "abc"),
        ("{call_id: null, uuid: line 1 }", "line 1"),
        ("{'call_id': 'abc'}", "abc"),
        ('{"call_id":"abc","notes":"cut sho', "abc"),
        ("{odd", "{odd"),
        ('{"call_id":"a\tb\\u0000\\ud800é"}', "a%09b%00%ED%A0%80é"),
    ],
)
def test_freeswitch_metadata_gives_the_id_whether_it_comes_first_or_late(metadata, call_id):
    assert heard(metadata, FRAME) == heard(FRAME, FRAME, metadata, FRAME, "later") == call_id


def test_the_id_in_the_url_wins_and_waits_for_nothing():
    assert heard(FRAME, url_id="u") == heard('{"call_id": "m"}', FRAME, url_id="u") == "u"


@pytest.mark.parametrize("first", ["", "{}", '{"call_id": true}', FRAME])
def test_with_no_id_a_call_gets_a_random_one(first):
    assert UUID(heard(first, *[FRAME] * 51)) != UUID(heard(first, *[FRAME] * 51))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["call_id", "uuid"]), inner),
)
EXTREMES = ['{"a":' * 100_000, f'{{"call_id":{"9" * 5000}}}', "\0" * 300, "{" + ", " * 100_000]


@given(JSON, st.text())
def test_no_metadata_or_id_drops_a_call(value, text):
    start = json.dumps({"event": "start", "start": {"callSid": text}})
    call_ids = [event.call_id for event in TwilioParser().feed(start)]
    call_ids += [heard(m, FRAME) for m in (json.dumps({"call_id": value}), text, "{" + text)]
    call_ids += [heard("", FRAME, url_id=text)]
    assert all(0 < len(i) <= MAX_CALL_ID_CHARACTERS and i.isprintable() for i in call_ids)


@pytest.mark.parametrize("metadata", EXTREMES, ids=["deep", "digits", "unprintable", "commas"])
def test_nor_does_extreme_metadata(metadata):
    assert 0 < len(heard(metadata, FRAME)) <= MAX_CALL_ID_CHARACTERS


def test_long_ids_that_differ_at_the_end_stay_different():
    longest = "x" * MAX_CALL_ID_CHARACTERS
    assert usable_call_id(longest) == longest
    assert usable_call_id(longest + "1") != usable_call_id(longest + "2")


def test_each_kind_of_freeswitch_call_reaches_the_webhook(server):
    @asynccontextmanager
    async def stream(call_id=""):
        query = f"token={SECRETS['LANGID_FREESWITCH_TOKEN']}&call_id={quote(call_id)}"
        url = f"ws://{bridge.started['websocket']}/freeswitch?{query}"
        async with aiohttp.ClientSession() as session, session.ws_connect(url) as line:
            await line.send_bytes(FRAME)
            yield line

    async def call():
        async with stream() as line:
            await line.send_frame('{"call_id":"José"}'.encode("latin-1"), aiohttp.WSMsgType.TEXT)
        async with stream("a\n" + "b" * 300):
            pass
        async with stream():
            pass
        await asyncio.to_thread(eventually, lambda: len(webhook.posts) == 3)
        # One frame and no metadata, and then quiet: the call begins all the same.
        async with stream():
            await asyncio.to_thread(
                eventually, lambda: bridge.metric("langid_bridge_calls_total") == 4, 9
            )

    with Receiver() as webhook, Bridge(server.address, webhook.url) as bridge:
        asyncio.run(call())
        eventually(lambda: len(webhook.posts) == 4)
        webhook.shutdown()
    assert {post["outcome"] for post in webhook.posts} == {"no_speech"}
    assert {"Jos\\xe9", usable_call_id("a\n" + "b" * 300)} < {p["call_id"] for p in webhook.posts}
    assert not bridge.logged("malformed")


def is_twilio(key, algorithm=None, url="wss://a.example/twilio", host="a.example", **secrets):
    known = algorithm if algorithm != "HMAC_MD5" else None
    headers = {"Host": host}
    headers["x-twilio-signature"] = RequestValidator(key).compute_signature(url, {}, known)
    if algorithm:
        headers["x-twilio-webhooks-signature-settings"] = f"key=k1,algorithm={algorithm}"
    secrets = {"twilio": "token", "twilio_shared_keys": "old new"} | secrets
    return Secrets(**secrets).is_twilio(make_mocked_request("GET", "/twilio", headers))


def test_twilio_signs_with_the_token_or_with_a_shared_key():
    assert is_twilio("token") and is_twilio("old", "HMAC_SHA256") and is_twilio("new", "HMAC_SHA1")
    assert is_twilio("new", "HMAC_SHA256", twilio=None)
    assert not is_twilio("token", "HMAC_SHA256") and not is_twilio("new")
    assert not is_twilio("forged", "HMAC_SHA256") and not is_twilio("new", "HMAC_MD5")
    assert not is_twilio("", twilio="") and not is_twilio("", "HMAC_SHA256", twilio_shared_keys="")


@pytest.mark.parametrize("url", ["wss://a.example/twilio/", "wss://a.example:443/twilio"])
def test_twilios_url_may_name_port_443_or_not(url):
    assert is_twilio("token", url=url) and is_twilio("token", url=url, host="a.example:443")
    assert is_twilio("token", url=url, host="10.0.0.5:9093", public_url="wss://a.example/")
    assert not is_twilio("token", url=url, host="b.example")
    assert not is_twilio("token", url=url, host="a.example:port")


def target(secret_bytes):
    # In lines, as openssl writes it.
    return Target("http://127.0.0.1/", f"whsec_{base64.encodebytes(bytes(secret_bytes)).decode()}")


def test_a_webhook_secret_is_24_to_64_bytes():
    assert target(24).signer() and target(64).signer()
    for size in (16, 23, 65):
        with pytest.raises(InputError, match="24 to 64"):
            target(size)
