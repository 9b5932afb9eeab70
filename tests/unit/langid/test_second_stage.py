"""When a snippet is referred to the second stage, and what becomes of its vote."""

import asyncio
import os
import threading
from dataclasses import replace

import pytest

from langid.model.scorer import Referral
from serving.server.limits import Limits
from serving.server.metrics import Metrics
from serving.server.workers import Urgency, Workers
from testbed.speech import silence
from tests.support.helpers import judged, vote_for, without_check
from tests.support.synthetic import read_speech

DOUBTFUL = {"es": 0.3, "pt": 0.35, "it": 0.35}
HARD_TO_NAME = DOUBTFUL | {"en": 0.01}


def referred(model, first, second, audio, **options):
    """The final result, and the seconds of each referral."""
    seconds = []

    def score(question):
        if not isinstance(question, Referral):
            return vote_for(model, first)
        seconds.append(len(question.snippet) / 8000)
        return vote_for(model, second)

    return judged(replace(model, scorer=score), audio, **options), seconds


@pytest.mark.parametrize("language", ["en", "es", "fr"])
def test_a_sure_first_stage_is_not_questioned(model, language):
    result, seconds = referred(model, {language: 1}, {"de": 1}, read_speech("en"))
    assert (result.language, seconds) == (language, [])


@pytest.mark.parametrize("first", [DOUBTFUL, {"fr": 0.97, "ht": 0.03}], ids=["doubt", "neighbour"])
def test_the_second_stages_vote_replaces_a_doubtful_one(model, first):
    result, seconds = referred(model, first, {"ht": 1}, read_speech("fr"))
    assert (result.language, result.votes, len(seconds)) == ("ht", 1, 1)


def test_a_call_that_leans_local_is_not_referred_while_it_goes_on(model):
    leaning, options = {"en": 0.6, "es": 0.4}, {"max_speech_seconds": 2.5}
    _, seconds = referred(model, leaning, {"en": 1}, read_speech("en"), **options)
    assert seconds == [2.5]


def test_a_referral_that_was_put_off_is_made_at_the_hang_up(model):
    result, seconds = referred(model, {"en": 0.6, "es": 0.4}, {"es": 1}, read_speech("en", 2.5))
    assert (result.language, seconds) == ("es", [result.speech_seconds])


@pytest.mark.parametrize(("second", "language"), [(HARD_TO_NAME, None), ({"en": 1}, "en")])
def test_the_call_taker_cannot_outvote_a_caller_who_is_hard_to_name(model, second, language):
    first_votes = iter([HARD_TO_NAME] * 3)

    def score(question):
        is_referral = isinstance(question, Referral)
        return vote_for(model, second if is_referral else next(first_votes, {"en": 1}))

    result = judged(replace(without_check(model), scorer=score), read_speech("en", 40))
    assert result.ranking[0].language == "en" and result.confidence > 0.99
    assert (result.language, "another language" in result.message) == (language, not language)


def test_a_forced_choice_is_referred_once(model):
    options = {"keep_listening": True, "max_speech_seconds": 10}
    result, seconds = referred(model, DOUBTFUL, DOUBTFUL, read_speech("fr"), **options)
    assert seconds == [result.speech_seconds]


def test_a_call_that_stays_in_doubt_asks_a_bounded_number_of_times(model):
    result, seconds = referred(
        model, DOUBTFUL, DOUBTFUL, read_speech("en", 28), keep_listening=True
    )
    turns = model.spec.turns
    assert result.outcome == "undecided" and len(seconds) == turns.most_referrals
    assert seconds[1] >= turns.referral_growth * seconds[0]
    assert max(seconds) <= turns.longest_snippet_seconds


def test_first_votes_do_not_wait_for_referrals():
    held = threading.Event()

    def score(question):
        if isinstance(question, Referral):
            held.wait()
        return os.nice(0)

    async def scenario():
        workers = Workers(score, Limits(), Metrics("", []))
        referral, urgency = Referral(silence(1), None), Urgency.UNNAMED
        referrals = asyncio.gather(*(workers.vote(referral, urgency) for _ in "ab"))
        await asyncio.sleep(0)
        first = await workers.vote(silence(1), Urgency.FIRST_VOTE)
        assert not referrals.done()
        held.set()
        assert min(await referrals) > first == os.nice(0) and not workers.backlog_seconds()

    asyncio.run(scenario())
