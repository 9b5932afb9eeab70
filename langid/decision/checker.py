"""Once a side is plainly in the local language, a cheap check stands in for most votes."""

from collections.abc import Collection, Generator
from typing import NamedTuple

import numpy as np

from langid.audio.line import Samples, to_seconds
from langid.decision.neighbours import neighbours_of
from langid.decision.standing import Evidence
from langid.model.scorer import Check, Question, Vote
from langid.model.spec import Spec
from langid.model.turns import TurnModel


def can_check(spec: Spec, tag: str) -> bool:
    """Whisper hears a neighbour that has no token, such as Cantonese, as the language itself."""
    return {tag, *neighbours_of([tag])} <= spec.check_bars.keys()


class _Unclear(NamedTuple):
    audio: Samples
    shortfall_seconds: float
    """How far it fell below the bar, in log odds, times its length."""


class Checker:
    """Short snippets that fall below the bar are kept, and their shortfalls add up.

    A clear snippet does not cancel them, because it may be the call-taker's.
    """

    def __init__(self, turns: TurnModel, local: int) -> None:
        self._turns, self._local = turns, local
        self._unclear: dict[Evidence, _Unclear] = {}

    def passes(
        self, new: Evidence, audio: Samples, standing: Collection[Evidence]
    ) -> Generator[Question, Vote, bool]:
        """If it does not, `take_unclear` gives the speech that needs a vote."""
        turns, margin = self._turns, (yield Check(audio)).scores[self._local]
        if margin >= 0:
            return True
        self._unclear = {own: kept for own, kept in self._unclear.items() if own in standing}
        self._unclear[new] = _Unclear(audio, -margin * to_seconds(len(audio)))
        if to_seconds(len(audio)) >= turns.clear_check_seconds:
            return False
        parts, shortfalls_seconds = zip(*self._unclear.values(), strict=True)
        room_seconds = turns.longest_snippet_seconds - to_seconds(sum(map(len, parts)))
        if sum(shortfalls_seconds) <= turns.most_shortfall and room_seconds > turns.snippet_seconds:
            return True
        # The check is far better on long snippets, and still much cheaper than a vote.
        if len(parts) == 1 or (yield Check(np.concatenate(parts))).scores[self._local] < 0:
            return False
        self._unclear = {}
        return True

    def take_unclear(self) -> dict[Evidence, Samples]:
        unclear, self._unclear = self._unclear, {}
        return {own: kept.audio for own, kept in unclear.items()}
