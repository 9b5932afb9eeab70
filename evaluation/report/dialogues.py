"""The same clips as simulated dialogues: how each scene is routed, and how soon."""

import pandas as pd

from evaluation.report.calls import STATED
from evaluation.report.conditions import sample_of
from evaluation.report.records import GroupRouting, Routing, SceneRouting
from evaluation.staging import Stage
from evaluation.statistics import rate
from langid.simulation.scenes import SCENES

_SAMPLE_CALLERS = 50


def routing(routes: pd.DataFrame) -> Routing:
    seconds = routes["route_seconds"].dropna()
    median, p90 = seconds.quantile([0.5, 0.9]).round(2) if len(seconds) else (None, None)
    return Routing(rate(routes, routes["right"]), rate(routes, routes["wrong"]), median, p90)


def routing_by_group(routes: pd.DataFrame) -> dict[str, list[GroupRouting]]:
    groupings = {
        "language": routes["language"],
        "accent": routes[STATED + "accent"],
        "gender": routes[STATED + "gender"],
    }
    return {
        name: [GroupRouting(value, routing(own)) for value, own in stated.groupby(values)]
        for name, values in groupings.items()
        if len(stated := routes[values != ""])
    }


def routing_by_scene(stage: Stage, calls: pd.DataFrame, seed: int | None) -> list[SceneRouting]:
    """With a `seed`, the callers are a sample of the foreign calls and one of the local."""
    is_local = calls["language"] == stage.profile.local_language
    callers = calls
    if seed is not None:
        callers = pd.concat(
            sample_of(calls[own], seed, _SAMPLE_CALLERS) for own in (is_local, ~is_local)
        )
    figures = []
    for name, routes in stage.routes(SCENES, callers, calls).groupby("scene", sort=False):
        is_local = routes["language"] == stage.profile.local_language
        foreign, local = (
            routing(routes[own]) if own.any() else None for own in (~is_local, is_local)
        )
        figures.append(SceneRouting(name, SCENES[name].about, foreign, local))
    return figures
