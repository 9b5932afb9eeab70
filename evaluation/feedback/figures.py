"""The report's dispatch tables, for logged calls."""

from functools import partial

import numpy as np
import pandas as pd

from evaluation.feedback.records import Coverage, Tables
from evaluation.report.dispatch import dispatch_view
from evaluation.report.figures import commonest
from evaluation.statistics import independent_estimate

_RESULTS = ("Named local", "Sent to an interpreter", "No language named")


def tables_of(calls: pd.DataFrame, local: str | None) -> Tables:
    confirmed, decided = calls[calls["is_confirmed"]], calls["decided_language"]
    results = np.select([decided == local, decided != ""], [0, 1], 2)
    counts = calls["is_confirmed"].groupby(results).agg(["size", "sum"])
    languages = sorted(confirmed.groupby("language"), key=lambda group: -len(group[1]))
    # Logs do not say who called, so each call counts as another speaker.
    view = partial(dispatch_view, local=local, estimator=independent_estimate)
    return Tables(
        coverage=[Coverage(_RESULTS[kind], *own) for kind, *own in counts.itertuples()],
        all_calls=view(calls),
        confirmed=view(confirmed),
        languages={tag: view(own) for tag, own in languages},
        mistakes=commonest(confirmed[confirmed["verdict"] == "wrong"], "decided_language"),
    )
