"""Two deployments side by side. They took different calls, so the intervals are not paired."""

from collections.abc import Sequence

import pandas as pd
from msgspec.structs import asdict

from evaluation.feedback.records import Canary, Deployment
from evaluation.report.changes import harm_row, losses
from evaluation.report.dispatch import HARM_TITLES, dispatch_harms
from evaluation.statistics import Change, independent_estimate
from langid.errors import InputError
from langid.languages import name_of

_FOREIGN_UNDECIDED = "Undecided, of callers who need an interpreter"


def choose(
    deployments: Sequence[Deployment], baseline: str | None, canary: str | None
) -> tuple[Deployment, Deployment] | None:
    """A and B. Of just two, B is the one that came later, unless either is named."""
    a, b = (_named(deployments, name) if name else None for name in (baseline, canary))
    others = [own for own in deployments if own is not a and own is not b]
    if len(others) == (a is None) + (b is None):
        a, b = a or others[0], b or others[-1]
    if a and b and a is not b:
        return a, b
    if baseline or canary:
        raise InputError(f"--baseline and --canary must name two of: {_names(deployments)}")
    return None


def _named(deployments: Sequence[Deployment], name: str) -> Deployment:
    found = [
        own
        for own in deployments
        if name in (own.name, own.model, own.model.rpartition("@")[0], own.profile)
    ]
    if len(found) != 1:
        raise InputError(f"{name!r} must name just one of: {_names(deployments)}")
    return found[0]


def _names(deployments: Sequence[Deployment]) -> str:
    return ", ".join(repr(own.name) for own in deployments)


def compare(calls: pd.DataFrame, baseline: str, canary: str, local: str | None) -> Canary:
    a, b = (calls[calls["deployment"] == name] for name in (baseline, canary))
    overall_a, overall_b = _overall(a, local), _overall(b, local)
    before, after = overall_a | _by_language(a, local), overall_b | _by_language(b, local)
    names = [name for name in before if len(before[name]) and len(after.get(name, ()))]
    rows = []
    for name in names:
        old, new = independent_estimate(before[name]), independent_estimate(after[name])
        change = Change(**asdict((new - old).rate()), before=old.value, after=new.value)
        rows.append(harm_row(name, change, new - old, name in overall_a, len(names)))
    return Canary(baseline, canary, rows, [name for name in overall_a if name not in names])


def _overall(calls: pd.DataFrame, local: str | None) -> dict[str, pd.Series]:
    harms = dispatch_harms(calls, local)
    # Among all calls, the local ones would hide it.
    foreign_undecided = harms["undecided"][harms["wrong_interpreter"].index]
    if local is None:
        del harms["missed_interpreter"], harms["local_sent_to_interpreter"]
    titled = {HARM_TITLES[name]: hits for name, hits in harms.items()}
    return titled | {_FOREIGN_UNDECIDED: foreign_undecided}


def _by_language(calls: pd.DataFrame, local: str | None) -> dict[str, pd.Series]:
    foreign = calls[~calls["language"].isin(["", local])]
    return {
        f"Not routed rightly: {name_of(tag)} ({tag})": ~own["decided_rightly"]
        for tag, own in foreign.groupby("language")
    }


def objections(canary: Canary, max_loss: float) -> list[str]:
    """Why B should not take A's place."""
    unmeasured = [f"A or B has no call to measure this on: {name}." for name in canary.unmeasured]
    return [*losses(canary.rows, max_loss, "calls", "no error in B"), *unmeasured]
