"""Who is served worse: accuracy, and what dispatch would see, for each group of callers."""

from collections.abc import Iterator, Sequence

import pandas as pd
from msgspec.structs import asdict

from evaluation.report.calls import STATED, named
from evaluation.report.dispatch import dispatch_view
from evaluation.report.records import Group, TrueAlerts
from evaluation.statistics import RESAMPLED, Estimate, estimate, rate_if_any
from langid.errors import InputError

CROSSED = "accent and gender"
_NOT_GROUPINGS = ("speaker", "seconds", "fold", "licence", "corpus", "accent", "gender")
_MOST_GROUPS_UNASKED = 12


def groupings(calls: pd.DataFrame, asked: Sequence[str]) -> Iterator[tuple[str, pd.Series]]:
    """Each grouping's name, and each call's group in it. An empty cell is in no group."""
    accent, gender = calls[STATED + "accent"], calls[STATED + "gender"]
    yield "accent", accent
    yield "gender", gender
    yield CROSSED, (accent + ", " + gender).where((accent != "") & (gender != ""), "")
    for name in (column.removeprefix(STATED) for column in calls if column.startswith(STATED)):
        values = calls[STATED + name]
        is_small = 1 < values[values != ""].nunique() <= _MOST_GROUPS_UNASKED
        if name not in ("accent", "gender") and (
            name in asked or (is_small and name not in _NOT_GROUPINGS)
        ):
            yield name, values


def check_columns(asked: Sequence[str], columns: set[str]) -> None:
    if missing := sorted(set(asked) - columns):
        raise InputError(f"no manifest has a column {missing[0]!r}; there are {sorted(columns)}")


def true_alerts(calls: pd.DataFrame, local: str | None, base_rate: float) -> TrueAlerts | None:
    is_local = calls["language"] == local
    is_alert = ~calls["decided_language"].isin(["", local])
    found, false = rate_if_any(calls[~is_local], is_alert), rate_if_any(calls[is_local], is_alert)
    if not (found and false and is_alert.any()):
        return None

    def precision(found_rate: float, false_rate: float) -> float:
        true = base_rate * found_rate
        return true / (true + (1 - base_rate) * false_rate or 1)

    return TrueAlerts(
        value=precision(found.value, false.value),
        low=precision(found.low, false.high),
        high=precision(found.high, false.low),
        found=found,
        false_alerts=false,
    )


def group_figures(
    calls: pd.DataFrame, asked: Sequence[str], local: str | None, scope: str = "all"
) -> dict[str, list[Group]]:
    calls = calls.assign(right=calls[named(scope)] == calls["language"])
    return {
        name: _grouping(stated, values[stated.index], name, local)
        for name, values in groupings(calls, asked)
        if len(stated := calls[values != ""])
    }


def _accuracy(calls: pd.DataFrame, grouping: str) -> Estimate:
    balance = calls[STATED + "gender"] if grouping == "accent" else None
    return estimate(calls["right"], calls[RESAMPLED], balance)


def _grouping(calls: pd.DataFrame, values: pd.Series, name: str, local: str | None) -> list[Group]:
    rows, count = [], values.nunique()
    for value, own in calls.groupby(values):
        gap, is_worse = None, False
        # A group is compared only with the other callers who speak the same languages.
        rest = calls[(values != value) & calls["language"].isin(own["language"])]
        if len(rest):
            shared = own[own["language"].isin(rest["language"])]
            difference = _accuracy(shared, name) - _accuracy(rest, name)
            # Bonferroni's correction: among many groups, one would look worse by chance.
            gap, is_worse = difference.rate(), difference.interval(0.05 / count)[1] < 0
        accuracy, view = _accuracy(own, name).rate(), asdict(dispatch_view(own, local))
        rows.append(Group(**view, group=value, accuracy=accuracy, gap=gap, is_worse=is_worse))
    return sorted(rows, key=lambda row: row.accuracy.value)
