"""Training examples: a turn with speed perturbation (Ko et al., 2015), a scene and a line."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from speechbrain.augment.time_domain import SpeedPerturb

from langid.audio.line import LINE_RATE_HZ, Samples, to_samples, to_seconds
from langid.audio.segmenter import speech_in
from langid.audio.vad import Vad
from langid.data.corpus import draw_probabilities, read_clip
from langid.data.manifest import Clip
from langid.errors import InputError
from langid.loading import open_vad
from langid.model.components import Component
from langid.simulation.lines import random_line
from langid.simulation.scenes import SCENES, stage
from langid.training.excerpts import LONGEST_SECONDS, SHORTEST_SECONDS, excerpt, random_turn
from langid.training.sounds import synthetic_sound
from langid.training.store import NO_CLIP, Snippets, Stored, encoded, fingerprint

_SHARD_EXAMPLES = 250
_LONGEST_EXCERPT = to_samples(15)
# The share of examples in each scene. The rest have the line alone.
_SCENES = {"television": 0.1, "speakerphone": 0.08, "hiss": 0.06, "shouting": 0.08, "whisper": 0.06}


@dataclass(frozen=True)
class Examples:
    clips: Sequence[Clip]
    noise: Sequence[Clip]
    speed_percent: tuple[int, int]
    codecs: tuple[str, ...]
    no_speech_share: float = 0
    demand: Mapping[str, float] = field(default_factory=dict)
    scenes: Mapping[str, float] = field(default_factory=_SCENES.copy)

    def stored(
        self, cache: Path, encoder: Component | None, count: int, label: str, pooled_count: int = 0
    ) -> list[Stored]:
        """The draws are seeded, so every encoder hears the same snippets in the same order.

        With `pooled_count`, only about that many are kept, each as its mean features.
        """
        size, pooled = min(count, _SHARD_EXAMPLES), bool(pooled_count)
        count = min(count, pooled_count or count)
        key = self.key(encoder, size, pooled)
        shards = [partial(self.draw, size, seed) for seed in range(math.ceil(count / size))]
        return encoded(cache / key, encoder, shards, label, pooled)

    def key(self, encoder: Component | None, *settings: object) -> str:
        own = len(self.clips), replace(self, clips=(), noise=()), *settings
        return fingerprint([*self.clips, *self.noise], encoder and str(encoder), own)

    def draw(self, count: int, seed: int) -> Snippets:
        random, vad = np.random.default_rng(seed), open_vad()
        for drawn, (index, speech) in enumerate(self._perturbed(10 * count, seed, vad), 1):
            if random.random() < self.no_speech_share:
                index, snippet = NO_CLIP, self._no_speech(random)
            else:
                snippet = self._heard(random_turn(speech, random), vad, random)
            yield index, snippet
            if drawn == count:
                return
        raise InputError("most of the clips hold less than half a second of speech")

    def _perturbed(self, count: int, seed: int, vad: Vad) -> Iterator[tuple[int, Samples]]:
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        random, (slowest, fastest) = np.random.default_rng([seed, 1]), self.speed_percent
        perturb = SpeedPerturb(LINE_RATE_HZ, list(range(slowest, fastest + 1)))
        probabilities = draw_probabilities(self.clips, self.demand)
        for index in map(int, random.choice(len(self.clips), count, p=probabilities)):
            speech = self._speech(index, vad, random)
            if len(speech) >= to_samples(SHORTEST_SECONDS):
                yield index, perturb(torch.from_numpy(speech)[None])[0].numpy()

    def _speech(self, index: int, vad: Vad, random: np.random.Generator) -> Samples:
        recording = read_clip(self.clips[index], random)
        return speech_in(excerpt(recording, _LONGEST_EXCERPT, random), vad)

    def _heard(self, turn: Samples, vad: Vad, random: np.random.Generator) -> Samples:
        line = random_line(random, self.codecs)
        shares = [*self.scenes.values(), 1 - sum(self.scenes.values())]
        if not (name := random.choice([*self.scenes, ""], p=shares)):
            return line(turn, random, self._noise(random))

        def background(count: int) -> Samples:
            return np.resize(
                self._speech(int(random.integers(len(self.clips))), vad, random), count
            )

        whole = (to_seconds(len(turn)) + 1,) * 2
        scene = replace(SCENES[name], lead_seconds=(0, 0), first_turn_seconds=whole)
        call = stage(scene, turn, lambda count: np.zeros(count, np.float32), background, random)
        start, end = map(to_samples, call.turns[0])
        return replace(line, noise_snr_db=None, echo_seconds=0)(call.sides[0, start:end], random)

    def _noise(self, random: np.random.Generator) -> Samples | None:
        """None stands for a synthetic sound."""
        if self.noise and random.random() < 0.6:
            return read_clip(self.noise[int(random.integers(len(self.noise)))])
        return None

    def _no_speech(self, random: np.random.Generator) -> Samples:
        sound = self._noise(random)
        if sound is None:
            sound = synthetic_sound(LONGEST_SECONDS, random)
        return random_turn(random_line(random, self.codecs)(sound, random), random)
