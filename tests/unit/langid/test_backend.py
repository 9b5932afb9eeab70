"""What training measures about the encoders' outputs, on synthetic ones with a known truth."""

import numpy as np
import pytest

from langid.model.spec import Spec
from langid.model.tables import TokenScorer
from langid.training.backend import check_bars, first_tables, second_tables
from langid.training.store import Stored

TOKENS = ("de", "fr", "hi", "ja", "ko", "th", "vi", "zh")
SPEC = Spec("synthetic", "whisper-base", TOKENS, {"de": 9, "fr": 9, "yue": 9, "zh": 9})
# Cantonese has no token and Thai no training audio. Japanese is jumpy, and Korean favoured.
LIFTS = {
    "de": {"de": 5},
    "fr": {"fr": 5},
    "zh": {"zh": 5},
    "th": {"th": 5},
    "yue": {"zh": 3, "vi": 3, "hi": -3},
}
SPREADS, BIASES = np.where(np.array(TOKENS) == "ja", 4, 1), 6 * (np.array(TOKENS) == "ko")


def logits(tag, random):
    lifts = [LIFTS[tag].get(token, 0) for token in TOKENS]
    return random.normal(BIASES + lifts, SPREADS, (300, len(TOKENS)))


def test_neither_a_jumpy_nor_a_favoured_token_wins_and_a_tokenless_language_is_heard():
    random = np.random.default_rng(0)
    languages = np.repeat([*SPEC.speakers], 300)
    snippets = [
        Stored(0, random.integers(8_000, 32_000), own, None)
        for tag in SPEC.speakers
        for own in logits(tag, random)
    ]
    tables = first_tables(SPEC, np.zeros((5, 1)), np.zeros(5), snippets, languages)
    scorer = TokenScorer(tables, TOKENS, SPEC.classes)
    for tag in LIFTS:
        probabilities = scorer.probabilities(logits(tag, random), 2, centring=1)
        assert np.mean(probabilities.argmax(axis=1) == SPEC.classes.index(tag)) > 0.85, tag


def test_the_head_looks_past_a_feature_that_only_tells_voices_apart():
    random = np.random.default_rng(0)

    def features(row):
        return random.normal(3 * np.eye(12)[row] + 7, [1] * 11 + [30], (300, 12))

    snippets = [
        Stored(0, 16_000, token_logits, own[None])
        for row, tag in enumerate(SPEC.speakers)
        for token_logits, own in zip(logits(tag, random), features(row), strict=True)
    ]
    tables = second_tables(SPEC, snippets, np.repeat([*SPEC.speakers], 300))
    for row in range(len(SPEC.speakers)):
        assert np.mean(tables.head_logits(features(row)).argmax(axis=1) == row) > 0.9


def test_a_tokens_bar_is_set_by_its_nearest_rival_and_not_by_its_own_speech():
    spoken = np.repeat(["a", "b", "c"], 500)

    def bar(**heard_as_a):
        snippets = [Stored(0, 8_000, np.array([heard_as_a[tag], 0.0]), None) for tag in spoken]
        return check_bars(["a", "b"], snippets, spoken)["a"]

    # The rivals' deviation is 2, and the bar is half of that above the nearer one.
    assert bar(a=6, b=-1, c=-5) == bar(a=0, b=-5, c=-1) == pytest.approx(0, abs=0.05)
