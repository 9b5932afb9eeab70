"""Weighs one side's votes with the site's prior, and decides."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from langid.decision.neighbours import odds_against_neighbours
from langid.decision.posterior import posterior
from langid.decision.profile import Profile
from langid.decision.result import Ranked, Result
from langid.decision.settings import Settings
from langid.model.scorer import Vote
from langid.model.spec import Spec
from langid.model.tables import Array, softmax

_SHOWN_VOTES = 10
# A language that the site did not list is less likely, never impossible.
_UNLISTED_PRIOR = 0.3


def prior_weights(spec: Spec, profile: Profile) -> dict[str, float]:
    """The profile's, and those of the site's languages that it does not list. The rest have 1."""
    foreign = (own for tag, own in profile.priors.items() if tag != profile.local_language)
    highest = max(foreign, default=1)
    return {
        tag: max(highest * share, 1) for tag, share in spec.site_demand.items()
    } | profile.priors


class Tally:
    def __init__(self, spec: Spec, settings: Settings) -> None:
        self._fit, self._turns, self._profile = spec.calibration, spec.turns, settings.profile
        self._languages = languages = spec.languages
        listed = np.isin(languages, settings.candidates or languages)
        self._candidates = np.flatnonzero(listed)
        self._weights = prior_weights(spec, self._profile)
        priors = np.array([self._weights.get(tag, 1) for tag in languages])
        self._prior = np.append(priors * np.where(listed, 1, _UNLISTED_PRIOR), 1)
        local = self._profile.local_language
        self.local = languages.index(local) if local in languages else None
        """The local language's place in a vote."""
        accented = local or spec.local_language
        self._accented = languages.index(accented) if accented in languages else None

    def is_local(self, vote: Vote) -> bool:
        """Whether this vote alone leaves little doubt."""
        return self.local_share(vote) >= self._turns.local_probability

    def is_foreign(self, vote: Vote) -> bool:
        """The reverse of `is_local`. The vote need not say which language it is."""
        return 1 - self.local_share(vote) >= self._turns.local_probability

    def local_share(self, vote: Vote) -> float:
        """The local language's probability by this vote alone."""
        if self.local is None:
            return 0
        return float(softmax(self._scores(vote) + np.log(self._prior))[self.local])

    def local_vote(self) -> Vote:
        """For a snippet that is taken to be in the local language."""
        return Vote(
            np.where(np.arange(len(self._prior)) == self.local, 0, self._fit.vote_log_floor)
        )

    def local_probability(self, result: Result) -> float:
        """0 unless the local language ranks first."""
        return dict(result.ranking[:1]).get(self._profile.local_language or "", 0)

    def is_in_doubt(self, result: Result, speech_seconds: float) -> bool:
        """Whether `result`, from `ranked`, is undecided or has a neighbour close behind."""
        decision = self._decided(result, speech_seconds, may_be_local=True)
        if not decision.language:
            return True
        tags = self._profile.groups.get(decision.group or "", (decision.language,))
        odds = self._neighbour_odds(result, tags)
        return not decision.is_local and odds < self._turns.unquestioned_neighbour_odds

    def ranked(self, votes: Sequence[Vote], seconds: Array, earlier_seconds: float = 0) -> Result:
        """An undecided result. `earlier_seconds` is the speech whose votes have been forgotten."""
        scores = np.array([self._scores(vote) for vote in votes])
        probabilities = posterior(
            scores, seconds, self._prior, self.local, self._turns, self._fit.vote_correlation,
            earlier_seconds,
        )  # fmt: skip
        order = self._candidates[np.argsort(-probabilities[self._candidates], kind="stable")]
        ranking = tuple(Ranked(self._languages[i], float(probabilities[i])) for i in order)
        shown = (scores[-_SHOWN_VOTES:] + np.log(self._prior))[:, self._candidates]
        return Result(
            "undecided",
            confidence=ranking[0].probability,
            ranking=ranking,
            vote_languages=tuple(
                self._languages[i] for i in self._candidates[shown.argmax(axis=1)]
            ),
        )

    def decided(self, result: Result, speech_seconds: float, is_last: bool) -> Result:
        """`result` is from `ranked`. With `is_last`, no more speech will be heard."""
        if speech_seconds < self._turns.least_speech_seconds:
            return result
        may_be_local = speech_seconds >= self._turns.least_local_seconds
        return self._decided(result, math.inf if is_last else speech_seconds, may_be_local)

    def _decided(self, result: Result, speech_seconds: float, may_be_local: bool) -> Result:
        thresholds = self._profile.thresholds
        # Early on, not deciding costs only a short wait, so less risk is worth taking.
        urgency = min(speech_seconds / self._turns.patience_seconds, 1)
        needed = 1 - urgency * (1 - (thresholds.identified or self._fit.threshold))
        odds = self._turns.neighbour_odds
        for group, members in self._profile.groups.items():
            ranked = [entry for entry in result.ranking if entry.language in members]
            probability = min(1, sum(entry.probability for entry in ranked))
            if probability >= needed and self._neighbour_odds(result, members) >= odds:
                return replace(
                    result, outcome="identified", language=ranked[0].language, group=group,
                    confidence=probability,
                )  # fmt: skip
        language, probability = result.ranking[0]
        if language != self._profile.local_language:
            if probability >= needed and self._neighbour_odds(result, (language,)) >= odds:
                return replace(result, outcome="identified", language=language)
        elif probability >= thresholds.local and may_be_local:
            return replace(result, outcome="identified", language=language, is_local=True)
        elsewhere = 1 - sum(entry.probability for entry in result.ranking)
        if elsewhere >= thresholds.other_language:
            return replace(result, outcome="other_language", confidence=elsewhere)
        return result

    def _neighbour_odds(self, result: Result, tags: Collection[str]) -> float:
        """By the votes alone, or the prior would always misroute the rarer neighbour."""
        priors = self._weights
        return odds_against_neighbours(tags, {t: p / priors.get(t, 1) for t, p in result.ranking})

    def _scores(self, vote: Vote) -> Array:
        scores = vote.scores.copy()
        if vote.local_gains is not None and self._accented is not None:
            scores[self._accented] += vote.local_gains[self._accented]
        return scores
