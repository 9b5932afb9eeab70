"""Joins the scorers into one vote, by logistic regression. Works on one snippet or many.

A class's score is a weighted sum of terms. A language that no class stands for scores 0, and so
wins when the scorers agree on none.
"""

import numpy as np

from langid.model.spec import Spec
from langid.model.tables import Array, FirstTables, SecondTables, TokenScorer, log_duration, softmax

Terms = dict[str, Array]
"""Each has a value for each class."""

LOCAL_TERMS = ("local", "second_local")
"""They count for the local language alone, which the call's profile names."""


class Fusion:
    def __init__(self, spec: Spec, first: FirstTables, second: SecondTables | None) -> None:
        classes, self._fit, self._second = spec.classes, spec.calibration, second
        own = (np.array(classes)[:, None] == np.array(list(spec.speakers))).astype(float)
        speakers = own @ np.array(list(spec.speakers.values()))
        self._untrained = 1 / (1 + speakers / np.exp(self._fit.log_speakers_for_trust))
        # With few speakers to learn from, new ones are often taken for a similar language.
        self._expected = own + self._untrained[:, None] * (first.network_likeness - own)
        self._other = np.isin(classes, spec.other_languages)
        self._offsets = [
            np.array([offsets.get(tag, 0) for tag in classes], float)
            for offsets in (self._fit.offsets, self._fit.second_offsets)
        ]
        self._tokens, self._second_tokens = (
            TokenScorer(tables, spec.tokens, classes) if tables and spec.tokens else None
            for tables in (first, second)
        )

    def terms(self, token_logits: Array, network_logits: Array, seconds: Array | float) -> Terms:
        languages = network_logits[..., :-1]
        network = self._log_expected(languages)
        ones = np.ones_like(network)
        terms = {"network": network, "known": ones, "other": ones * self._other}
        if self._tokens:
            terms["tokens"] = self._log_tokens(self._tokens, token_logits, seconds)
            # An accent sways Whisper's first choice less than it does a score without its bias.
            above_chance = np.minimum(
                softmax(languages) @ self._expected.T * languages.shape[-1], 1
            )
            terms["local"] = self._tokens.shares_of_first(token_logits) * above_chance
        return terms

    def second_terms(self, token_logits: Array, features: Array, seconds: Array | float) -> Terms:
        """`features` are the mean over the snippet."""
        assert self._second and self._second_tokens
        return {
            "second_tokens": self._log_tokens(self._second_tokens, token_logits, seconds),
            "second_head": self._log_expected(self._second.head_logits(features)),
            "second_local": self._second_tokens.shares_of_first(token_logits),
        }

    def factors(self, seconds: Array | float) -> Array:
        """What the four weights of a term multiply. Shape (..., classes, 4)."""
        length, untrained = np.broadcast_arrays(log_duration(seconds), self._untrained)
        return np.stack([np.ones_like(length), length, untrained, length * untrained], axis=-1)

    def scores(self, terms: Terms, seconds: float) -> tuple[Array, Array]:
        """Log-likelihoods of the spec's languages and then of some other language; and what each
        language gains if it is the local one.
        """
        is_second = "second_head" in terms
        weights = self._fit.second_weights if is_second else self._fit.weights
        factors, gains = self.factors(seconds), np.zeros(len(self._other))
        scores = self._offsets[int(is_second)].copy()
        for name in sorted(terms.keys() & weights.keys()):
            total = gains if name in LOCAL_TERMS else scores
            total += terms[name] * (factors @ weights[name])
        probabilities, is_other = softmax(np.append(scores, 0)), np.append(self._other, True)
        probabilities = np.append(probabilities[~is_other], probabilities[is_other].sum())
        # The floor stops one odd snippet from ruling a language out for the whole call.
        return np.log(probabilities + np.exp(self._fit.vote_log_floor)), gains[~self._other]

    def _log_tokens(self, scorer: TokenScorer, logits: Array, seconds: Array | float) -> Array:
        return np.asarray(np.log(scorer.probabilities(logits, seconds, self._fit.centring) + 1e-12))

    def _log_expected(self, logits: Array) -> Array:
        probabilities = softmax(self._fit.network_sharpness * logits) @ self._expected.T
        return np.asarray(np.log(probabilities + np.exp(self._fit.network_log_floor)))
