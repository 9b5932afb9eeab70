"""The check: a small Whisper's odds for one language, against the bar that its rivals set."""

from collections.abc import Sequence

import numpy as np

from langid.model.components import Component
from langid.model.spec import Spec
from langid.model.tables import Array, softmax

# Whisper is no more right for being surer than this, and one snippet must not outweigh many.
_LEAST_PROBABILITY = 1e-4
# About one in four. A language that the check thinks less likely than this never passes.
_LEAST_BAR = -1


def checking_encoder(name: str | None) -> Component | None:
    return Component(name, is_fully_padded=True) if name else None


def token_log_odds(token_logits: Array, tokens: Sequence[str]) -> Array:
    """Each language's against all the rest. Works on one snippet or many."""
    probabilities = softmax(token_logits[..., : len(tokens)].astype(float))
    odds = (probabilities + _LEAST_PROBABILITY) / (1 - probabilities + _LEAST_PROBABILITY)
    return np.asarray(np.log(odds))


class Margins:
    """By how much a snippet clears each language's bar. One with no token has no bar to clear."""

    def __init__(self, spec: Spec) -> None:
        self._tokens, languages = spec.tokens, spec.languages
        tags = [tag for tag in spec.check_bars if tag in languages]
        self._bars = np.maximum([spec.check_bars[tag] for tag in tags], _LEAST_BAR)
        self._from = np.array([spec.tokens.index(tag) for tag in tags], int)
        self._to = np.array([languages.index(tag) for tag in tags], int)
        self._count = len(languages) + 1

    def __call__(self, token_logits: Array) -> Array:
        margins = np.full(self._count, -np.inf)
        margins[self._to] = token_log_odds(token_logits, self._tokens)[self._from] - self._bars
        return margins
