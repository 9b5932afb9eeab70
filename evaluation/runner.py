"""Runs trials on every core, and caches their results so that a run can resume."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from msgspec import Struct

from evaluation.systems import ModelInfo, SystemUnderTest, TrialSettings
from langid.audio.files import read_recording
from langid.audio.line import Samples
from langid.cache import Cache
from langid.data.manifest import Clip
from langid.decision.channels import find_caller_channels
from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.errors import InputError
from langid.parallel import in_parallel
from langid.simulation.lines import LINES
from langid.storage import PACKAGE

LONGEST_CLIP_SECONDS = 300
# Only the settings with this name need the whole ranking. The rest keep its first entry.
FULL_RANKING = "full"
# Every trial has settings with this name.
DEPLOYED = "deployed"


class TrialResults(Struct):
    results: dict[str, Result] = {}
    problem: str = ""
    clip_hash: str = ""
    inferred_channel: int | None = None
    """The caller's, if the clip has several and the manifest does not say."""
    first_turn_seconds: tuple[float, float] | None = None
    """Where it starts and ends, in a staged call."""


class AnyTrial(Protocol):
    @property
    def clip(self) -> Clip: ...

    @property
    def key(self) -> object:
        """All that its results depend on, but for the clip and the runner."""

    def run(self, system: SystemUnderTest, random: np.random.Generator) -> TrialResults: ...


@dataclass(frozen=True)
class Trial:
    """A clip as it is, or over a simulated line."""

    clip: Clip
    line: str | None
    settings: Mapping[str, TrialSettings]
    call_taker_language: str

    @property
    def key(self) -> object:
        return self.line, self.settings, self.call_taker_language

    def run(self, system: SystemUnderTest, random: np.random.Generator) -> TrialResults:
        try:
            audio = read_recording(self.clip.path, LONGEST_CLIP_SECONDS)
            stated = self.clip.caller_channel(len(audio))
        except InputError as error:
            return TrialResults(problem=str(error))
        if self.line:
            audio = np.stack([LINES[self.line](side, random) for side in audio])
        inferred = None if stated or len(audio) == 1 else self._least_local_channel(system, audio)
        # A whole call is judged as the service would judge it: unaided, if no side is stated.
        settings = [
            own._replace(channel=stated or (inferred if own.speech_seconds else None))
            for own in self.settings.values()
        ]
        results = zip(self.settings, system.identify(self.clip, audio, settings), strict=True)
        return TrialResults(
            {name: own if name == FULL_RANKING else own.with_top(1) for name, own in results},
            inferred_channel=inferred,
        )

    def _least_local_channel(self, system: SystemUnderTest, audio: Samples) -> int:
        """The call-taker speaks the site's language. The label is no guide: it is the answer."""
        channels = range(1, len(audio) + 1)
        deployed = TrialSettings(self.settings[DEPLOYED].profile)
        sides = system.identify(self.clip, audio, [deployed._replace(channel=c) for c in channels])
        return 1 + find_caller_channels(sides, self.call_taker_language)[0]


@dataclass(frozen=True)
class CachedRunner:
    system: SystemUnderTest
    cache: Cache | None = None
    context: str = ""
    """All that a result depends on, beyond the trial, its clip and the seed."""
    seed: int = 0

    @classmethod
    def resuming(
        cls, system: SystemUnderTest, tested: ModelInfo, profile: Profile, store: Path, seed: int
    ) -> CachedRunner:
        """Keeps nothing from a system that could change unnoticed."""
        if tested.fingerprint is None:
            return cls(system, seed=seed)
        cache = Cache(store, [PACKAGE, Path(__file__).parent])
        return cls(system, cache, f"{tested.fingerprint} {profile}", seed)

    def run_all(self, trials: Sequence[AnyTrial], label: str) -> Iterator[TrialResults]:
        return in_parallel(self.run, trials, label)

    def run(self, trial: AnyTrial) -> TrialResults:
        clip = trial.clip
        if clip.problem or not clip.path.is_file():
            return TrialResults(problem=clip.problem or "the file does not exist")
        try:
            clip_hash = clip.sound_key[0][:16]
        except OSError as error:
            return TrialResults(problem=f"cannot open the file: {error.strerror}")
        key = self.context, self.system.held_out_fold(clip), clip.sound_key, self.seed, trial.key
        if self.cache and (cached := self.cache.read_entry(key, TrialResults)):
            return cached
        # What is simulated follows from a clip's content, not from its place in a manifest.
        done = trial.run(self.system, np.random.default_rng([self.seed, int(clip_hash, 16)]))
        if not done.problem:
            done.clip_hash = clip_hash
            if self.cache:
                self.cache.write_entry(key, done)
        return done
