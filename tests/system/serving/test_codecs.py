"""RTP codecs. The G.729 encoder is a Debian library."""

import numpy as np
import pytest

from langid.audio.codecs import decode, encode
from langid.audio.line import to_samples
from testbed.rtp import Timed, packets_of, played_out, rtp
from testbed.speech import prompt, silence
from tests.unit.serving.test_playout import place_of


def voice(language, seconds=3):
    return decode(encode(prompt(language, seconds + 1)[to_samples(1) :], "mulaw"), "mulaw")


@pytest.mark.parametrize(("payload_type", "least_likeness"), [(8, 0.999), (9, 0.97), (18, 0.7)])
def test_each_codec_is_decoded(payload_type, least_likeness):
    said = voice("fr")
    played = played_out(packets_of(np.append(said, silence(0.1)), payload_type=payload_type))[0]
    place, likeness = place_of(said, played)
    assert place < to_samples(0.01) and likeness > least_likeness
    assert 0.7 < played.std() / said.std() < 1.1


def test_g729s_comfort_noise_is_not_audio():
    clean = packets_of(voice("fr"), payload_type=18)
    noisy = [own._replace(data=own.data + b"\x12\x34") for own in clean]
    noisy.append(Timed(3, 0, rtp(b"\x12\x34", 150, 24_000, payload_type=18)))
    assert np.array_equal(played_out(noisy), played_out(clean))
