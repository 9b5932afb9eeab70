"""The default model behind the SIPREC bridge, on compressed audio with loss."""

import numpy as np
import pytest

from testbed.phones import Bridge
from testbed.processes import ANY_PORT
from testbed.rtp import impaired, packets_of
from testbed.senders import NUMBER, audio_line, sdp
from testbed.sip import Sender
from testbed.speech import prompt
from tests.support.siprec import ended


@pytest.fixture(scope="module")
def bridge(real_server, webhook):
    with Bridge(real_server.address, webhook.url, "--siprec", ANY_PORT) as running:
        yield running
        assert not running.logged("library")
        assert not [line for line in running.lines if NUMBER in line or "inline" in line]


@pytest.mark.parametrize("payload_type", [9, 18])
def test_g722_and_g729_are_heard_through_loss_and_jitter(stack, bridge, webhook, payload_type):
    sender = stack.enter_context(Sender(bridge.started["siprec"]))
    sender.invite(sdp(audio_line(1, formats=str(payload_type))))
    sender.play(
        impaired(packets_of(prompt("fr", 5), payload_type=payload_type), np.random.default_rng(0))
    )
    assert ended(sender, webhook)["language"] == "fr"
