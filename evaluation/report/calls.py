"""The table of calls that every figure is computed from."""

from collections.abc import Mapping, Sequence
from statistics import mode
from typing import Any

import pandas as pd

from evaluation.runner import DEPLOYED, FULL_RANKING, TrialResults
from evaluation.statistics import RESAMPLED
from evaluation.systems import TrialSettings
from langid.data.manifest import Clip
from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.decision.verdict import verdict_of

LENGTHS_SECONDS = (1, 2, 3, 5, 10)
GROUP_SECONDS = 3
METHODS = ("single", "majority", "summed")
MAJOR_LANGUAGES = ("en", "es", "zh", "ar", "fr", "de", "ja", "ru", "vi", "ko", "pt")
# Keeps a manifest's columns apart from ours, whatever they are called.
STATED = "manifest:"

Scopes = Mapping[str, tuple[str, ...]]
"""The candidates of each forced choice, by name. One of them is `listed`."""


def named(scope: str = "all", seconds: float = GROUP_SECONDS, method: str = "summed") -> str:
    """The column with the language that a forced choice names."""
    return f"{method}_{scope}_{seconds}s"


COMPARED_COLUMNS = (
    "error", "language", "clip_hash", RESAMPLED, "outcome", "decided_rightly",
    STATED + "accent", STATED + "gender",
    *(named(scope, seconds) for scope in ("all", "listed") for seconds in LENGTHS_SECONDS),
)  # fmt: skip


def trial_settings(deployed: TrialSettings, scopes: Scopes) -> dict[str, TrialSettings]:
    """Forced choices use no prior, so that they measure the model and not the site."""
    return {
        DEPLOYED: deployed,
        "listed": deployed._replace(candidates=scopes["listed"]),
        FULL_RANKING: TrialSettings("flat", scopes["listed"], GROUP_SECONDS),
        **{
            named(scope, seconds): TrialSettings("flat", candidates, seconds)
            for scope, candidates in scopes.items()
            for seconds in LENGTHS_SECONDS
        },
    }


def first_ranked(result: Result) -> str:
    return result.ranking[0].language if result.ranking else ""


def call_table(
    clips: Sequence[Clip], done: Sequence[TrialResults], profile: Profile, scopes: Scopes
) -> pd.DataFrame:
    rows = [_row(clip, own, profile, scopes) for clip, own in zip(clips, done, strict=True)]
    table = pd.DataFrame(rows)
    for name in ("speaker", "gender", "accent"):
        table[STATED + name] = table.get(STATED + name, "")
    stated = [name for name in table if name.startswith(STATED)]
    table[stated] = table[stated].fillna("")
    return table


def usable_calls(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["error"] == ""].astype({"decided_rightly": bool})


def _row(clip: Clip, done: TrialResults, profile: Profile, scopes: Scopes) -> dict[str, Any]:
    row: dict[str, Any] = {
        "path": clip.written_path,
        "language": clip.language,
        "outcome": "error",
        "decided_language": "",
        "error": done.problem,
        "row": clip.source,
        "clip_hash": done.clip_hash,
        RESAMPLED: f"speaker {clip.speaker}" if clip.speaker else f"clip {done.clip_hash}",
        **{STATED + name: value for name, value in clip.columns.items()},
    }
    if done.problem:
        return row
    result = done.results[DEPLOYED]
    listed = done.results.get("listed", result)
    return row | {
        "outcome": result.outcome,
        "decided_language": result.language or "",
        "decided_rightly": verdict_of(result, clip.language, profile.groups) == "right",
        "first_ranked": first_ranked(result),
        "confidence": result.confidence,
        "speech_seconds": result.speech_seconds,
        "identified_after_seconds": result.identified_after_seconds,
        "votes": result.votes,
        "inferred_channel": str(done.inferred_channel or ""),
        "listed_outcome": listed.outcome,
        "listed_language": listed.language or "",
        **_forced_choices(done.results, scopes),
    }


def _forced_choices(results: Mapping[str, Result], scopes: Scopes) -> dict[str, str]:
    choices = {}
    for scope in scopes:
        for seconds in LENGTHS_SECONDS:
            if not (result := results.get(named(scope, seconds))):
                continue
            # The latest first, so that it breaks a tie.
            votes = result.vote_languages[::-1] or ("",)
            for method, tag in zip(
                METHODS, (votes[0], mode(votes), first_ranked(result)), strict=True
            ):
                choices[named(scope, seconds, method)] = tag
    return choices
