"""Clips staged as live calls by the call simulator, and where each call is routed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from evaluation.runner import CachedRunner, TrialResults
from evaluation.systems import SystemUnderTest, TrialSettings
from langid.data.corpus import read_clip
from langid.data.manifest import Clip
from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.decision.verdict import verdict_of
from langid.errors import InputError
from langid.loading import open_vad
from langid.simulation.cast import Cast
from langid.simulation.scenes import Scene

_ROUTE = "route"
_CAST_CLIPS = 24
_COLUMNS = ["clip", "scene", "verdict", "route_outcome", "first_turn_seconds", "route_seconds"]

_vad = cache(open_vad)


@dataclass(frozen=True)
class StagedTrial:
    clip: Clip
    scene: Scene
    settings: TrialSettings
    local_voices: Mapping[str, Clip]
    """By their hashes."""
    foreign_voices: Mapping[str, Clip]

    @property
    def key(self) -> object:
        voices = [
            [(name, clip.path.suffix, clip.columns.get("channel")) for name, clip in own.items()]
            for own in (self.local_voices, self.foreign_voices)
        ]
        return self.scene.about, self.settings, voices

    @property
    def cast(self) -> Cast:
        voices = self.local_voices, self.foreign_voices
        return Cast(*([partial(read_clip, clip) for clip in own.values()] for own in voices))

    def run(self, system: SystemUnderTest, random: np.random.Generator) -> TrialResults:
        try:
            call = self.cast.call(self.scene, read_clip(self.clip, random), _vad(), random)
        except InputError as error:
            return TrialResults(problem=str(error))
        route = _route(system.stream(self.clip, call.sides[0], self.settings))
        return TrialResults({_ROUTE: route.with_top(1)}, first_turn_seconds=call.turns[0])


def _route(results: Sequence[Result]) -> Result:
    """A foreign language ends a call. The local one is dated from when it was first named."""
    final = results[-1]
    return (
        next(own for own in results if own.language == final.language) if final.is_local else final
    )


@dataclass(frozen=True)
class Stage:
    """Tables of calls are indexed by place in `clips`, and have `language` and `clip_hash`."""

    runner: CachedRunner
    clips: Sequence[Clip]
    settings: TrialSettings
    profile: Profile

    def routes(
        self, scenes: Mapping[str, Scene], callers: pd.DataFrame, voices: pd.DataFrame
    ) -> pd.DataFrame:
        """A row for each caller in each `scene` that can be staged, with how it was routed."""
        # By hash, so that a few more clips seldom change the cast and void the cache.
        ordered = voices.sort_values("clip_hash")
        trials = {
            (name, index): trial
            for name, scene in scenes.items()
            for index in callers.index
            if (trial := self._trial(scene, index, ordered)).cast.can_play(scene)
        }
        done, rows = self.runner.run_all(list(trials.values()), "simulated calls"), []
        for (name, index), own in zip(trials, done, strict=True):
            if own.first_turn_seconds:
                route, (start, end) = own.results[_ROUTE], own.first_turn_seconds
                verdict = verdict_of(route, self.clips[index].language, self.profile.groups)
                seconds = route.audio_seconds - start if verdict == "right" else np.nan
                rows.append((index, name, verdict, route.outcome, end - start, seconds))
        routes = pd.DataFrame(rows, columns=_COLUMNS).join(callers, "clip")
        return routes.assign(right=routes["verdict"] == "right", wrong=routes["verdict"] == "wrong")

    def _trial(self, scene: Scene, index: int, voices: pd.DataFrame) -> StagedTrial:
        clip, local = self.clips[index], self.profile.local_language

        def cast(is_needed: bool, is_fit: pd.Series) -> dict[str, Clip]:
            hashes = voices["clip_hash"][is_fit & (voices.index != index)][:_CAST_CLIPS]
            return {own: self.clips[place] for place, own in hashes.items() if is_needed}

        return StagedTrial(
            clip,
            scene,
            self.settings,
            cast(scene.needs_local_voice, voices["language"] == local),
            cast(scene.is_background_foreign, ~voices["language"].isin([local, clip.language])),
        )
