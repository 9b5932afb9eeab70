"""From a site's logs to its tables, its canary's comparison and a proposed profile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from evaluation.feedback.calls import call_table, one_line_a_call
from evaluation.feedback.canary import choose, compare
from evaluation.feedback.figures import tables_of
from evaluation.feedback.files import FEEDBACK_FILES, write_feedback
from evaluation.feedback.logs import read_log
from evaluation.feedback.priors import propose
from evaluation.feedback.records import FORMAT_VERSION, Deployment, Feedback, Prior
from langid.decision.profile import read_profile
from langid.errors import InputError
from langid.languages import name_of
from langid.model.folder import find_folder, identity_of, read_spec


@dataclass(frozen=True)
class Plan:
    logs: Sequence[Path]
    out: Path
    model: str = "default"
    """The one that the proposed profile is for."""
    profile: str = "us"
    baseline: str | None = None
    canary: str | None = None


def make_feedback(plan: Plan) -> Feedback:
    folder = find_folder(plan.model)
    languages = read_spec(folder).languages
    present = read_profile(plan.profile, languages)
    FEEDBACK_FILES.check_directory(plan.out, [*plan.logs, Path(plan.profile)])
    warnings, local = list[str](), present.local_language
    lines, replaced = one_line_a_call(
        line for path in plan.logs for line in read_log(path, warnings)
    )
    if not any(line.verdict for line in lines):
        raise InputError(" ".join([
            f"none of the {len(lines):,} calls in these logs is confirmed; see docs/feedback.md.",
            *warnings,
        ]))  # fmt: skip
    if others := {line.language for line in lines if line.is_local} - {local, None}:
        raise InputError(
            f"some calls had {name_of(str(others.pop()))} as their local language, and the profile "
            f"{plan.profile} does not; give the site's --profile, and only that site's lines"
        )
    calls = call_table(lines, local)
    calls["deployment"] = _deployment_names(calls)
    deployments = [
        Deployment(name, own["model"].iloc[0], own["profile"].iloc[0], tables_of(own, local))
        for name, own in calls.groupby("deployment", sort=False)
    ]
    pair = choose(deployments, plan.baseline, plan.canary)

    counts: dict[str, int] = calls["language"][calls["is_confirmed"]].value_counts().to_dict()
    proposed = propose(present, counts, languages)
    unknown = {tag: count for tag, count in counts.items() if tag not in languages}
    feedback = Feedback(
        format_version=FORMAT_VERSION,
        first_time=lines[0].time.isoformat(timespec="seconds"),
        last_time=lines[-1].time.isoformat(timespec="seconds"),
        calls=len(calls),
        confirmed=sum(counts.values()),
        replaced_confirmations=replaced,
        warnings=[*warnings, *_doubts(plan, identity_of(folder), calls, replaced, unknown)],
        site=tables_of(calls, local) if deployments[1:] else deployments[0].tables,
        deployments=deployments,
        comparison=compare(calls, pair[0].name, pair[1].name, local) if pair else None,
        priors=[
            Prior(tag, count, present.priors.get(tag, 1), proposed.priors.get(tag, 1))
            for tag, count in counts.items()
            if tag in languages
        ],
        unknown_languages=unknown,
    )
    write_feedback(feedback, calls, proposed, plan.out)
    return feedback


def _deployment_names(calls: pd.DataFrame) -> pd.Series:
    if calls["profile"].nunique() == 1:
        return calls["model"]
    return calls["model"] + "/" + calls["profile"]


def _doubts(
    plan: Plan, model: str, calls: pd.DataFrame, replaced: int, unknown: dict[str, int]
) -> Iterator[str]:
    if unknown:
        names = ", ".join(f"{name_of(tag)} ({count:,})" for tag, count in unknown.items())
        yield (
            f"Callers spoke languages that {model} does not know: {names}. A profile cannot name "
            "them. To add one, see docs/adapting.md."
        )
    for kind, given in (("model", model), ("profile", Path(plan.profile).stem)):
        if given not in (logged := sorted(set(calls[kind].unique()) - {""})) and logged:
            yield (
                f"The logs are of {', '.join(logged)}, but --{kind} is {given}. "
                f"Give the {kind} that the site uses."
            )
    if replaced > calls["is_confirmed"].sum():
        yield (
            f"{replaced:,} confirmations were replaced by later ones with the same call_id. "
            "Check that each call has an ID of its own."
        )
    if nameless := (calls["is_confirmed"] & (calls["call_id"] == "")).sum():
        yield f"{nameless:,} confirmations have no call_id, so a repeat or correction counts again."
