"""From votes to the probability of each language: a hidden Markov model over snippets.

Either the whole call is in the local language, or one foreign language has been spoken. From its
first snippet on, each snippet is in that language or the local one. That covers a caller who
switch_odds, a call-taker on the same channel, and echo.
"""

import numpy as np

from langid.model.tables import Array, softmax
from langid.model.turns import TurnModel


def vote_sizes(seconds: Array) -> Array:
    """The longest snippet is one vote, and the others are a share of one."""
    return np.asarray(seconds / seconds.max(axis=-1, keepdims=True))


def pooling_weight(votes: Array | np.floating, correlation: float) -> Array:
    """Votes on one speaker and line share their errors, so each counts for less the more there
    are (the design effect; Kish, 1965). No number of them is worth more than 1 / correlation.
    """
    return np.asarray(1 / (1 + np.maximum(votes - 1, 0) * correlation))


def posterior(
    votes: Array,
    seconds: Array,
    prior: Array,
    local: int | None,
    turns: TurnModel,
    correlation: float,
    earlier_seconds: float,
) -> Array:
    """`votes` are log-likelihoods, of shape (snippets, languages). `prior` need not sum to 1."""
    sizes = vote_sizes(seconds)
    if local is None:
        return softmax(np.log(prior) + pooling_weight(sizes.sum(), correlation) * votes.sum(axis=0))
    foreign_prior = np.delete(prior, local) / np.delete(prior, local).sum()
    ratios = np.delete(votes, local, axis=1) - votes[:, local, None]
    seconds_before = earlier_seconds + np.cumsum(seconds) - seconds
    # The first snippet has the site's prior, and local speech never makes a later one likelier.
    prior_odds = prior[local] / np.delete(prior, local).sum()
    switch_odds = 1 / np.maximum(seconds_before / (turns.switch_odds * seconds), prior_odds)
    log_odds, foreign_votes = _forward(ratios, sizes, switch_odds, turns.foreign_share)
    weight = pooling_weight(softmax(log_odds + np.log(foreign_prior)) @ foreign_votes, correlation)
    return softmax(np.insert(weight * log_odds + np.log(foreign_prior), local, 0))


def _forward(
    ratios: Array, sizes: Array, switch_odds: Array, foreign_share: float
) -> tuple[Array, Array]:
    """The forward algorithm. For each foreign language, its log odds against an all-local call,
    and how many of the votes are expected to be on speech in it.
    """
    log_odds, votes = np.full(ratios.shape[1], -np.inf), np.zeros(ratios.shape[1])
    for ratio, size, odds in zip(ratios, sizes, switch_odds, strict=True):
        began = np.log(odds) - np.log1p(odds) + ratio
        went_on = log_odds + np.log(foreign_share) + ratio
        paused = log_odds + np.log1p(-foreign_share)
        total = np.logaddexp(began, np.logaddexp(went_on, paused))
        votes = votes * (1 - np.exp(began - total)) + size * (1 - np.exp(paused - total))
        log_odds = total + np.log1p(odds)
    return log_odds, votes
