"""From RTP as a network delivers it, to two channels in step."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langid.audio.codecs import decode, encode
from langid.audio.line import to_samples
from testbed.rtp import both, impaired, packets_of, played_out
from tests.support.synthetic import read_speech

seeds = st.integers(0, 2**32 - 1)


def voice(language, seconds=3):
    return decode(encode(read_speech(language, seconds + 1)[to_samples(1) :], "mulaw"), "mulaw")


def place_of(part, whole):
    """Where it is, and how alike the two are there."""
    size = len(whole) + len(part)
    match = np.fft.irfft(np.fft.rfft(whole, size) * np.fft.rfft(part, size).conj(), size)
    found = whole[(place := int(match.argmax())) :][: len(part)]
    return place, match[place] / np.linalg.norm(part) / np.linalg.norm(found)


def is_in(part, whole):
    """Sample for sample."""
    place = place_of(part, whole)[0]
    return np.array_equal(whole[place : place + len(part)], part)


def test_a_clean_call_comes_out_as_it_went_in():
    sides = np.stack([voice("en"), voice("fr")])
    assert np.array_equal(played_out(both(sides)), sides)


@given(seeds)
def test_reordering_duplicates_and_wrap_around_change_nothing(seed):
    random, said = np.random.default_rng(seed), voice("fr")
    first, *rest = packets_of(said, first=(2**16 - 60, 2**32 - 9_000))
    assert is_in(said, played_out([first, *impaired(rest + rest[::3], random, loss=0)])[0])


@given(seeds)
def test_loss_and_jitter_leave_the_sides_in_step(seed):
    sides = [voice("en", 6), voice("fr", 6)]
    played = played_out(impaired(both(sides), np.random.default_rng(seed)))
    (first, likeness), (second, _) = (
        place_of(side[-to_samples(3) :], own) for side, own in zip(sides, played, strict=True)
    )
    assert abs(first - second) <= to_samples(0.12) and likeness > 0.8


def test_a_lost_packet_is_filled_with_the_previous_one_as_it_fades():
    tone = (0.3 * np.sin(2 * np.pi * np.arange(8_000) / 73)).astype(np.float32)
    packets = packets_of(tone)
    del packets[20]
    previous, concealed, following = played_out(packets)[0][19 * 160 : 22 * 160].reshape(3, 160)
    # The fade takes 60 ms.
    np.testing.assert_allclose(concealed, previous * (1 - np.arange(160) / 480), atol=1e-4)
    np.testing.assert_allclose(following, tone[21 * 160 : 22 * 160], atol=0.01)


@pytest.mark.parametrize(
    "restart",
    [
        {"first": (150, 13 * 8_000)},
        {"first": (150, 3 * 8_000)},
        {"first": (150, 10**9)},
        {"first": (40_000, 0)},
        {"first": (0, 0), "ssrc": 2},
    ],
    ids=["suppressed", "stopped clock", "jump", "restart", "new SSRC"],
)
@pytest.mark.parametrize("other_seconds", [0.1, 16], ids=["hold", "one side"])
def test_after_a_silence_a_side_comes_back_at_the_right_time(restart, other_seconds):
    before, after = voice("en"), voice("ru")
    packets = packets_of(before) + packets_of(after, start_seconds=13, **restart)
    played = played_out(packets + packets_of(voice("fr", other_seconds), stream=1))[0]
    assert is_in(before, played) and is_in(after, played)
    assert abs(place_of(after, played)[0] - to_samples(13)) < to_samples(0.05)


@pytest.mark.parametrize("restart", [{"first": (150, 10**9)}, {"first": (9, 9), "ssrc": 2}])
def test_a_jump_in_the_middle_of_speech_costs_nothing(restart):
    before, after = voice("en"), voice("ru")
    played = played_out(packets_of(before) + packets_of(after, start_seconds=3, **restart))[0]
    # The old source fades out over the new one's start.
    assert len(played) < to_samples(6.05) and is_in(after[to_samples(0.06) :], played)


def test_packets_that_were_held_up_are_heard_and_the_sides_meet_again():
    sides = [voice("en", 9), voice("fr", 9)]
    packets = [
        own._replace(seconds=2.99 + own.seconds / 1e3)
        if own.stream and 2 < own.seconds < 3
        else own
        for own in both(sides)
    ]
    played = played_out(packets)
    assert is_in(sides[1][to_samples(2.02) :], played[1])
    first, second = (place_of(sides[n][-to_samples(3) :], played[n])[0] for n in (0, 1))
    assert abs(first - second) < to_samples(0.2)


def test_a_sender_that_is_faster_than_real_time_loses_nothing():
    sides = np.stack([voice("en"), voice("fr")])
    played = played_out([own._replace(seconds=own.seconds / 20) for own in both(sides)])
    assert np.array_equal(played[:, : sides.shape[1]], sides)


def test_two_sources_on_one_stream_are_mixed():
    one, other = voice("en"), voice("fr")
    assert np.allclose(played_out(packets_of(one) + packets_of(other, ssrc=2))[0], one + other)
