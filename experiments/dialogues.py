"""The model card's table of simulated calls."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from evaluation.report.calls import MAJOR_LANGUAGES
from evaluation.runner import CachedRunner
from evaluation.staging import Stage
from evaluation.systems import LocalModel, TrialSettings
from evaluation.tables import text_table
from experiments.scorecard import fold_clips
from langid.data.manifest import read_manifest
from langid.decision.profile import read_profile
from langid.simulation.scenes import SCENES
from langid.storage import file_hash

_SPANISH_SHARE = 0.25
_PROMPTLY_SECONDS = 0.8
_FIRST_TURN = replace(SCENES["dialogue"], about="A first turn of 2 s", first_turn_seconds=(2, 2))
_ENGLISH_SCENES = ("dialogue", "mono-mix", "foreign-television", "one-word")
# Each foreign caller is staged once with each seed, since they are few.
_SEEDS = (1, 2)


def dialogue_table(model: str, corpus: Path) -> str:
    """The callers are from fold b of languages.csv and wild.csv and, in English, accents.csv."""
    sources = {
        "read": fold_clips(corpus / "languages.csv"),
        "wild": fold_clips(corpus / "wild.csv"),
        "accents": read_manifest(corpus / "accents.csv"),
    }
    listed = [
        (name, c) for name, own in sources.items() for c in own if c.language in MAJOR_LANGUAGES
    ]
    calls = pd.DataFrame(
        [(name, clip.language, file_hash(clip.path)) for name, clip in listed],
        columns=["source", "language", "clip_hash"],
    )
    foreign, english = calls[calls["language"] != "en"], calls[calls["source"] == "accents"]
    system, clips = LocalModel.cross_fitted(model), [clip for _, clip in listed]
    profile, scenes = (
        read_profile("us", system.model_info().languages),
        {"first": _FIRST_TURN, **SCENES},
    )
    runners = (CachedRunner(system, seed=seed) for seed in _SEEDS)
    stages = [Stage(runner, clips, TrialSettings("us"), profile) for runner in runners]
    routes = pd.concat([
        *(stage.routes(scenes, foreign, calls) for stage in stages),
        stages[0].routes({name: SCENES[name] for name in _ENGLISH_SCENES}, english, calls),
    ])  # fmt: skip
    rows = []
    for name, own in routes.groupby("scene", sort=False):
        about, abroad = scenes[name].about, own[own["language"] != "en"]
        seconds = _median(abroad["route_seconds"])
        if name == "first":
            about, seconds = f"{about}: routed within {_PROMPTLY_SECONDS} s of its end", ""
            delay_seconds = own["route_seconds"] - own["first_turn_seconds"]
            own = own.assign(right=delay_seconds <= _PROMPTLY_SECONDS)
        cells = (_cell(own[own["source"] == source]) for source in sources)
        rows.append(
            [about, *cells, seconds, f"{abroad['route_outcome'].ne('no_speech').mean():.0%}"]
        )
    head = ["Right / wrong, %", "FLEURS", "Wild", "English", "To the route", "Heard"]
    return text_table(head, rows)


def _cell(routes: pd.DataFrame) -> str:
    if routes.empty:
        return ""
    is_spanish = routes["language"] == "es"
    if not is_spanish.any():
        shares = routes[["right", "wrong"]].mean()
    else:
        spanish, rest = (
            routes[own][["right", "wrong"]].mean() for own in (is_spanish, ~is_spanish)
        )
        shares = _SPANISH_SHARE * spanish + (1 - _SPANISH_SHARE) * rest
    return f"{100 * shares['right']:.1f} / {100 * shares['wrong']:.1f}"


def _median(seconds: pd.Series) -> str:
    return f"{seconds.median():.1f} s" if seconds.notna().any() else ""
