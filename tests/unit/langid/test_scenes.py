"""The call simulator."""

import numpy as np
import pytest

from langid.audio.segmenter import speech_in
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES
from langid.simulation.voices import whispered
from tests.support.synthetic import read_speech

PROMPTS = Cast([lambda random: read_speech("en")], [lambda random: read_speech("ru")])


def staged(model, scene, seed=0):
    return PROMPTS.call(SCENES[scene], read_speech("fr"), model.vad, np.random.default_rng(seed))


def dbov(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


def test_a_seed_gives_one_call_and_another_seed_another(model):
    first, again, other = (staged(model, "mono-mix", seed) for seed in (0, 0, 1))
    assert np.array_equal(first.sides, again.sides) and first.turns != other.turns


@pytest.mark.parametrize(
    ("scene", "least_db", "most_db"),
    [("dialogue", 30, 60), ("echo", 14, 25), ("mono-mix", -7, 10), ("television", 10, 20)],
)
def test_the_caller_speaks_in_turns_at_the_scenes_level(model, scene, least_db, most_db):
    (near, far), turns = staged(model, scene)
    seconds = np.arange(len(near)) / 8000
    is_turn = np.any([(start <= seconds) & (seconds < end) for start, end in turns], axis=0)
    assert -30 < dbov(near[is_turn]) < -18 and dbov(far[is_turn]) < -60
    assert least_db < dbov(near[is_turn]) - dbov(near[~is_turn]) < most_db


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("samples", [0, 30, 8000])
def test_a_recording_without_speech_can_be_staged(model, scene, samples):
    call = PROMPTS.call(SCENES[scene], np.zeros(samples, "f"), model.vad, np.random.default_rng(0))
    assert call.turns and np.isfinite(call.sides).all()


def test_a_simulated_whisper_has_no_pitch(model):
    def periodicity(speech):
        frames = speech[: len(speech) // 400 * 400].reshape(-1, 400)
        lags = np.fft.irfft(np.abs(np.fft.rfft(frames, 800)) ** 2)
        return np.median(lags[:, 25:100].max(axis=1) / lags[:, 0])

    speech = speech_in(read_speech("fr"), model.vad)
    assert (
        periodicity(whispered(speech, np.random.default_rng(0))) < 0.4 < 0.6 < periodicity(speech)
    )
