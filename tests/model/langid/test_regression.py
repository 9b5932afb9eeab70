"""The regression that fits the fusion weights."""

import numpy as np


def test_the_regression_recovers_the_weights_that_made_the_labels():
    from langid.training.regression import Scored, fit_weights

    random, count, classes = np.random.default_rng(0), 6_000, 8
    terms = {name: random.normal(size=(count, classes)) for name in ("sharp", "useless")}
    length = np.repeat(random.normal(size=(count, 1)), classes, axis=1)
    factors = np.stack([np.ones_like(length), length, 0 * length, 0 * length], axis=-1)
    scores = terms["sharp"] * (2 + 0.5 * length)
    truth = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    prior = np.append(np.ones(classes), 1e-9)
    weights = fit_weights([Scored(terms, factors, truth, prior, prior < 0)])
    np.testing.assert_allclose(weights["sharp"], [2, 0.5, 0, 0], atol=0.1)
    np.testing.assert_allclose(weights["useless"], 0, atol=0.1)
