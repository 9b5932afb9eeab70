"""Fits the fusion's weights: multiclass logistic regression on snippets of an unfamiliar corpus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from langid.decision.profile import Profile
from langid.model.folder import Bundle
from langid.model.fusion import LOCAL_TERMS, Terms
from langid.model.scorer import Embedder
from langid.model.spec import Weights
from langid.model.tables import Array
from langid.training.material import Example
from langid.training.store import logits_of, mean_features_of, seconds_of

# The share of callers whose language the model has no class for.
_UNKNOWN_SHARE = 0.01
# A profile's prior is flattened. Where Whisper hears the local language, it gets this share.
_LOCAL_SHARE = 0.5
# Keeps a language with few snippets from resting its whole weight on them.
_SMOOTHING_SNIPPETS = 10
_L2_PENALTY = 1e-4


@dataclass(frozen=True)
class Scored:
    """Snippets, as scored by a model that has not learnt from their corpus."""

    terms: Terms
    factors: Array
    truth: np.ndarray
    """The index of each snippet's class; one past the last if there is none."""
    prior: Array
    local: np.ndarray
    """True for the local language's class."""

    @classmethod
    def of(
        cls, bundle: Bundle, examples: Sequence[Example], profile: Profile, is_second: bool
    ) -> Scored:
        fusion, network, classes = bundle.fusion(), Embedder(bundle.network), bundle.spec.classes
        snippets = [example.first for example in examples]
        logits = bundle.tables.network_logits(np.array([network(s.features) for s in snippets]))
        terms = fusion.terms(logits_of(snippets), logits, seconds := seconds_of(snippets))
        if is_second:
            second = [example.second for example in examples if example.second]
            terms |= fusion.second_terms(logits_of(second), mean_features_of(second), seconds)
        places = {tag: place for place, tag in enumerate(classes)}
        return cls(
            terms,
            fusion.factors(seconds),
            np.array([places.get(example.language, len(classes)) for example in examples]),
            np.array([profile.priors.get(tag, 1) for tag in (*classes, "")], float),
            np.array([tag == profile.local_language for tag in (*classes, "")]),
        )

    def only(self, rows: np.ndarray) -> Scored:
        terms = {name: values[rows] for name, values in self.terms.items()}
        return replace(self, terms=terms, factors=self.factors[rows], truth=self.truth[rows])

    def features(self, names: Sequence[str]) -> Array:
        """Shape (snippets, classes + 1, 4 for each term). The unknown language's are 0."""
        columns = []
        for name in names:
            term = self.terms[name] * (self.local[:-1] if name in LOCAL_TERMS else 1)
            # These touch too few classes to show how their weight goes with training.
            is_narrow = name in (*LOCAL_TERMS, "other")
            columns.append(term[..., None] * self.factors * ([1, 1, 0, 0] if is_narrow else 1))
        joined = np.concatenate(columns, axis=-1, dtype="f")
        return np.pad(joined, ((0, 0), (0, 1), (0, 0)))

    def demand(self) -> Array:
        """Each snippet's weight, so that languages come as often as the profile says."""
        counts = np.bincount(self.truth)[self.truth]
        weights = self.prior[self.truth] / (counts + _SMOOTHING_SNIPPETS)
        return np.asarray(weights / weights.sum())


def fit_weights(corpora: Sequence[Scored], left_out: Sequence[str] = ()) -> Weights:
    """The local terms come last, so that the local language's share skews no other weight."""
    names = [name for name in corpora[0].terms if name not in left_out]
    general, local = ([n for n in names if (n in LOCAL_TERMS) == side] for side in (False, True))
    demand = np.concatenate([own.demand() for own in corpora])
    is_unknown = np.concatenate([own.truth == len(own.prior) - 1 for own in corpora])
    demand = _with_share(demand, is_unknown, _UNKNOWN_SHARE)
    weights, scores = _regression(corpora, general, demand, [np.log(own.prior) for own in corpora])
    is_local = np.concatenate([own.local[own.truth] for own in corpora])
    if local and is_local.any():
        demand = _with_share(demand, is_local, _LOCAL_SHARE)
        weights |= _regression(corpora, local, demand, scores)[0]
    return weights


def scaled(weights: Weights, scale: float) -> Weights:
    return _rounded({name: scale * np.array(own) for name, own in weights.items()})


def _rounded(weights: Mapping[str, Array]) -> Weights:
    return {name: tuple(own.round(4).tolist()) for name, own in weights.items()}


def _with_share(weights: Array, chosen: np.ndarray, share: float) -> Array:
    if chosen.any() and not chosen.all():
        own, rest = weights[chosen].sum(), weights[~chosen].sum()
        weights = weights * np.where(chosen, share / own, (1 - share) / rest)
    return np.asarray(weights / weights.sum())


def _regression(
    corpora: Sequence[Scored], names: Sequence[str], demand: Array, offsets: Sequence[Array]
) -> tuple[Weights, list[Array]]:
    """The weights, and each corpus's scores with them."""
    features = [own.features(names) for own in corpora]
    demands = np.split(demand, np.cumsum([len(own.truth) for own in corpora])[:-1])
    # In units of each feature's spread, so that one penalty suits them all.
    spreads = np.sqrt(np.mean([own.var(axis=1).mean(axis=0) for own in features], axis=0)) + 1e-3

    def scores_of(values: Array) -> list[Array]:
        weights = (values / spreads).astype("f")
        return [own @ weights + offset for own, offset in zip(features, offsets, strict=True)]

    def loss(values: Array) -> tuple[float, Array]:
        total, gradient = _L2_PENALTY * values @ values, 2 * _L2_PENALTY * values
        for corpus, own, weight, scores in zip(
            corpora, features, demands, scores_of(values), strict=True
        ):
            log_posterior, right = log_softmax(scores, axis=1), (np.arange(len(own)), corpus.truth)
            errors = np.exp(log_posterior)
            errors[right] -= 1
            total -= weight @ log_posterior[right]
            gradient += np.tensordot((weight[:, None] * errors).astype("f"), own, 2) / spreads
        return float(total), gradient

    best = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", tol=1e-7).x
    weights = dict(zip(names, (best / spreads).reshape(-1, 4), strict=True))
    return _rounded(weights), scores_of(best)
