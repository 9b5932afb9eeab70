"""What dispatch would see, from a table of calls. An empty `language` is one that is not known."""

from collections.abc import Callable

import pandas as pd

from evaluation.report.records import Dispatch
from evaluation.statistics import RESAMPLED, Estimate, estimate

HARM_TITLES = {
    "wrong_interpreter": "Wrong interpreter",
    "missed_interpreter": "Missed interpreter",
    "local_sent_to_interpreter": "Sent to an interpreter needlessly",
    "undecided": "Undecided",
}


def dispatch_harms(calls: pd.DataFrame, local: str | None) -> dict[str, pd.Series]:
    """For each rate of `Dispatch`: the calls that it is a share of, and whether each counts."""
    is_local, decided = calls["language"] == local, calls["decided_language"]
    is_foreign, is_alert = ~is_local & (calls["language"] != ""), ~decided.isin(["", local])
    return {
        "wrong_interpreter": (is_alert & ~calls["decided_rightly"])[is_foreign],
        "missed_interpreter": (decided == local)[is_foreign],
        "local_sent_to_interpreter": is_alert[is_local],
        "undecided": decided == "",
    }


def dispatch_view(
    calls: pd.DataFrame,
    local: str | None,
    estimator: Callable[[pd.Series], Estimate] | None = None,
) -> Dispatch:
    """Without an `estimator`, intervals resample speakers."""
    measure = estimator or (lambda hits: estimate(hits, calls[RESAMPLED][hits.index]))
    speech = calls["identified_after_seconds"][calls["decided_language"] != ""].dropna()
    return Dispatch(
        **{
            name: measure(hits).rate() if len(hits) else None
            for name, hits in dispatch_harms(calls, local).items()
        },
        median_speech_seconds=float(speech.median()) if len(speech) else None,
    )
