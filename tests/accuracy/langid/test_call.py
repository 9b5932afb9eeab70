"""The default model on real speech and other sounds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langid.audio.files import read_recording
from langid.audio.vad import FRAME_SAMPLES
from langid.data.manifest import read_manifest
from testbed.speech import ASTERISK, prompt, silence
from tests.support.helpers import judged, need, results_of

TIME = np.arange(20 * 8000) / 8000


def tones(*hertz):
    return sum(0.2 * np.sin(2 * np.pi * own * TIME) for own in hertz)


@pytest.mark.parametrize("language", ["es", "fr", "ru", "it", "en"])
def test_real_prompts_are_named(model, language):
    result = judged(model, prompt(language))
    assert (result.outcome, result.language) == ("identified", language)


def test_an_idle_line_skips_the_vad_and_speech_on_it_is_still_heard(model):
    blocks = []

    def vad(frames, state):
        blocks.append(len(frames))
        return model.vad(frames, state)

    speech, counting = prompt("fr", 8), replace(model, vad=vad)
    hiss = np.random.default_rng(0).normal(0, speech.std() / 3, 2 * len(speech)).astype("f")
    assert results_of(counting, hiss)[-1].outcome == "no_speech"
    assert sum(blocks) < 0.1 * len(hiss) / FRAME_SAMPLES
    noisy = hiss + np.append(silence(8), speech)
    assert results_of(counting, noisy, keep_listening=True)[-1].speech_seconds > 7


@given(st.lists(st.integers(1, 20_000), min_size=1, max_size=6).filter(lambda s: sum(s) > 40))
def test_packet_sizes_change_no_result(model, sizes):
    audio = np.concatenate([silence(0.33), prompt("en", 4), prompt("fr", 8)])
    assert results_of(model, audio, sizes) == results_of(model, audio)


@pytest.mark.parametrize(
    "change",
    [lambda a: a * 0.5 + 0.3, lambda a: np.append(silence(60), a)],
    ids=["offset", "late"],
)
def test_level_offset_and_leading_silence_change_nothing(model, change):
    plain, changed = (results_of(model, a)[-1] for a in (prompt("fr"), change(prompt("fr"))))
    assert (changed.language, changed.votes) == ("fr", plain.votes)
    assert changed.confidence == pytest.approx(plain.confidence, abs=0.02)


def test_a_faint_call_gets_the_same_vote_and_the_same_language_later(model):
    [plain], (first, *_, final) = (results_of(model, prompt("fr") * gain) for gain in (1, 0.02))
    assert first.confidence == pytest.approx(plain.confidence, abs=0.02)
    assert (first.outcome, first.ranking[0].language, final.language) == ("undecided", "fr", "fr")


@pytest.mark.parametrize(
    "sound",
    [
        0 * TIME,
        tones(440, 480) * (TIME % 6 < 2),
        tones(770, 1336) * (TIME % 0.25 < 0.12),
        0.3 * np.sin(2 * np.pi * np.cumsum(950 + 350 * np.sin(2 * np.pi * 3 * TIME)) / 8000),
        np.random.default_rng(0).normal(0, 0.1, len(TIME)),
    ],
    ids=["silence", "ringback", "dtmf", "siren", "hiss"],
)
def test_line_sounds_are_not_speech(model, sound):
    assert judged(model, sound.astype("f")).outcome == "no_speech"


def test_hold_music_is_not_speech(model):
    need(tracks := sorted(ASTERISK.glob("moh/*.wav")), "Debian's asterisk-moh-opsound-wav")
    assert {judged(model, *read_recording(track)).outcome for track in tracks} == {"no_speech"}


def test_no_everyday_noise_gets_a_language(model, corpus):
    clips = read_manifest(corpus / "noise.csv")
    assert {judged(model, *read_recording(clip.path)).language for clip in clips} == {None}


@pytest.mark.parametrize("english_seconds", [2, 3.5, 5, 9])
@pytest.mark.parametrize("language", ["es", "ru"])
def test_an_english_opening_is_overturned(model, english_seconds, language):
    audio = np.append(prompt("en", english_seconds), prompt(language))
    assert judged(model, audio).language == language


@pytest.mark.parametrize("candidates", [("en", "es"), ("es",)])
def test_a_candidate_list_forces_no_match(model, candidates):
    result = judged(model, prompt("ru"), candidates=candidates)
    assert (result.outcome, result.language) == ("other_language", None)
    assert {entry.language for entry in result.ranking} == set(candidates)
