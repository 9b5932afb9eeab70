"""Whether a result was right, once the caller's language is known."""

from collections.abc import Collection, Mapping
from typing import Literal

from langid.decision.result import Result

Verdict = Literal["right", "wrong", "undecided"]


def verdict_of(
    result: Result, spoken_language: str, groups: Mapping[str, Collection[str]]
) -> Verdict:
    """Judges the route, so a result need not be final, and the local language is like any other.

    `other_language` and `no_speech` name no language and leave the call with the call-taker, so
    they are undecided whatever was spoken.
    """
    if result.outcome != "identified":
        return "undecided"
    served_languages = (result.language, *groups.get(result.group or "", ()))
    return "right" if spoken_language in served_languages else "wrong"
