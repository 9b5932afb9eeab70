"""Two reports side by side. Each clip is paired with itself, which cancels how hard it is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from msgspec import Struct
from msgspec.structs import asdict

from evaluation.report.calls import GROUP_SECONDS, LENGTHS_SECONDS, STATED, named
from evaluation.report.changes import Row, change_table, harm_row, losses
from evaluation.report.files import read_report
from evaluation.report.groups import groupings
from evaluation.report.records import Report
from evaluation.statistics import LEAST_SPEAKERS, RESAMPLED, paired_change, paired_estimate
from langid.commands import printable
from langid.data.manifest import NO_LANGUAGE
from langid.errors import InputError

_PAIRED_BY = ["clip_hash", "language"]


class Comparison(Struct, frozen=True):
    models: tuple[str, str]
    paired_clips: int
    unpaired_clips: int
    lost_clips: int
    """Of the unpaired, those that only A has a result for."""
    different_settings: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class _Share:
    name: str
    hits: Callable[[pd.DataFrame], pd.Series]
    among: pd.Series
    is_overall: bool = True
    is_harm: bool = False


def _read(path: Path) -> tuple[Report, pd.DataFrame]:
    report, calls = read_report(path)
    calls = calls[(calls["error"] == "") & (calls["language"] != NO_LANGUAGE)]
    # A recording can be listed once for each of its sides.
    calls = calls.assign(side=calls.get(STATED + "channel", "")).sort_values("side", kind="stable")
    calls = calls.drop_duplicates([*_PAIRED_BY, "side"])
    calls = calls.assign(side=calls.groupby(_PAIRED_BY).cumcount()).sort_index()
    return report, calls.set_index([*_PAIRED_BY, "side"], drop=False)


def compare(first: Path, second: Path) -> Comparison:
    (report_a, a), (report_b, b) = _read(first), _read(second)
    shared = a.index.intersection(b.index)
    if shared.empty:
        raise InputError("the two reports have no clip in common")
    unpaired, lost = len(a) + len(b) - 2 * len(shared), len(a) - len(shared)
    a, b = (calls.loc[shared].reset_index(drop=True) for calls in (a, b))
    settings_a, settings_b = (asdict(report.provenance.settings) for report in (report_a, report_b))
    shares = [share for share in _shares(report_a, a) if share.among.any()]
    return Comparison(
        models=(report_a.provenance.model, report_b.provenance.model),
        paired_clips=len(shared),
        unpaired_clips=unpaired,
        lost_clips=lost,
        different_settings=[key for key in settings_a if settings_a[key] != settings_b[key]],
        rows=[_row(share, a[share.among], b[share.among], len(shares)) for share in shares],
    )


def _shares(report: Report, calls: pd.DataFrame) -> Iterator[_Share]:
    def right(column: str) -> Callable[[pd.DataFrame], pd.Series]:
        return lambda own: own[column] == own["language"]

    def wrong(own: pd.DataFrame) -> pd.Series:
        return (own["outcome"] == "identified") & (own["decided_rightly"].str.lower() != "true")

    tags = calls["language"]
    everyone, listed = tags != "", tags.isin(report.provenance.settings.listed)
    for seconds in LENGTHS_SECONDS:
        yield _Share(f"Right among all, {seconds} s", right(named("all", seconds)), everyone)
    for seconds in LENGTHS_SECONDS:
        yield _Share(f"Right among the list, {seconds} s", right(named("listed", seconds)), listed)
    yield _Share("Undecided", lambda own: own["outcome"] != "identified", everyone, is_harm=True)
    yield _Share("Decided wrongly", wrong, everyone, is_harm=True)
    is_sizeable = calls.groupby("language")[RESAMPLED].transform("nunique") >= LEAST_SPEAKERS
    languages = tags.where(is_sizeable & (tags.nunique() > 1), "")
    for name, values in (*groupings(calls, list(report.groups)), ("language", languages)):
        for value in sorted(set(values) - {""}):
            title = f"Right at {GROUP_SECONDS} s, {name}: {value}"
            yield _Share(title, right(named()), values == value, is_overall=False)


def _row(share: _Share, a: pd.DataFrame, b: pd.DataFrame, row_count: int) -> Row:
    before, after = share.hits(a), share.hits(b)
    harm = paired_estimate(*((before, after) if share.is_harm else (after, before)), a[RESAMPLED])
    change = paired_change(before, after, a[RESAMPLED])
    return harm_row(share.name, change, harm, share.is_overall, row_count)


def objections(comparison: Comparison, max_loss: float) -> list[str]:
    """Why B should not be released in A's place."""
    found = losses(comparison.rows, max_loss, "speakers", "no call changed")
    if comparison.lost_clips:
        found.append(f"B has no result for {comparison.lost_clips} of A's clips.")
    return found


def in_words(comparison: Comparison) -> str:
    different = ", ".join(comparison.different_settings) or "none"
    return "\n".join([
        "A: {}\nB: {}".format(*map(printable, comparison.models)),
        f"{comparison.paired_clips} clips are paired, each with the same weight; "
        f"{comparison.unpaired_clips} are in one report only.",
        f"Settings that differ: {different}.\n",
        change_table(comparison.rows, "Speakers"),
    ])  # fmt: skip
