"""The report's figures that are not about groups of callers."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from evaluation.report.calls import LENGTHS_SECONDS, METHODS, STATED, named
from evaluation.report.records import (
    AccentedMiss,
    Accuracy,
    Confusion,
    LanguageAccuracy,
    Length,
    Mistake,
    Unseen,
)
from evaluation.statistics import (
    RESAMPLED,
    DetectionCosts,
    Reliability,
    detection_costs,
    rate,
    reliability,
)
from langid.decision.result import Result
from langid.errors import InputError
from langid.languages import tag_of

_COMMONEST = 12


def by_length(calls: pd.DataFrame, scope: str) -> Accuracy:
    def length(seconds: int) -> Length:
        hits = (calls[named(scope, seconds, method)] == calls["language"] for method in METHODS)
        return Length(seconds, *(rate(calls, own, "language") for own in hits))

    lengths = [length(seconds) for seconds in LENGTHS_SECONDS] if len(calls) else []
    return Accuracy(int(calls["language"].nunique()), lengths)


def by_language(calls: pd.DataFrame) -> list[LanguageAccuracy]:
    right = calls[named()] == calls["language"]
    return [LanguageAccuracy(tag, rate(own, right)) for tag, own in calls.groupby("language")]


def commonest(calls: pd.DataFrame, choice: str) -> list[Mistake]:
    counts = calls.groupby(["language", choice]).size().sort_values(ascending=False, kind="stable")
    return [Mistake(pair, int(count)) for pair, count in counts.head(_COMMONEST).items()]


def confusion(calls: pd.DataFrame, listed: Sequence[str]) -> Confusion:
    """Rows for the listed languages. The last column is any other language, or no vote."""
    labels, own = [*listed, "other"], calls[calls["language"].isin(listed)]
    choices = own[named()].where(own[named()].isin(listed), "other")
    counts = confusion_matrix(own["language"], choices, labels=labels)[:-1] if len(own) else []
    wrong = calls[calls[named()] != calls["language"]]
    return Confusion(labels, [row.tolist() for row in counts], commonest(wrong, named()))


def accented_misses(calls: pd.DataFrame, local: str | None) -> list[AccentedMiss]:
    accent = STATED + "accent"
    own = calls[(calls["language"] == (local or "en")) & (calls[accent] != "")]
    rows = []
    for (name, tag), missed in own[own[named()] != own["language"]].groupby([accent, named()]):
        first_language = None
        with suppress(InputError):
            first_language = tag_of(name)
        rows.append(AccentedMiss(name, tag, len(missed), is_first_language=tag == first_language))
    return sorted(rows, key=lambda row: -row.calls)


def unseen(
    calls: pd.DataFrame, outcome: str = "outcome", decided: str = "decided_language"
) -> Unseen | None:
    """`outcome` and `decided` name the columns to read."""
    if calls.empty:
        return None
    is_named = calls[outcome] == "identified"
    return Unseen(
        languages=sorted(calls["language"].unique()),
        other_language=rate(calls, calls[outcome] == "other_language"),
        undecided=rate(calls, ~is_named & (calls[outcome] != "other_language")),
        identified=rate(calls, is_named),
        mistaken_for=commonest(calls[is_named], decided),
    )


def left_off(calls: pd.DataFrame) -> Unseen | None:
    """For calls in languages that the model knows, judged with a list that lacks them."""
    return unseen(calls, "listed_outcome", "listed_language")


def calibration(calls: pd.DataFrame, candidates: Collection[str]) -> Reliability | None:
    """How well each final result's confidence matches how often its claim is right."""
    voted = calls[calls["votes"] > 0]
    if voted.empty:
        return None
    right = np.select(
        [voted["outcome"] == "identified", voted["outcome"] == "other_language"],
        [voted["decided_rightly"], ~voted["language"].isin(candidates)],
        voted["first_ranked"] == voted["language"],
    )
    return reliability(voted["confidence"].to_numpy(float), right.astype(bool), voted[RESAMPLED])


def nist_costs(
    languages: pd.Series, results: Mapping[int, Result], listed: Collection[str]
) -> DetectionCosts | None:
    own = languages[languages.isin(listed)]
    truth, tags = pd.factorize(own)
    if len(tags) < 2:
        return None
    rankings = (dict(results[index].ranking) for index in own.index)
    # A call with no vote says nothing about any language.
    probabilities = np.array([[ranking.get(tag, 1) for tag in tags] for ranking in rankings])
    return detection_costs(np.log(probabilities + 1e-300), truth)
