from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from langid.decision.posterior import posterior
from langid.model.turns import TurnModel

TURNS = TurnModel()
PRIOR = np.array([20.0, 20, 10, 350])


def probabilities(votes, correlation=0.4, earlier_seconds=0):
    votes = np.array(votes, float)
    return posterior(votes, np.full(len(votes), 3.0), PRIOR, 0, TURNS, correlation, earlier_seconds)


@given(st.integers(1, 6), st.integers(0, 999))
def test_the_forward_algorithm_sums_over_every_path(count, seed):
    likelihoods = np.random.default_rng(seed).dirichlet([0.5] * len(PRIOR), count) + 1e-6
    switches = [
        1 - PRIOR[0] / PRIOR.sum(),
        *(TURNS.switch_odds / (TURNS.switch_odds + np.arange(1, count))),
    ]
    totals = np.zeros(len(PRIOR))
    for language, path in product(range(1, len(PRIOR)), product([False, True], repeat=count)):
        weight = PRIOR[language] / PRIOR[1:].sum()
        for place, is_foreign in enumerate(path):
            chance = TURNS.foreign_share if any(path[:place]) else switches[place]
            weight *= (chance if is_foreign else 1 - chance) * likelihoods[
                place, language * is_foreign
            ]
        totals[language * any(path)] += weight
    assert probabilities(np.log(likelihoods), correlation=0) == pytest.approx(totals / totals.sum())


@given(st.integers(1, 10), st.floats(1e-30, 1e30))
def test_local_votes_never_help_a_foreign_one(count, local_weight):
    prior, doubtful = np.append(local_weight, PRIOR[1:]), [-3.0, 0, -2, -6]
    alone, after = (
        posterior(np.array(votes), np.full(len(votes), 3.0), prior, 0, TURNS, 0.4, 0)[1]
        for votes in ([doubtful], [*[[0, -30, -30, -30]] * count, doubtful])
    )
    assert after <= 1.001 * alone


def test_a_slight_lean_never_adds_up_to_certainty():
    assert probabilities([[-9, 0, -0.5, -9]] * 200)[1] < 0.9


def test_a_local_speaker_who_often_sounds_foreign_does_not_drift():
    votes = [[0, -7, -7, -7], [0, -7, -7, -7], [0, -7, -7, -7], [-3, 0, -3, -7]] * 100
    for end in range(1, len(votes)):
        start = max(end - 20, 0)
        assert probabilities(votes[start:end], earlier_seconds=3 * start)[1] < 0.5


def test_turns_of_the_local_language_in_between_do_not_hide_a_foreign_one():
    assert probabilities([[0, -9, -9, -9], [-9, 0, -9, -9]] * 2)[1] > 0.95
