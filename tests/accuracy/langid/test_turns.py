"""A call as a dialogue: turns, whose voice it is, and evidence that counts once."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langid.audio.files import read_recording
from langid.audio.line import at_level, to_gain
from langid.data.manifest import read_manifest
from langid.decision.call import Call
from langid.simulation.voices import whispered
from testbed.speech import prompt, prompt_file, silence
from tests.support.helpers import judged, results_of, scripted_scorer, settings_for, voting


def said(language, start, end, dbov=-24, name="demo-congrats"):
    speech = read_recording(prompt_file(language, name))[0]
    return at_level(speech[round(8000 * start) : round(8000 * end)], to_gain(dbov))


def in_turn(*parts):
    """A number is a silence of that many seconds."""
    return np.concatenate([silence(part) if np.isscalar(part) else part for part in parts])


def together(*sounds):
    length = max(map(len, sounds))
    return np.stack([np.pad(sound, (0, length - len(sound))) for sound in sounds])


def test_a_preview_routes_a_long_first_turn_before_its_first_snippet(model):
    result = judged(replace(model, scorer=scripted_scorer(model, {"fr": 1})), prompt("fr"))
    assert (result.language, result.votes) == ("fr", 1)
    assert result.speech_seconds == pytest.approx(model.spec.turns.preview_seconds, abs=0.05)


@pytest.mark.parametrize("preview", [{"es": 0.9, "pt": 0.1}, {"en": 1}, {"ru": 0.98, "uk": 0.02}])
def test_a_preview_that_is_no_sure_route_leaves_no_trace(model, preview):
    result = judged(replace(model, scorer=scripted_scorer(model, preview, {"fr": 1})), prompt("fr"))
    assert (result.language, result.vote_languages) == ("fr", ("fr",))
    assert result.speech_seconds > model.spec.turns.preview_seconds + 0.1


def test_a_first_turn_is_routed_as_soon_as_it_ends(model):
    [result] = results_of(model, in_turn(3, said("fr", 0.5, 2.5), 20))
    assert result.language == "fr" and 5 < result.audio_seconds < 5.8


@pytest.mark.parametrize("seconds", [0.5, 2])
def test_once_speech_has_been_heard_no_result_says_no_speech(model, seconds):
    results = results_of(model, in_turn(said("es", 0.3, 0.3 + seconds), 70), keep_listening=True)
    assert len(results) > 5 and "no_speech" not in {result.outcome for result in results}


def test_a_result_that_falls_due_in_the_first_turn_waits_for_it(model):
    assert results_of(model, in_turn(9, said("fr", 0, 8)))[0].votes == 1


@pytest.mark.parametrize("lead_seconds", [0, 4, 12])
def test_a_foreign_television_does_not_route_an_english_caller(model, lead_seconds):
    caller = in_turn(lead_seconds, said("en", 0, 3), 4, said("en", 3, 8), 4)
    results = results_of(model, together(caller, said("ru", 0, 28, -44)).sum(axis=0))
    assert {result.language for result in results} == {None, "en"}
    assert results[-1].language == "en" and results[-1].speech_seconds < 9


def test_a_faint_voice_does_not_use_up_the_speech_limit(model):
    audio = in_turn(said("en", 0, 20, -46), said("fr", 0, 5))
    final = results_of(model, audio, max_speech_seconds=6)[-1]
    assert final.language == "fr" and final.speech_seconds <= 5


def test_a_lone_faint_voice_is_held_back_with_its_ranking_and_then_named(model):
    first, *_, final = results_of(model, in_turn(said("fr", 0, 3, -48), 30))
    assert (first.outcome, first.ranking[0].language) == ("undecided", "fr")
    assert final.language == "fr" and 6 < final.audio_seconds < 10


def test_a_faint_voice_is_named_at_a_hang_up_but_not_when_the_call_is_cut_off(model):
    for reason, language in (("hung_up", "fr"), ("stopping", None)):
        call = Call(model, settings_for(model))
        call.receive_audio(said("fr", 0, 5, -48))
        call.hang_up(reason)
        assert [*call.results(model.scorer)][-1].language == language


def test_a_shout_does_not_hide_what_follows_it(model):
    audio = in_turn(said("en", 0, 1.5, -6).clip(-1, 1), 1, said("fr", 0, 10, -26))
    assert judged(model, audio).language == "fr"


def test_a_foreign_speaker_who_takes_over_after_20_s_of_english_is_caught(model):
    assert results_of(model, in_turn(said("en", 0, 24), 0.5, prompt("ru")))[-1].language == "ru"


@pytest.mark.parametrize("channel", [2, None])
def test_the_call_takers_echo_is_not_the_caller(model, channel):
    taker = said("en", 0, 17)
    echo = np.roll(taker, 1200) * to_gain(-20)
    assert judged(model, taker, echo, channel=2).outcome == "no_speech"
    results = results_of(model, together(taker, in_turn(echo, prompt("ru"))), channel=channel)
    assert {result.language for result in results} == {None, "ru"}


def test_a_faint_caller_who_talks_over_the_call_taker_is_no_echo(model):
    assert judged(model, said("en", 0, 12), said("fr", 0, 12, -44), channel=2).language == "fr"


def test_the_same_audio_on_two_channels_is_judged_as_one(model):
    assert judged(model, prompt("ru"), prompt("ru")) == judged(model, prompt("ru"))


def test_a_recording_is_heard_until_every_side_has_spoken(model, tmp_path):
    sides = together(prompt("fr", 8), in_turn(9, prompt("ru")))
    assert results_of(model, sides)[-1].language == "fr"
    assert judged(model, *sides, waits_for_every_side=True).outcome == "undecided"


@pytest.mark.parametrize("pause_seconds", [0, 0.3, 2])
@pytest.mark.parametrize(("language", "name"), [("fr", "hello"), ("es", "digits/9")])
def test_one_word_counts_once_however_often_it_is_said(model, language, name, pause_seconds):
    word = said(language, 0, 2, name=name)
    final = judged(model, in_turn(*[word, pause_seconds] * 12))
    assert final.outcome == "undecided" and final.speech_seconds < 1.2 * len(word) / 8000


def test_no_audio_stands_in_two_votes(model):
    call = Call(model, settings_for(model, profile="flat", keep_listening=True))
    call.receive_audio(said("fr", 0, 10.4))
    call.hang_up()
    final = [*call.results(model.scorer)][-1]
    assert (
        9
        < sum(own.samples for own in call.sides[0].evidence) / 8000
        == final.speech_seconds
        <= 10.4
    )


def test_english_votes_do_not_help_a_doubtful_foreign_one(model):
    english, doubtful = {"en": 1}, {"es": 0.7, "pt": 0.3}
    turns = [said("en", start, start + 2.5) for start in (0.5, 6, 11)]
    alone = results_of(voting(model, doubtful), in_turn(turns[2], 1))[0]
    after = results_of(
        voting(model, english, english, doubtful), in_turn(turns[0], 1, turns[1], 1, turns[2], 1)
    )[2]
    assert after.votes == 3 and alone.outcome == after.outcome == "undecided"
    assert dict(after.ranking)["es"] < dict(alone.ranking)["es"]


def test_a_whisper_is_heard_and_named(model):
    whisper = whispered(said("fr", 0, 15), np.random.default_rng(0))
    assert judged(model, in_turn(1, at_level(whisper, to_gain(-35)))).language == "fr"


def test_speech_that_is_clipped_beyond_judging_is_still_speech(model, corpus):
    speech = read_recording(corpus / "languages/ru/0019ad9b44.opus")[0]
    result = judged(model, (speech / np.abs(speech).max() * to_gain(30)).clip(-1, 1))
    assert result.outcome != "no_speech" and result.language in ("ru", None)


def test_acted_fear_and_anger_are_heard(model, corpus):
    clips = [c for c in read_manifest(corpus / "wild.csv") if c.columns["corpus"] == "ravdess"]
    results = [judged(model, *read_recording(clip.path)) for clip in clips]
    assert {result.outcome for result in results} <= {"identified", "undecided"}
    assert {result.language for result in results} == {"en", None}


@settings(max_examples=10)
@given(st.lists(st.integers(40, 20_000), min_size=1, max_size=6), st.sampled_from([None, 2]))
def test_packet_sizes_change_no_result_of_a_dialogue(model, sizes, channel):
    taker = in_turn(0.3, said("en", 0, 2.5), 3, said("en", 3, 6))
    caller = in_turn(3.1, said("es", 0, 1.2), 0.6, said("es", 1.2, 2), 3.5, said("es", 2, 6))
    sides = together(taker, together(caller, 0.1 * taker, said("ru", 0, 14, -44)).sum(axis=0))
    assert results_of(model, sides, sizes, channel) == results_of(model, sides, channel=channel)
