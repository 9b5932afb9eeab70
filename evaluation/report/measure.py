"""What a gate's limit is held against, and how many speakers it takes to settle that."""

import math
from dataclasses import dataclass

from scipy.optimize import brentq

from evaluation.statistics import Rate, with_more_speakers

_MOST_SPEAKERS = 1e10


@dataclass(frozen=True)
class Measure:
    """A rate, or its gap above that of other speakers. A `sign` of 1 is upwards, and -1 down."""

    rate: Rate
    other: Rate | None = None

    @property
    def value(self) -> float:
        return self.rate.value - (self.other.value if self.other else 0)

    @property
    def speakers(self) -> int:
        return min(own.speakers for own in (self.rate, self.other) if own)

    def bound(self, sign: int) -> float:
        """One end of the 95% interval. A gap's is by Newcombe's (1998) method."""
        reach = math.hypot(_reach(self.rate, sign), _reach(self.other, -sign) if self.other else 0)
        return self.value + sign * reach

    def speakers_needed(self, sign: int, limit: float) -> int | None:
        """For the bound to come within the limit, to two figures. None if it never would."""

        def excess(speakers: float) -> float:
            rates = (
                with_more_speakers(own, max(speakers / own.speakers, 1))
                for own in (self.rate, self.other)
                if own
            )
            return sign * (Measure(*rates).bound(sign) - limit)

        if excess(_MOST_SPEAKERS) > 0:
            return None
        needed = self.speakers + 1
        if excess(needed) > 0:
            needed = math.ceil(brentq(excess, needed, _MOST_SPEAKERS, xtol=0.1))
        step: int = 10 ** max(len(str(needed)) - 2, 0)
        return math.ceil(needed / step) * step


def _reach(rate: Rate, sign: int) -> float:
    return rate.high - rate.value if sign > 0 else rate.value - rate.low
