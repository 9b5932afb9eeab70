"""The votes that stand for one side, and their ranking."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langid.audio.line import to_seconds
from langid.decision.result import Result
from langid.decision.tally import Tally
from langid.model.scorer import Vote


class Stretch(NamedTuple):
    """Where a snippet was, and its vote before any joining."""

    frame_numbers: list[int]
    vote: Vote


@dataclass(frozen=True, eq=False)
class Evidence:
    vote: Vote
    samples: int
    level_dbov: float
    is_referred: bool = False
    stretches: tuple[Stretch, ...] = ()


class Standing:
    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.evidence: list[Evidence] = []
        """No two have heard the same audio."""
        self.speech_samples = 0
        """With those of the votes that have been forgotten."""
        self.ranked = Result("no_speech")

    @property
    def speech_seconds(self) -> float:
        return to_seconds(self.speech_samples)

    @property
    def is_in_doubt(self) -> bool:
        return self.tally.is_in_doubt(self.ranked, self.speech_seconds)

    @property
    def local_probability(self) -> float:
        return self.tally.local_probability(self.ranked)

    @property
    def longest_foreign_seconds(self) -> float:
        """The longest snippet that the second stage has heard as plainly not local."""
        referred = (own for own in self.evidence if own.is_referred)
        samples = (own.samples for own in referred if self.tally.is_foreign(own.vote))
        return to_seconds(max(samples, default=0))

    def rank(self, evidence: list[Evidence]) -> None:
        self.evidence = evidence
        seconds = np.array([to_seconds(own.samples) for own in evidence])
        forgotten_samples = self.speech_samples - sum(own.samples for own in evidence)
        votes = [own.vote for own in evidence]
        self.ranked = self.tally.ranked(votes, seconds, to_seconds(forgotten_samples))
