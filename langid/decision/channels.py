"""A call's channels. They are never mixed: each is a side, and is judged by itself."""

import math
from collections.abc import Sequence
from dataclasses import replace

from langid.decision.result import Ranked, Result
from langid.errors import InputError


def judged_channels(count: int, caller_channel: int | None) -> Sequence[int]:
    """`caller_channel` counts from 1, and the answer from 0."""
    if caller_channel is not None and not 1 <= caller_channel <= count:
        raise InputError(f"there is no channel {caller_channel}: the audio has {count}, from 1")
    return range(count) if caller_channel is None else [caller_channel - 1]


def find_caller_channels(sides: Sequence[Result], local_language: str | None) -> list[int]:
    """Indices of the channels that may be the caller's, the least local first.

    The call-taker speaks the local language, so any channel that is probably foreign excludes
    those that are not. A channel without speech comes last.
    """
    local_probabilities = [
        dict(side.ranking).get(local_language or "", 0) if side.ranking else math.inf
        for side in sides
    ]
    indices = sorted(range(len(sides)), key=local_probabilities.__getitem__)
    return [index for index in indices if local_probabilities[index] < 0.5] or indices


def joined(sides: Sequence[Result], local_language: str | None) -> Result:
    """A foreign side outranks silence and the local language, but only if it is decided."""

    def verdict(side: Result) -> tuple[str, str | None]:
        return side.outcome, side.group or side.language

    standing = [sides[index] for index in sorted(find_caller_channels(sides, local_language))]
    if len(sides) == 1 or (
        len(set(map(verdict, standing))) == 1 and standing[0].outcome != "undecided"
    ):
        return max(standing, key=lambda side: side.confidence)
    voted = [side for side in standing if side.ranking]
    if not voted:
        return next(side for side in standing if side.outcome == "undecided")
    probabilities = [dict(side.ranking) for side in voted]
    mean = {tag: sum(own[tag] for own in probabilities) / len(voted) for tag in probabilities[0]}
    ranking = tuple(Ranked(tag, mean[tag]) for tag in sorted(mean, key=lambda tag: -mean[tag]))
    heard = "; ".join(
        f"channel {number}: {side.language or side.outcome}" for number, side in enumerate(sides, 1)
    )
    return replace(
        voted[0], outcome="undecided", language=None, group=None, is_local=False, ranking=ranking,
        confidence=ranking[0].probability, identified_after_seconds=0,
        message=f"{heard}; name the caller's with --channel or caller_channel",
    )  # fmt: skip
