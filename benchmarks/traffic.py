"""A centre's traffic: simulated dialogues with 15 s of the caller's speech, most in English."""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation.report.calls import MAJOR_LANGUAGES
from experiments.scorecard import TEST_FOLD
from langid.audio.codecs import encode
from langid.audio.line import Samples, at_level, to_samples
from langid.data.corpus import read_clip
from langid.data.manifest import Clip, read_manifest
from langid.errors import InputError
from langid.loading import open_vad
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES

FOREIGN_SHARE = 0.1
# A recording is followed by this many more in its language, in case it is too short.
_SPARE_CLIPS = 2


class Dialogue(NamedTuple):
    clip: Clip
    sides: Samples
    """The caller's, then the call-taker's."""
    first_turn_seconds: tuple[float, float]

    @property
    def audio(self) -> Samples:
        return np.asarray(self.sides[0])

    @property
    def mulaw(self) -> bytes:
        return encode(self.audio, "mulaw")

    @property
    def first_turn(self) -> Samples:
        return self.audio[slice(*map(to_samples, self.first_turn_seconds))]


class Traffic:
    """The callers are those of the test fold, and those with no fold."""

    def __init__(
        self,
        manifests: Sequence[Path],
        fold: str = TEST_FOLD,
        seed: int = 0,
        cast: Cast | None = None,
    ) -> None:
        """With no cast, the call-taker is silent."""
        self._cast = cast or Cast()
        listed = [clip for manifest in manifests for clip in read_manifest(manifest)]
        self._clips = [clip for clip in listed if clip.columns.get("fold", fold) == fold]
        self._random, self._vad = np.random.default_rng(seed), open_vad()

    def english(self, count: int) -> list[Dialogue]:
        return self._staged(MAJOR_LANGUAGES[:1], count)

    def foreign(self, count: int) -> list[Dialogue]:
        return self._staged(MAJOR_LANGUAGES[1:], count)

    def mixed(self, count: int) -> list[Dialogue]:
        foreign = self.foreign(round(FOREIGN_SHARE * count))
        calls = [*foreign, *self.english(count - len(foreign))]
        return [calls[place] for place in self._random.permutation(count)]

    def _staged(self, languages: Sequence[str], count: int) -> list[Dialogue]:
        clips = [clip for clip in self._clips if clip.language in languages]
        if not clips:
            raise InputError(f"the manifests have no test calls in {', '.join(languages)}")
        order = self._random.permutation(len(clips))
        return [self._dialogue(clips[place]) for place in islice(cycle(order), count)]

    def _dialogue(self, clip: Clip) -> Dialogue:
        alike = [own for own in self._clips if own.language == clip.language]
        said = islice(cycle(alike), start := alike.index(clip), start + 1 + _SPARE_CLIPS)
        recording = np.concatenate([at_level(read_clip(own), 0.05) for own in said])
        call = self._cast.call(SCENES["dialogue"], recording, self._vad, self._random)
        return Dialogue(clip, call.sides, call.turns[0])
