"""Languages that sound so alike that the scorers often take the one for the other."""

import math
from collections.abc import Collection, Mapping

# Not Galician or Catalan with Spanish, nor Belarusian with Russian. Nearly all who speak the one
# can use an interpreter of the other, whose many callers would be kept waiting.
_NEIGHBOURS = (
    ("af", "nl"), ("as", "bn"), ("az", "tr"), ("be", "uk"), ("bg", "mk"),
    ("bs", "hr", "sl", "sr"), ("cs", "sk"), ("da", "nb", "sv"), ("de", "lb"),
    ("fa", "tg"), ("fr", "ht"), ("hi", "pa", "ur"), ("id", "jv", "ms"), ("lo", "th"), ("ru", "uk"),
    ("yue", "zh"),
)  # fmt: skip


def neighbours_of(tags: Collection[str]) -> set[str]:
    return {tag for own in _NEIGHBOURS if set(own) & set(tags) for tag in own} - set(tags)


def odds_against_neighbours(tags: Collection[str], likelihoods: Mapping[str, float]) -> float:
    """The odds of these languages together, against the likeliest of their other neighbours."""
    rival = max((likelihoods.get(tag, 0) for tag in neighbours_of(tags)), default=0)
    return sum(likelihoods.get(tag, 0) for tag in tags) / rival if rival else math.inf
