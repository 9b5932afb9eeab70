"""The check that stands in for votes once a call is plainly in the local language."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from langid.audio.line import at_level
from langid.data.corpus import read_clip
from langid.data.manifest import Clip, read_manifest
from langid.loading import open_encoder
from langid.model.components import SHIPPED
from langid.model.folder import read_folder
from langid.model.scorer import Check, Embedder, Vote, snippet_of
from langid.training.adaptation.labels import Label
from langid.training.adaptation.lessons import Lesson
from langid.training.adaptation.refit import refitted
from langid.training.store import Stored
from testbed.speech import prompt, silence
from tests.support.helpers import judged, results_of, vote_for, voting, without_check


def turns(*seconds):
    """English turns of these lengths, with pauses between them."""
    parts = np.split(prompt("en", 28), (8000 * np.cumsum(seconds)).astype(int))[:-1]
    return np.concatenate([np.append(part, silence(1)) for part in parts])


def scripted(model, margin_of, later="en"):
    """A model whose votes are English up to its first check, and the questions from then on."""
    asked = []

    def score(question):
        if asked or isinstance(question, Check):
            asked.append(question)
        if isinstance(question, Check):
            return Vote(np.full(len(model.spec.languages) + 1, margin_of(len(asked))))
        return vote_for(model, {later if asked else "en": 1})

    return replace(model, scorer=score), asked


def voted_seconds(asked):
    return sum(len(snippet_of(own)) for own in asked if not isinstance(own, Check)) / 8000


def test_a_call_that_passes_its_checks_needs_no_more_votes_and_gives_every_result(model):
    checking, asked = scripted(model, lambda _: 1)
    checked, voted = (results_of(own, prompt("en")) for own in (checking, voting(model, {"en": 1})))
    assert checked[-1].language == "en" and len(asked) > 5 and not voted_seconds(asked)
    assert [(r.outcome, r.votes, r.speech_seconds) for r in checked] == [
        (r.outcome, r.votes, r.speech_seconds) for r in voted
    ]


def test_a_check_never_names_a_language(model):
    checking, asked = scripted(model, lambda _: 1)
    result = judged(checking, prompt("en"))
    checked_seconds = sum(len(own.snippet) for own in asked) / 8000
    assert result.speech_seconds - checked_seconds == pytest.approx(result.identified_after_seconds)


def test_a_snippet_far_below_the_bar_is_voted_on_at_once(model):
    checking, asked = scripted(model, lambda _: -9, later="es")
    assert judged(checking, prompt("en")).language == "es"
    np.testing.assert_array_equal(asked[0].snippet, asked[1])


def test_a_long_snippet_just_below_the_bar_is_voted_on_at_once(model):
    checking, asked = scripted(model, lambda _: -0.01)
    judged(checking, np.concatenate([turns(1.5, 1.5, 1.5), prompt("fr", 8)]))
    long = next(n for n, own in enumerate(asked) if len(snippet_of(own)) >= 2 * 8000)
    assert [isinstance(own, Check) for own in asked[long : long + 2]] == [True, False]


def test_small_shortfalls_add_up_across_clear_snippets_and_are_voted_on_together(model):
    def margin_of(number):
        is_joined = len(asked[-1].snippet) > 2.5 * 8000
        return -0.6 if is_joined or number % 2 else 5

    checking, asked = scripted(model, margin_of)
    audio = turns(*[1.5] * 12)
    result = judged(checking, audio)
    vote = next(own for own in asked if not isinstance(own, Check))
    before = asked[: [own is vote for own in asked].index(True)]
    np.testing.assert_array_equal(vote, np.concatenate([own.snippet for own in before[:-1:2]]))
    assert len(before) > 5
    # No speech counts twice.
    assert result.speech_seconds == judged(voting(model, {"en": 1}), audio).speech_seconds


def test_speech_that_is_barely_unclear_cannot_pile_up(model):
    checking, asked = scripted(model, lambda _: -1e-6)
    judged(checking, turns(*[1.5] * 18))
    assert 6 < max(len(snippet_of(own)) for own in asked) / 8000 <= 12 < 2 * voted_seconds(asked)


def test_with_no_local_language_nothing_is_checked(model):
    checking, asked = scripted(model, lambda _: 1)
    result = judged(checking, prompt("en"), profile="flat", keep_listening=True)
    assert result.language == "en" and result.votes > 5 and not asked


@pytest.mark.parametrize("local", ["zh", "yue"])
def test_a_language_that_whisper_cannot_part_from_its_neighbour_is_not_checked(
    model, tmp_path, local
):
    listening, asked = listened_to(replace(model, scorer=lambda _: vote_for(model, {local: 1})))
    result = judged(listening, prompt("en"), profile=site(tmp_path, local))
    assert result.is_local and not any(isinstance(own, Check) for own in asked)


def site(folder, local, foreign="en"):
    priors = "\n".join(f"{tag} = 20" for tag in {local, foreign})
    (profile := folder / "site.toml").write_text(f'local_language = "{local}"\n[priors]\n{priors}')
    return profile


def listened_to(model):
    asked = []
    return replace(model, scorer=lambda own: asked.append(own) or model.scorer(own)), asked


@pytest.mark.parametrize("local", ["en", "es", "de", "ru", "ja"])
def test_the_check_spares_votes_in_any_local_language(model, corpus, tmp_path, local):
    clips = [clip for clip in read_manifest(corpus / "languages.csv") if clip.language == local]
    speech = np.concatenate([at_level(read_clip(clip), 0.05) for clip in clips[:4]])
    listening, asked = listened_to(model)
    result = judged(listening, speech, profile=site(tmp_path, local))
    unchecked, voted = listened_to(without_check(model))
    assert (
        result.language
        == judged(unchecked, speech, profile=site(tmp_path, local)).language
        == local
    )
    assert voted_seconds(asked) < 0.75 * voted_seconds(voted)


@pytest.mark.parametrize(
    ("local", "foreign"), [("en", "es"), ("es", "it"), ("fr", "en"), ("it", "es"), ("ru", "fr")]
)
def test_a_switch_from_any_local_language_is_caught_within_a_snippet_of_the_votes(
    model, tmp_path, local, foreign
):
    switch = np.concatenate([prompt(local), silence(1), prompt(foreign)])
    (listening, asked), profile = listened_to(model), site(tmp_path, local, foreign)
    checked, voted = (
        judged(own, switch, profile=profile) for own in (listening, without_check(model))
    )
    assert checked.language == voted.language == foreign
    assert any(isinstance(own, Check) for own in asked)
    assert checked.audio_seconds <= voted.audio_seconds + model.spec.turns.snippet_seconds + 0.5


def test_an_added_language_raises_the_bar_of_the_one_that_it_sounds_like():
    # French speech stands in for a close relative of French.
    bundle, snippets = read_folder(SHIPPED / "fast"), np.split(prompt("fr", 16), 8)
    first, _, check = map(open_encoder, bundle.encoders)
    embed = Embedder(bundle.network)
    heard = [Stored(0, len(own), first(own)[0], embed(first(own)[1])[None]) for own in snippets]
    checked = [Stored(0, len(own), *check(own)) for own in snippets]
    lesson = Lesson(Label(Clip(Path(), "", "ht", ""), is_call=False), heard, checked=checked)
    old, new = bundle.spec.check_bars, refitted(bundle, [lesson]).spec.check_bars
    assert new["fr"] > old["fr"] + 1 and new["en"] == old["en"]
