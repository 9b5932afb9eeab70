"""Recalibrates to a site: an offset for each of its foreign languages, from held-back speakers.

A language that was learnt from a few voices ranks first on new ones, but is too unsure to be named.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import log_expit, log_softmax, logsumexp

from langid.audio.line import to_seconds
from langid.decision.profile import Profile
from langid.decision.tally import prior_weights
from langid.model.folder import Bundle
from langid.model.scorer import VoteHead
from langid.model.tables import Array
from langid.training.adaptation.labels import Label
from langid.training.adaptation.lessons import Lesson
from langid.training.store import Stored

# A standard normal prior on a new language's offset, and a narrower one for each speaker whom the
# model had learnt from. The labels hold few of the other languages' callers, who pay for an excess.
_L2_PENALTY = 0.5


class Scored(NamedTuple):
    label: Label
    stages: tuple[list[Array], list[Array]]
    """Each stage's votes on the recording's snippets."""


def scored(bundle: Bundle, lessons: Sequence[Lesson], local: str) -> list[Scored]:
    head = VoteHead(bundle)
    is_local = np.array(bundle.spec.languages) == local

    def score_snippet(first: Stored, second: Stored | None = None) -> Array:
        seconds = to_seconds(first.samples)
        vote = head.compute_vote(first.logits, first.features[0], seconds)
        if second:
            vote = head.revise_vote(vote, second.logits, second.features, seconds)
        return np.asarray(vote.scores + np.append(np.multiply(vote.local_gains, is_local), 0))

    return [
        Scored(
            own.label,
            (
                [*map(score_snippet, [*own.turns, *own.local_turns])],
                [score_snippet(*p) for p in own.referred],
            ),
        )
        for own in lessons
    ]


def recalibrated(
    bundle: Bundle, calls: Sequence[Scored], speakers: Mapping[str, float], profile: Profile
) -> Bundle:
    """`speakers` are the model's before it was adapted."""
    counts, local = defaultdict[str, float](float), profile.call_taker_language
    for own in calls:
        counts[own.label.language] += own.label.weight
    # One language alone shows no demand, and has nothing to be weighed against.
    if len(counts) < 2:
        return bundle
    most = max(count for tag, count in counts.items() if tag != local)
    taught = {own.label.language for own in calls if not own.label.is_by_model} - {local}
    # The root, since the profiles' priors are flattened too.
    demand = {tag: round((counts[tag] / most) ** 0.5, 3) for tag in sorted(taught)}
    bundle = bundle.with_spec(site_demand=bundle.spec.site_demand | demand)
    weights = prior_weights(bundle.spec, profile)
    prior = {tag: weights.get(tag, 1) for tag in (*bundle.spec.languages, "")}
    fit, stages = bundle.spec.calibration, []
    for stage, before in enumerate((fit.offsets, fit.second_offsets)):
        moved = _offsets([(o.label, o.stages[stage]) for o in calls], prior, speakers, local)
        stages.append(before | {t: round(before.get(t, 0) + by, 3) for t, by in moved.items()})
    return bundle.with_spec(calibration=replace(fit, offsets=stages[0], second_offsets=stages[1]))


def _offsets(
    calls: Sequence[tuple[Label, list[Array]]],
    prior: Mapping[str, float],
    speakers: Mapping[str, float],
    local: str,
) -> dict[str, float]:
    """They make each call's label likeliest, given any one of its snippets.

    A foreign call's snippet may be local speech, so the share of such snippets is fitted too. So
    are the local language's score and prior, but neither is kept: it is held to more on purpose.
    """
    rows = [(label, len(votes), vote) for label, votes in calls for vote in votes]
    if not (tags := sorted({label.language for label, _, _ in rows})):
        return {}
    places = [[*prior].index(tag) for tag in tags]
    votes, all_weights = np.array([vote for _, _, vote in rows]), np.array([*prior.values()])
    # The languages that have not called are one class, the last.
    rest = np.delete(all_weights, places)
    rest_scores = logsumexp(np.delete(votes, places, axis=1), axis=1, b=rest / rest.sum())
    scores = np.column_stack([votes[:, places], rest_scores])
    log_prior = np.log(np.append(all_weights[places], rest.sum()))
    truth = np.arange(len(rows)), [tags.index(label.language) for label, _, _ in rows]
    weights = np.array([label.weight / count for label, count, _ in rows])
    is_local = np.array([*tags, ""]) == local
    stiffness = np.array([1 + speakers.get(tag, 0) * (tag != local) for tag in tags] + [1, 0.02])

    def loss(values: Array) -> float:
        own, (foreign_log_odds, local_log_prior) = scores + np.append(values[:-2], 0), values[-2:]
        if is_local.any():
            as_local = own[:, is_local] + log_expit(-foreign_log_odds)
            own = np.logaddexp(own + log_expit(foreign_log_odds), as_local)
        log_posterior = log_softmax(own + log_prior + local_log_prior * is_local, axis=1)
        return float(_L2_PENALTY * stiffness @ values**2 - weights @ log_posterior[truth])

    offsets = minimize(loss, np.zeros(len(stiffness))).x.tolist()
    return {tag: offset for tag, offset in zip(tags, offsets, strict=False) if tag != local}
