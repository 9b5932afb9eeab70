"""Rates with intervals that resample speakers, and the scores of calibration."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import asdict
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, logsumexp
from sklearn.calibration import calibration_curve
from sklearn.utils.class_weight import compute_sample_weight

Values = NDArray[np.float64]

LEAST_SPEAKERS = 20
# The column of calls.csv that intervals resample: the speaker, or the clip if that is not known.
RESAMPLED = "voice"
_DRAWS = 4_000
_DRAWS_AT_ONCE = 200
_BINS = 10


class Rate(Struct, frozen=True):
    """A share of calls, or a difference of two, with its 95% interval."""

    value: float
    low: float
    high: float
    calls: int
    speakers: int
    too_few: bool


class Change(Rate, frozen=True):
    before: float
    after: float


class Bin(Struct, frozen=True):
    confidence: float
    accuracy: float
    calls: int


class Reliability(Struct, frozen=True, omit_defaults=True):
    ece: float
    bins: list[Bin]
    ece_interval: Rate | None = None


class DetectionCosts(Struct, frozen=True):
    cavg: float
    cllr: float
    languages: int


@dataclass(frozen=True)
class Estimate:
    """A mean, and draws of its lower and of its upper bound."""

    value: float
    lows: Values
    highs: Values
    calls: int
    speakers: int

    def __sub__(self, other: Estimate) -> Estimate:
        """For two groups that share no speaker. If they do share some, it errs on the wide side."""
        # Reversed, because both were drawn from the same seed.
        return Estimate(
            self.value - other.value,
            self.lows - other.highs[::-1],
            self.highs - other.lows[::-1],
            self.calls + other.calls,
            min(self.speakers, other.speakers),
        )

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        low = np.quantile(self.lows, alpha / 2, method="lower")
        return float(low), float(np.quantile(self.highs, 1 - alpha / 2, method="higher"))

    def rate(self) -> Rate:
        too_few = self.speakers < LEAST_SPEAKERS
        return Rate(self.value, *self.interval(), self.calls, self.speakers, too_few)


def estimate(
    values: pd.Series, speakers: pd.Series, balance: pd.Series | None = None, least: float = 0
) -> Estimate:
    """The mean of values from `least` to 1, with equal weight for each class in `balance`.

    A Bayesian bootstrap (Rubin, 1981) over speakers, with one more speaker who is the worst
    possible for the lower bound and the best for the upper (Gaffke, 2005). So no errors in 20
    speakers gives 83% to 100%, as Clopper and Pearson's interval does. A plain bootstrap would
    give 100%.
    """
    weights = (
        np.ones(len(values)) if balance is None else compute_sample_weight("balanced", balance)
    )
    own = pd.factorize(speakers)[0]
    sums, totals = np.bincount(own, weights * values.to_numpy(float)), np.bincount(own, weights)
    lows, highs = _bounds(lambda draws: draws @ sums, totals, least)
    return Estimate(float(sums.sum() / totals.sum()), lows, highs, len(values), len(sums))


def independent_estimate(hits: pd.Series) -> Estimate:
    """`estimate` for calls that each have another speaker. It is quick for a million."""
    alike = np.bincount(hits.to_numpy(int), minlength=2)
    lows, highs = _bounds(lambda draws: draws[:, 1], np.ones(2), least=0, alike=alike)
    return Estimate(float(hits.mean()), lows, highs, len(hits), len(hits))


def _bounds(
    summed: Callable[[Values], Values], totals: Values, least: float, alike: ArrayLike = 1
) -> tuple[Values, Values]:
    """`summed` takes rows of weights, one for each speaker. `totals` is each speaker's calls.

    Each stands for `alike` speakers. The sum of that many exponential draws is a gamma draw.
    """
    random, lows, highs = np.random.default_rng(0), [], []
    shapes = np.append(np.broadcast_to(alike, len(totals)), 1)
    for _ in range(_DRAWS // _DRAWS_AT_ONCE):
        draws = random.standard_gamma(shapes, (_DRAWS_AT_ONCE, len(shapes)))
        extra = draws[:, -1] * np.average(totals, weights=totals * shapes[:-1])
        above, below = summed(draws[:, :-1]), draws[:, :-1] @ totals + extra
        lows.append((above + least * extra) / below)
        highs.append((above + extra) / below)
    return np.concatenate(lows), np.concatenate(highs)


def rate(calls: pd.DataFrame, hits: pd.Series, balance: str | None = None) -> Rate:
    classes = calls[balance] if balance else None
    return estimate(hits[calls.index], calls[RESAMPLED], classes).rate()


def rate_if_any(calls: pd.DataFrame, hits: pd.Series) -> Rate | None:
    return None if calls.empty else rate(calls, hits)


def paired_estimate(before: pd.Series, after: pd.Series, speakers: pd.Series) -> Estimate:
    return estimate(after.astype(float) - before.astype(float), speakers, least=-1)


def paired_change(before: pd.Series, after: pd.Series, speakers: pd.Series) -> Change:
    change = paired_estimate(before, after, speakers).rate()
    return Change(**asdict(change), before=float(before.mean()), after=float(after.mean()))


def with_more_speakers(measured: Rate, times: float) -> Rate:
    """The interval to expect from so many times the speakers, if the share stays as it is."""

    def reach(share: float, speakers: float) -> float:
        """Of Clopper and Pearson's interval, above the share."""
        if share >= 1:
            return 0
        return float(betaincinv(share * speakers + 1, (1 - share) * speakers, 0.975)) - share

    def narrowed(share: float, width: float) -> float:
        # Unequal weights make the speakers count as fewer. The width tells how many.
        effective: float = measured.speakers
        if reach(share, effective) < width:
            is_widest = reach(share, 1) <= width
            effective = 1 if is_widest else brentq(lambda n: reach(share, n) - width, 1, effective)
        return reach(share, times * effective)

    value = measured.value
    low = value - narrowed(1 - value, value - measured.low)
    high = value + narrowed(value, measured.high - value)
    calls, speakers = round(times * measured.calls), round(times * measured.speakers)
    return Rate(value, low, high, calls, speakers, speakers < LEAST_SPEAKERS)


def reliability(
    confidence: Values, right: NDArray[np.bool_], speakers: pd.Series | None = None
) -> Reliability:
    """Expected calibration error over ten bins of equal width, and the bins."""
    confidence = np.clip(confidence, 0, 1)
    accuracies, means = calibration_curve(
        right, confidence, n_bins=_BINS, pos_label=True, strategy="uniform"
    )
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence)
    counts = np.unique(bins, return_counts=True)[1]
    return Reliability(
        float(np.average(np.abs(accuracies - means), weights=counts)),
        [
            Bin(float(mean), float(accuracy), int(count))
            for mean, accuracy, count in zip(means, accuracies, counts, strict=True)
        ],
        None if speakers is None else _ece_estimate(right - confidence, bins, speakers).rate(),
    )


def _ece_estimate(excess: Values, bins: NDArray[np.intp], speakers: pd.Series) -> Estimate:
    """Resampled as in `estimate`."""
    own = pd.factorize(speakers)[0]
    totals = np.bincount(own).astype(float)
    np.add.at(sums := np.zeros((len(totals), _BINS)), (own, bins), excess)
    lows, highs = _bounds(lambda draws: np.abs(draws @ sums).sum(axis=1), totals, least=0)
    ece = float(np.abs(sums.sum(axis=0)).sum() / len(own))
    # Noise can only add to the error, so the draws may all lie above it.
    return Estimate(ece, np.minimum(lows, ece), highs, len(own), len(totals))


def detection_costs(log_likelihoods: Values, truth: NDArray[np.intp]) -> DetectionCosts:
    """NIST LRE's closed-set Cavg and Cllr, at a target prior of one half.

    One row a call and one column a language. Every language needs a call.
    """
    count = log_likelihoods.shape[1]
    others = [logsumexp(np.delete(log_likelihoods, own, 1), 1) for own in range(count)]
    ratios = log_likelihoods - np.stack(others, 1) + np.log(count - 1)

    def averaged(as_target: Values, as_other: Values) -> float:
        is_target = truth[:, None] == np.arange(count)
        costs = np.where(is_target, as_target, as_other / (count - 1)).sum(axis=1) / 2
        return float(np.average(costs, weights=compute_sample_weight("balanced", truth)))

    return DetectionCosts(
        cavg=averaged(1.0 * (ratios <= 0), 1.0 * (ratios > 0)),
        cllr=float(averaged(np.logaddexp(0, -ratios), np.logaddexp(0, ratios)) / np.log(2)),
        languages=count,
    )
