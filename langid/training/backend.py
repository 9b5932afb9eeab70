"""Fits the tables on training snippets: each encoder's tokens, the head, and language likeness."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from langid.model.check import token_log_odds
from langid.model.spec import Spec
from langid.model.tables import (
    Array,
    FirstTables,
    SecondTables,
    TokenScorer,
    TokenTables,
    log_duration,
    without_bias,
)
from langid.training.store import Stored, logits_of, mean_features_of, seconds_of

# Smooths the likeness of a language that has few snippets.
_SMOOTHING_SNIPPETS = 100
_BAR_SMOOTHING_SNIPPETS = 5
_BAR_DEVIATIONS = 0.5
_OWN_TOKEN_LIFT = 3
# How far the head's covariance is shrunk to its diagonal. It has more features than it has voices.
_SHRINKAGE = 0.5


def first_tables(
    spec: Spec, weight: Array, bias: Array, snippets: Sequence[Stored], languages: Sequence[str]
) -> FirstTables:
    classes, trained = len(spec.classes), len(spec.speakers)
    if not spec.tokens:
        no_bias, no_means, no_covariance = (np.zeros((n, 0)) for n in (2, classes, 0))
        even = np.full((classes, trained), 1 / trained)
        return FirstTables(no_bias, no_means, no_covariance, weight, bias, even)
    tokens = _token_tables(spec, snippets, languages)
    # If the encoder often takes A for B, the network will probably take B for A.
    probabilities = TokenScorer(tokens, spec.tokens, spec.classes).probabilities(
        logits_of(snippets), seconds_of(snippets), spec.calibration.centring
    )
    likeness = (
        _membership(list(spec.speakers), languages, smoothing=_SMOOTHING_SNIPPETS) @ probabilities
    ).T
    likeness /= likeness.sum(axis=1, keepdims=True)
    return FirstTables(
        **asdict(tokens), output_weight=weight, output_bias=bias, network_likeness=likeness
    )


def second_tables(spec: Spec, snippets: Sequence[Stored], languages: Sequence[str]) -> SecondTables:
    features, seconds = mean_features_of(snippets), seconds_of(snippets)
    # By length, because a short snippet's features are noisy.
    members = _membership(list(spec.speakers), languages, seconds)
    centre = (members @ features)[members.any(axis=1)].mean(axis=0)
    means = members @ (features - centre)
    covariance = np.cov(features - centre - (members > 0).T @ means, rowvar=False, aweights=seconds)
    shrunk = covariance + _SHRINKAGE * (np.diag(np.diag(covariance)) - covariance)
    directions = np.linalg.solve(shrunk, means.T)
    spreads, axes = np.linalg.eigh(means @ directions)
    kept = spreads > 1e-6 * spreads.max()
    projection = directions @ axes[:, kept] / np.sqrt(spreads[kept])
    tokens = asdict(_token_tables(spec, snippets, languages))
    return SecondTables(
        **tokens,
        centre=centre,
        projection=projection,
        head_means=means @ projection,
        head_covariance=projection.T @ covariance @ projection,
    )


def check_bars(
    tokens: Sequence[str], snippets: Sequence[Stored], languages: Sequence[str]
) -> dict[str, float]:
    """Each token's bar is a little above its mean on the other language that is most like it.

    So speech in any other language mostly falls short, and no audio in the token's own is needed.
    """
    spoken, bars = np.array(languages), {}
    for tag, own in zip(tokens, token_log_odds(logits_of(snippets), tokens).T, strict=True):
        if len(rivals := own[spoken != tag]):
            members = _membership(
                sorted({*languages} - {tag}), languages, 1, _BAR_SMOOTHING_SNIPPETS
            )
            nearest = rivals.mean() + (members @ (own - rivals.mean())).max()
            bars[tag] = round(float(nearest + _BAR_DEVIATIONS * rivals.std()), 2)
    return bars


def _membership(
    tags: Sequence[str],
    languages: Sequence[str],
    weights: Array | float = 1,
    smoothing: float = 1e-9,
) -> Array:
    """(tags, snippets). Times a value for each snippet, it gives each tag's mean."""
    own = weights * (np.array(tags)[:, None] == np.array(languages))
    return np.asarray(own / (own.sum(axis=1, keepdims=True) + smoothing))


def _token_tables(spec: Spec, snippets: Sequence[Stored], languages: Sequence[str]) -> TokenTables:
    tokens, logits, seconds = np.array(spec.tokens), logits_of(snippets), seconds_of(snippets)
    bias = _token_bias(logits[:, : len(tokens)], seconds, np.array(languages), tokens)
    debiased, members = without_bias(logits, seconds, bias)[0], _membership(spec.classes, languages)
    means = members @ debiased
    covariance = np.cov(debiased - (members > 0).T @ means, rowvar=False)
    # LDA's class means are modelled: a language raises its own token's logit and, less so, those
    # that correlate with it. This needs no audio, and generalises better than measured means.
    lifts = covariance + _OWN_TOKEN_LIFT * np.diag(np.diag(covariance))
    means[np.searchsorted(spec.classes, tokens)] = lifts
    return TokenTables(bias, means, covariance)


def _token_bias(logits: Array, seconds: Array, languages: np.ndarray, tokens: np.ndarray) -> Array:
    logits = logits - logits.mean(axis=1, keepdims=True)
    design = np.hstack([np.ones((len(logits), 1)), log_duration(seconds)])
    fits = [
        np.linalg.lstsq(design[languages != tag], logits[languages != tag, index])[0]
        for index, tag in enumerate(tokens)
    ]
    return np.array(fits).T
