"""From log lines to a table with a row for each call, in the columns that the report has."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from evaluation.feedback.logs import Line


def one_line_a_call(lines: Iterable[Line]) -> tuple[list[Line], int]:
    """Each call's latest confirmation, or else its latest result; and how many were replaced.

    Calls with no speech are left out unless they were confirmed.
    """
    latest: dict[str | Line, Line] = {}
    confirmations = set[Line]()
    for line in lines:
        if line.verdict:
            confirmations.add(line)
        elif line.outcome == "no_speech":
            continue
        # With no ID, only a copy of the line itself is known to be the same call.
        key = line.call_id or line
        if key not in latest or _rank(line) >= _rank(latest[key]):
            latest[key] = line
    kept = sorted(_without_doubles(list(latest.values())), key=lambda line: line.time)
    return kept, len(confirmations) - sum(bool(line.verdict) for line in kept)


def _rank(line: Line) -> tuple[object, ...]:
    # A draining replica can log a call after the one that took it over.
    return bool(line.verdict), bool(line.verdict) or line.end_reason != "stopping", line.time


def _without_doubles(lines: list[Line]) -> Iterable[Line]:
    """A confirmation with no ID stands for some one call with no ID and the same result."""

    def result(line: Line) -> tuple[object, ...]:
        return line.model, line.outcome, line.language

    owed = Counter(result(line) for line in lines if line.verdict and not line.call_id)
    for line in lines:
        if not (line.verdict or line.call_id) and owed[result(line)]:
            owed[result(line)] -= 1
        else:
            yield line


def call_table(lines: list[Line], local: str | None) -> pd.DataFrame:
    """An unconfirmed call that was named local is taken to be so, since few sites confirm those.

    The other unconfirmed calls have no `language`.
    """
    columns = ("call_id", "time", "model", "profile", "outcome", "verdict")
    calls = pd.DataFrame({name: [getattr(line, name) or "" for line in lines] for name in columns})
    decided = pd.Series([line.language or "" for line in lines])
    spoken = pd.Series([line.spoken_language or "" for line in lines])
    is_confirmed = calls["verdict"] != ""
    is_presumed = ~is_confirmed & (decided == local)
    return calls.assign(
        language=spoken.mask(is_presumed, decided),
        decided_language=decided,
        decided_rightly=is_presumed | (calls["verdict"] == "right"),
        is_confirmed=is_confirmed,
        identified_after_seconds=np.array([line.identified_after_seconds for line in lines], float),
    )
