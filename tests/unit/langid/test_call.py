"""The call logic with scripted votes."""

import numpy as np
import pytest

from langid.decision.verdict import verdict_of
from langid.errors import InputError
from testbed.speech import silence
from tests.support.helpers import judged, results_of, settings_for, voting
from tests.support.synthetic import read_speech


def test_the_local_language_needs_more_than_a_greeting_and_does_not_end_the_call(model):
    first, *later, last = results_of(
        voting(model, {"en": 1}), read_speech("en"), max_speech_seconds=15
    )
    assert first.outcome == "undecided"
    assert {(result.language, result.is_final) for result in later} == {("en", False)}
    assert (last.language, last.is_final, last.speech_seconds) == ("en", True, 15)
    assert last.identified_after_seconds == later[0].speech_seconds


def test_votes_add_up_to_what_no_single_one_could_decide(model):
    results = results_of(voting(model, {"es": 0.88, "pt": 0.12}), read_speech("en"), profile="flat")
    assert (results[0].outcome, results[-1].language) == ("undecided", "es")


def test_an_early_decision_must_be_surer_unless_nothing_more_is_said(model):
    turn, likely = (
        np.append(read_speech("fr", 2), silence(2)),
        voting(model, {"ko": 0.93, "ja": 0.07}),
    )
    first, last = results_of(likely, turn, profile="flat")
    assert (first.outcome, last.language) == ("undecided", "ko")


def test_split_votes_stay_undecided_with_a_short_list(model):
    result = judged(voting(model, {"hi": 0.5, "ur": 0.5}), read_speech("en"), profile="flat")
    assert (result.outcome, result.language) == ("undecided", None)
    assert {entry.language for entry in result.ranking[:2]} == {"hi", "ur"}


@pytest.mark.parametrize("tags", [("hi", "ur"), ("bs", "hr", "sr"), ("ms", "id")])
def test_us_has_one_answer_where_one_interpreter_serves(model, tags):
    result = judged(voting(model, dict.fromkeys(tags, 1 / len(tags))), read_speech("en"))
    groups = settings_for(model).profile.groups
    assert {verdict_of(result, tag, groups) for tag in tags} == {"right"}


@pytest.mark.parametrize(("common", "rare"), [("th", "lo"), ("ru", "uk"), ("fr", "ht")])
def test_no_prior_decides_between_close_neighbours(model, tmp_path, common, rare):
    (profile := tmp_path / "site.toml").write_text(f"[priors]\n{common} = 100")
    close, parted = (
        judged(
            voting(model, {common: 1 - share, rare: share}), read_speech("en", 3), profile=profile
        )
        for share in (0.2, 0.02)
    )
    assert close.outcome == "undecided" and close.confidence > 0.99
    assert [entry.language for entry in close.ranking[:2]] == [common, rare]
    assert parted.language == common


def test_a_group_has_the_sum_of_its_members(model, tmp_path):
    (profile := tmp_path / "site.toml").write_text('[groups]\ndesk = ["Hindi", "URD"]')
    result = judged(voting(model, {"hi": 0.45, "ur": 0.55}), read_speech("en"), profile=profile)
    assert (result.outcome, result.group, result.language) == ("identified", "desk", "ur")
    assert result.confidence == pytest.approx(sum(p for _, p in result.ranking[:2]))


def test_a_silent_line_reports_every_ten_seconds_and_then_gives_up(model):
    results = results_of(model, silence(90))
    assert [round(result.audio_seconds) for result in results] == [10, 20, 30, 40, 50, 60, 60]
    assert [result.is_final for result in results] == [False] * 6 + [True]


def test_with_keep_listening_no_decision_is_final(model):
    *interim, last = results_of(model, read_speech("fr", 12), keep_listening=True)
    assert interim[-1].language == "fr"
    assert last.is_final and last.audio_seconds == 12


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("en", "ru", "ru"),
        ("ru", None, "ru"),
        ("en", "en", "en"),
        ("en", None, None),
        ("fr", "ru", None),
    ],
)
def test_each_channel_is_judged_by_itself(model, left, right, expected):
    sides = [read_speech(tag) if tag else silence(20) for tag in (left, right)]
    result = judged(model, *sides)
    assert result.language == expected
    if expected is None:
        assert result.outcome == "undecided" and "--channel" in result.message
    assert judged(model, *sides, channel=1).language == left


def test_a_channel_that_is_not_there_is_refused(model):
    with pytest.raises(InputError, match="no channel 2"):
        judged(model, silence(1), channel=2)
