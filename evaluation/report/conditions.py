"""The same clips over simulated lines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evaluation.report.calls import first_ranked
from evaluation.report.records import Condition
from evaluation.runner import DEPLOYED, CachedRunner, Trial
from evaluation.statistics import rate
from evaluation.systems import TrialSettings
from langid.data.manifest import Clip
from langid.decision.profile import Profile
from langid.decision.verdict import verdict_of
from langid.simulation.lines import LINES, is_available

SAMPLE_CLIPS = 120


def sample_of(calls: pd.DataFrame, seed: int, size: int = SAMPLE_CLIPS) -> pd.DataFrame:
    """Spread evenly over the languages."""
    shuffled = calls.sort_values("clip_hash").sample(frac=1, random_state=seed)
    rank = shuffled.groupby("language").cumcount()
    return shuffled.iloc[np.argsort(rank.to_numpy(), kind="stable")[:size]]


def condition_figures(
    runner: CachedRunner,
    clips: Sequence[Clip],
    calls: pd.DataFrame,
    settings: dict[str, TrialSettings],
    profile: Profile,
) -> list[Condition]:
    """`settings` has `forced` and `deployed`. `calls` is indexed by place in `clips`."""
    lines = [line for line in LINES if is_available(LINES[line].codec)]
    trials = [
        Trial(clips[index], line, settings, profile.call_taker_language)
        for line in lines
        for index in calls.index
    ]
    rows = []
    for trial, done in zip(trials, runner.run_all(trials, "simulated lines"), strict=True):
        language = trial.clip.language
        verdict = verdict_of(done.results[DEPLOYED], language, profile.groups)
        rows.append({
            "accuracy": first_ranked(done.results["forced"]) == language,
            "wrong": verdict == "wrong",
            "undecided": verdict == "undecided",
        })  # fmt: skip
    figures = []
    for place, line in enumerate(lines if rows else ()):
        own = pd.DataFrame(rows[place * len(calls) : (place + 1) * len(calls)], calls.index)
        figures.append(Condition(line, **{n: rate(calls, own[n], "language") for n in own}))
    return figures
