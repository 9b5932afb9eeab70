"""While a side is in doubt, its turns are joined and voted on again, and referred.

One vote on two turns is far better than a vote on each, so it takes their place. Each has been
heard alone first, because one of them could be the call-taker's.
"""

from collections.abc import Generator

import numpy as np

from langid.audio.line import Samples, to_seconds
from langid.decision.standing import Evidence, Standing
from langid.model.scorer import Question, Referral, Vote
from langid.model.spec import Spec

Voting = Generator[Question, Vote]
"""Yields a question, and is sent its vote."""


class Joiner:
    def __init__(self, spec: Spec, standing: Standing, is_urgent: bool) -> None:
        self._turns, self._standing, self._is_urgent = spec.turns, standing, is_urgent
        self._referrals_left = spec.turns.most_referrals if spec.second_encoder else 0
        self._kept: dict[Evidence, Samples] = {}

    @property
    def is_owed_referral(self) -> bool:
        """The side is in doubt, and the second stage has yet to hear all of the joined turns."""
        parts = self._parts
        seconds = to_seconds(sum(own.samples for own in parts))
        is_enough = bool(self._referrals_left) and seconds >= self._turns.least_speech_seconds
        return (
            is_enough and not all(own.is_referred for own in parts) and self._standing.is_in_doubt
        )

    def hear_again(self, audio: Samples, is_last: bool) -> Voting:
        """`audio` is that of the latest vote."""
        parts, latest = self._parts, self._standing.evidence[-1]
        seconds = to_seconds(sum(own.samples for own in (*parts, latest)))
        is_too_long = seconds > self._turns.longest_snippet_seconds
        is_stuck = not self._referrals_left and any(own.is_referred for own in parts)
        if is_stuck or is_too_long or not self._standing.is_in_doubt:
            parts = {}
        self._kept = parts | {latest: audio}
        return self.vote(is_last)

    def vote(self, is_last: bool) -> Voting:
        """With `is_last`, no more speech will come, so a referral has nothing to wait for."""
        parts = self._parts
        referred_samples = sum(own.samples for own in parts if own.is_referred)
        audio, vote = np.concatenate([*parts.values()]), next(iter(parts)).vote
        # The first stage never overrules the second, so a referred vote stands until the next.
        if len(audio) < self._turns.referral_growth * referred_samples and not is_last:
            return
        if len(parts) > 1:
            vote = yield audio
            self._replace_parts(vote, audio, is_referred=False)
        is_wanted = self._standing.is_in_doubt and (is_last or self._is_worth_referring(audio))
        if self._referrals_left and (referred_samples or is_wanted):
            self._referrals_left -= 1
            vote = yield Referral(audio, vote)
            self._replace_parts(vote, audio, is_referred=True)
        if self._standing.tally.is_local(vote):
            self._kept = {}

    @property
    def _parts(self) -> dict[Evidence, Samples]:
        return {own: audio for own, audio in self._kept.items() if own in self._standing.evidence}

    def _is_worth_referring(self, audio: Samples) -> bool:
        """A referral costs five votes, and a call that leans local has no route to wait for."""
        is_enough = to_seconds(len(audio)) >= self._turns.least_speech_seconds
        return self._is_urgent and is_enough and self._standing.local_probability < 0.5

    def _replace_parts(self, vote: Vote, audio: Samples, is_referred: bool) -> None:
        parts = self._parts
        level_dbov = max(own.level_dbov for own in parts)
        stretches = tuple(stretch for own in parts for stretch in own.stretches)
        joined = Evidence(vote, len(audio), level_dbov, is_referred, stretches)
        self._standing.rank([*(own for own in self._standing.evidence if own not in parts), joined])
        self._kept = {joined: audio}
