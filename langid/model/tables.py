"""The arrays that turn an encoder's outputs into scores for each class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

_LONGEST_TREND_SECONDS = 5


def softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def log_duration(seconds: Array | float) -> Array:
    """In base 2, and 0 at 2 s. No trend is carried on past the lengths that it was learnt on."""
    return np.asarray(np.log2(np.minimum(seconds, _LONGEST_TREND_SECONDS) / 2)[..., None])


def _at_unit_variance(directions: Array, covariance: Array) -> Array:
    variances = (directions * (covariance @ directions)).sum(axis=0)
    return np.asarray(directions / np.sqrt(np.maximum(variances, 1e-12)))


@dataclass(frozen=True)
class TokenTables:
    """How an encoder's language tokens behave."""

    token_bias: Array
    """(2, tokens): each token's mean logit on other languages at 2 s, and its slope in
    log duration."""
    token_means: Array
    """(classes, tokens): each class's logits, less the bias. Only their direction counts."""
    token_covariance: Array
    """(tokens, tokens): how the logits vary within one language."""


@dataclass(frozen=True)
class FirstTables(TokenTables):
    """With the network's output layer."""

    output_weight: Array
    """(trained languages + 1, embedding). The last row is "not speech"."""
    output_bias: Array
    network_likeness: Array
    """(classes, trained languages): what each class is expected to be taken for."""

    def network_logits(self, embedding: Array) -> Array:
        return np.asarray(embedding @ self.output_weight.T + self.output_bias)


@dataclass(frozen=True)
class SecondTables(TokenTables):
    """With the head: linear discriminant analysis (LDA) of the second encoder's mean features."""

    centre: Array
    projection: Array
    """(features, embedding)"""
    head_means: Array
    """(trained languages, embedding). Only their direction counts."""
    head_covariance: Array
    """(embedding, embedding): how it varies within one language."""

    def embedding(self, features: Array) -> Array:
        return np.asarray((features - self.centre) @ self.projection)

    def head_logits(self, features: Array) -> Array:
        """All at unit variance, or a language that was learnt from few voices would seldom win."""
        directions = _at_unit_variance(self.head_means.T, self.head_covariance)
        return np.asarray(self.embedding(features) @ directions)


def without_bias(token_logits: Array, seconds: Array | float, bias: Array) -> tuple[Array, Array]:
    """The language tokens' logits less their bias, and that bias."""
    at_two_seconds, slope = bias
    logits, own = token_logits[..., : len(slope)], at_two_seconds + slope * log_duration(seconds)
    return logits - logits.mean(axis=-1, keepdims=True) - own, own


class TokenScorer:
    """Gives each class a probability, with or without a token of its own."""

    def __init__(self, tables: TokenTables, tokens: tuple[str, ...], classes: list[str]) -> None:
        """LDA (Fisher, 1936), with one variance for all, or the noisiest tokens would win."""
        self._bias, covariance = tables.token_bias, tables.token_covariance
        self._own_token = (np.array(tokens)[:, None] == np.array(classes)).astype(float)
        variances = np.diag(covariance)
        # Shrunk halfway to the diagonal, since the covariance was measured on other speech.
        directions = np.linalg.solve(covariance + np.diag(variances), tables.token_means.T)
        usual_spread = np.exp(np.log(variances).mean() / 2)
        self._discriminants = usual_spread * _at_unit_variance(directions, covariance)

    def probabilities(self, token_logits: Array, seconds: Array | float, centring: float) -> Array:
        # Whisper favours the languages that it heard most, the more so on short snippets.
        logits, bias = without_bias(token_logits, seconds, self._bias)
        return softmax(logits @ self._discriminants + (1 - centring) * bias @ self._own_token)

    def shares_of_first(self, token_logits: Array) -> Array:
        """By Whisper's own scores, bias and all: 1 for its first choice, and less for the rest."""
        logits = token_logits[..., : len(self._own_token)]
        return np.asarray(np.exp(logits - logits.max(axis=-1, keepdims=True)) @ self._own_token)
