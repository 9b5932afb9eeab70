"""A simulated centre's counters, and a model of the CUSUM alerts that is quick enough for years.

`python -m tests.support.call_centre` prints the figures in docs/runbook.md.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np

HOUR, DAY, WEEK = 60, 1_440, 10_080  # Time is in minutes, from a midnight.
LANGUAGES = (
    "en", "es", "zh", "vi", "ru", "ar", "pt", "ko", "fr", "tl", "fa", "hi", "pl", "am", "so", "uk",
)  # fmt: skip
ENGLISH, SPANISH, PORTUGUESE = map(LANGUAGES.index, ("en", "es", "pt"))
UNDECIDED, NO_SPEECH = len(LANGUAGES), len(LANGUAGES) + 1
VERDICTS = ("right", "wrong", "undecided")
# Of foreign callers, 70% speak Spanish, and the rest follow Zipf's law.
_TAIL = 1 / np.arange(1, len(LANGUAGES) - 1)
_FOREIGN_MIX = np.r_[0.7, 0.3 * _TAIL / _TAIL.sum()]
_CALLS_PER_HOUR, _NIGHT_DIP = 120, 0.6
_BASELINE, _BASELINE_LAG = 6 * DAY, 3 * HOUR
FAILURES = ("spanish_to_portuguese", "all_english", "no_calls")
ALERTS = ("LangidNoCalls", "LangidLanguageVanished", "LangidLanguageSurged", "LangidWrongRoutes")


@dataclass(frozen=True)
class Counts:
    calls: np.ndarray
    """By minute, and by result: a language, UNDECIDED or NO_SPEECH."""
    confirmations: np.ndarray
    """By minute, spoken language and verdict."""


@dataclass(frozen=True)
class Centre:
    foreign_share: float = 0.1
    confirmed_share: float = 0.0
    """Of foreign calls, since only they have an interpreter."""
    repeat_share: float = 0.1
    """Of calls: another follows in the same language, as when several people see one accident."""
    opens_at: int = 0

    def simulate(self, seed, minutes, failure=None, fails_at=0, repaired_at=np.inf):
        random = np.random.default_rng(seed)
        at, spoken = self._arrivals(random, minutes)
        result = _results(random, spoken)
        is_confirmed = (spoken != ENGLISH) & (random.random(len(at)) < self.confirmed_share)
        confirmed_at = at + random.uniform(2, 6, len(at))

        is_hit = (at >= fails_at) & (at < repaired_at)
        if failure == "spanish_to_portuguese":
            result[is_hit & (spoken == SPANISH) & (result < UNDECIDED)] = PORTUGUESE
        elif failure == "all_english":
            result[is_hit & (result < UNDECIDED)] = ENGLISH
        came = ~is_hit if failure == "no_calls" else np.ones(len(at), bool)
        is_confirmed &= came & (result != NO_SPEECH)
        verdict = np.select([result == spoken, result < UNDECIDED], [0, 1], 2)
        return Counts(
            _tally((minutes, NO_SPEECH + 1), came, at, result),
            _tally((minutes, len(LANGUAGES), 3), is_confirmed, confirmed_at, spoken, verdict),
        )

    def _arrivals(self, random, minutes):
        clock = self.opens_at + np.arange(minutes)
        daylight = -np.cos(2 * np.pi * (clock - 4 * HOUR) / DAY)
        per_minute = _CALLS_PER_HOUR / HOUR * (1 + _NIGHT_DIP * daylight)
        per_minute *= random.lognormal(0, 0.1, clock[-1] // DAY + 1)[clock // DAY]
        minute = np.repeat(np.arange(minutes), random.poisson(per_minute * (1 - self.repeat_share)))
        # Foreign callers are a little rarer at night, too.
        share = self.foreign_share * (1 + 0.1 * daylight[minute]) / (1 + 0.05 * _NIGHT_DIP)
        foreign = 1 + random.choice(len(_FOREIGN_MIX), len(minute), p=_FOREIGN_MIX)
        spoken = np.where(random.random(len(minute)) < share, foreign, ENGLISH)
        sizes = random.geometric(1 - self.repeat_share, len(minute))
        at = np.repeat(minute + random.random(len(minute)), sizes)
        at += random.exponential(5, len(at)) * np.repeat(sizes > 1, sizes)
        return at, np.repeat(spoken, sizes)


def _results(random, spoken):
    """4% of foreign calls and 0.5% of English ones are wrong; 3% are undecided, 5% are silent."""
    count = len(spoken)
    mistaken_for = 1 + random.choice(len(_FOREIGN_MIX), count, p=_FOREIGN_MIX)
    mistaken_for[mistaken_for == spoken] = ENGLISH
    is_wrong = random.random(count) < np.where(spoken == ENGLISH, 0.005, 0.04)
    draw = random.random(count)
    return np.select(
        [draw < 0.03, draw < 0.08, is_wrong], [UNDECIDED, NO_SPEECH, mistaken_for], spoken
    )


def _tally(shape, wanted, at, *keys):
    counts, wanted = np.zeros(shape), wanted & (at < shape[0])
    np.add.at(counts, (at[wanted].astype(int), *(key[wanted] for key in keys)), 1)
    return counts


def modelled_firing(counts):
    """For each alert, whether it fires in each minute. test_alerts.py holds this to the rules.

    It neither caps the evidence nor guards the baseline, which matter only near a threshold.
    """
    calls, confirmations = (_trailing(own, 5) / 5 for own in (counts.calls, counts.confirmations))
    total, seconds = calls.sum(1, keepdims=True), np.full((len(calls), 1), 60.0)
    mean, _ = _baseline(total, seconds)
    ceiling = np.maximum(mean / 3, _trailing(total, HOUR, HOUR) / 3600 / 2)
    quiet_rate = np.clip(_quiet_hour(counts.calls.sum(1))[:, None] / 3600, mean / 10, ceiling)

    named = calls[:, :UNDECIDED]
    identified = named.sum(1, keepdims=True)
    share, margin = _baseline(named, identified)
    wrong, confirmed = confirmations[..., 1], confirmations.sum(2)
    wrong_rate = sum(_baseline(wrong, confirmed))
    firing = (
        _cusum(total, seconds, quiet_rate, 1 / 20) > 14,
        _cusum(named, identified, np.maximum(share - margin, 0), 1 / 20) > 14,
        _cusum(named, identified, np.clip(share + margin, 0.002, 1), 20, 3 / 5) > 14,
        _cusum(wrong, confirmed, np.clip(wrong_rate, 0.002, 0.5), 20) > 9,
    )
    return {alert: own.any(1) for alert, own in zip(ALERTS, firing, strict=True)}


def _trailing(counts, minutes, offset=0):
    before = np.zeros((minutes + offset, *counts.shape[1:]))
    sums = np.cumsum(np.concatenate([before, counts]), 0)
    return (sums[minutes:] - sums[:-minutes])[: len(counts)]


def _quiet_hour(calls):
    """It is brought up to date only once an hour, for speed."""
    hourly, quiet = _trailing(calls, HOUR), np.zeros(len(calls))
    for end in range(HOUR + 1, len(calls) - _BASELINE_LAG, HOUR):
        quiet[end + _BASELINE_LAG :] = np.quantile(hourly[max(HOUR, end - _BASELINE) : end], 0.05)
    return quiet


def _baseline(events, trials):
    trials = _trailing(trials, _BASELINE, _BASELINE_LAG)
    trials[trials < 1e-6] = np.nan
    rate = _trailing(events, _BASELINE, _BASELINE_LAG) / trials
    return rate, np.sqrt(abs(rate * (1 - rate)) / trials) + 0.5 / trials


def _cusum(events, trials, expected, odds_ratio, max_gain=np.inf):
    steps = events * np.log(odds_ratio) - trials * np.log1p((odds_ratio - 1) * expected)
    sums = np.cumsum(np.minimum(np.nan_to_num(steps), max_gain), 0)
    return sums - np.minimum.accumulate(np.minimum(sums, 0))


def minutes_to_fire(counts, fails_at):
    firing = np.any(list(modelled_firing(counts).values()), 0)[fails_at:]
    return firing.argmax() if firing.any() else np.inf


def _print_false_alarms(name, centre, seeds):
    """Each seed is a new site's first two weeks. An alert counts once a day."""
    days = dict.fromkeys(ALERTS, 0)
    for seed in seeds:
        counts = replace(centre, opens_at=seed % 24 * HOUR).simulate(seed, 2 * WEEK)
        for alert, firing in modelled_firing(counts).items():
            days[alert] += firing.reshape(-1, DAY).any(1)
    by_alert = {alert: int(own.sum()) for alert, own in days.items()}
    first_days = sum(own[0] for own in days.values())
    print(f"{name}: in {2 * len(seeds)} weeks {by_alert}; on first days, {first_days}")


def _print_delays(name, centre, seeds, age, failures=FAILURES[:2]):
    """The failure begins at each hour of the day in turn."""
    for failure in failures:
        delays = [
            minutes_to_fire(
                replace(centre, opens_at=seed % 24 * HOUR).simulate(seed, age + DAY, failure, age),
                age,
            )
            for seed in seeds
        ]
        median, slow = np.quantile(delays, [0.5, 0.9], method="higher")
        in_time = np.mean(np.less(delays, 3 * HOUR))
        print(f"{name}, {failure}: median {median}, p90 {slow} min; {in_time:.0%} within 3 h")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=96)
    flags = parser.parse_args()
    seeds = range(flags.first_seed, flags.first_seed + flags.seeds)
    for one_in in (10, 20, 140):
        silent = Centre(foreign_share=1 / one_in)
        confirming = replace(silent, confirmed_share=0.8)
        _print_false_alarms(f"1 in {one_in}", confirming, seeds)
        _print_delays(f"1 in {one_in}", silent, seeds, WEEK)
        _print_delays(f"1 in {one_in}, confirmed", confirming, seeds, WEEK)
    _print_delays("1 in 10", Centre(), seeds, WEEK, ["no_calls"])
    _print_delays("1 in 10, six hours old", Centre(), seeds, 6 * HOUR, FAILURES)
    for repeat_share in (0, 0.25):
        centre = Centre(confirmed_share=0.8, repeat_share=repeat_share)
        _print_false_alarms(f"1 in 10, {repeat_share:.0%} repeats", centre, seeds)


if __name__ == "__main__":
    main()
