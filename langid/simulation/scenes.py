"""The call simulator: stages recorded speech as a dialogue between a caller and a call-taker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from langid.audio.codecs import decode, encode
from langid.audio.line import Samples, at_level, to_gain, to_samples, to_seconds
from langid.simulation.lines import SimulatedLine, pink_noise
from langid.simulation.voices import in_room, repeated, shouted, whispered

Range = tuple[float, float]
"""A value is drawn from it, uniformly, for each call."""
Voice = Callable[[int], Samples]
"""Gives this many samples of speech."""

_USUAL_DBOV = (-29, -19)
_LINE_NOISE_DBOV = (-75, -62)
_TURN_SECONDS, _ANSWER_SECONDS, _GAP_SECONDS = (1, 4), (1.5, 4), (0.2, 0.9)
_LEAST_TURN_SAMPLES, _MOST_CALLER_SAMPLES = to_samples(0.5), to_samples(15)
_ECHO_DELAY_SECONDS = (0.01, 0.3)
_BACKGROUND_RT60_SECONDS = (0.1, 0.5)
_FADE = np.linspace(0, 1, to_samples(0.01), dtype=np.float32)


@dataclass(frozen=True)
class Scene:
    """What is heard on the caller's channel. Levels in dB are relative to the caller's."""

    about: str
    level_dbov: Range = _USUAL_DBOV
    manner: Callable[[Samples, np.random.Generator], Samples] | None = None
    rt60_seconds: Range | None = None
    call_taker_db: Range | None = None
    background_db: Range | None = None
    is_background_foreign: bool = False
    hiss_db: Range | None = None
    lead_seconds: Range = (0.1, 0.5)
    """Before the call-taker's greeting."""
    first_turn_seconds: Range = (1, 3)

    @property
    def needs_local_voice(self) -> bool:
        return bool(self.call_taker_db or (self.background_db and not self.is_background_foreign))


SCENES = {
    "dialogue": Scene("The caller's side alone"),
    "echo": Scene("The call-taker's echo, 15 to 21 dB down", call_taker_db=(-21, -15)),
    "mono-mix": Scene("Both sides on one channel, within 6 dB", call_taker_db=(-6, 6)),
    "television": Scene(
        "A television in the local language, 12 to 18 dB down",
        background_db=(-18, -12), lead_seconds=(0, 5),
    ),
    "foreign-television": Scene(
        "A television in another language, 17 to 23 dB down",
        background_db=(-23, -17), is_background_foreign=True, lead_seconds=(0, 5),
    ),
    "speakerphone": Scene("A room with an RT60 of 0.3 to 0.8 s", rt60_seconds=(0.3, 0.8)),
    "hiss": Scene("Pink noise, 3 to 10 dB down", hiss_db=(-10, -3)),
    "quiet": Scene("A caller 24 dB too quiet", level_dbov=(-53, -43)),
    "shouting": Scene("Raised pitch and heavy clipping", level_dbov=(-16, -6), manner=shouted),
    "whisper": Scene("A whisper, made from the speech", level_dbov=(-42, -26), manner=whispered),
    "one-word": Scene("Half a second of speech, said twelve times", manner=repeated),
}  # fmt: skip


class SimulatedCall(NamedTuple):
    sides: Samples
    """The caller's channel, then the call-taker's, as G.711 delivers them."""
    turns: list[tuple[float, float]]
    """The seconds at which each of the caller's turns starts and ends."""


def stage(
    scene: Scene, speech: Samples, call_taker: Voice, background: Voice, random: np.random.Generator
) -> SimulatedCall:
    """`speech` is the caller's, without long pauses. Each turn takes up where the last left off."""

    def line(sound: Samples, dbov: float) -> Samples:
        return at_level(SimulatedLine().filtered(sound, random), to_gain(dbov))

    level_dbov = random.uniform(*scene.level_dbov)
    speech = np.pad(speech, (0, max(_LEAST_TURN_SAMPLES - len(speech), 0)))[:_MOST_CALLER_SAMPLES]
    speech = line(scene.manner(speech, random) if scene.manner else speech, level_dbov)
    turns, answers = _timeline(scene, len(speech), random)
    length = answers[-1][1] + to_samples(_GAP_SECONDS[1])
    near = _spoken_in(turns, speech, length)
    if scene.rt60_seconds:
        near = in_room(near, random.uniform(*scene.rt60_seconds), random)
    said = call_taker(sum(end - start for start, end in answers))
    far = _spoken_in(answers, line(said, 0), length)
    if scene.call_taker_db:
        delay = to_samples(random.uniform(*_ECHO_DELAY_SECONDS))
        near += np.roll(far, delay) * to_gain(level_dbov + random.uniform(*scene.call_taker_db))
    if scene.background_db:
        heard = in_room(background(length), random.uniform(*_BACKGROUND_RT60_SECONDS), random)
        near += line(heard, level_dbov + random.uniform(*scene.background_db))
    if scene.hiss_db:
        near += line(pink_noise(length, random), level_dbov + random.uniform(*scene.hiss_db))
    sides = np.stack([near, far * to_gain(random.uniform(*_USUAL_DBOV))])
    sides += random.normal(0, to_gain(random.uniform(*_LINE_NOISE_DBOV)), sides.shape)
    coded = [decode(encode(side.clip(-0.99, 0.99), "mulaw"), "mulaw") for side in sides]
    return SimulatedCall(np.stack(coded), [(to_seconds(a), to_seconds(b)) for a, b in turns])


Spans = list[tuple[int, int]]


def _timeline(
    scene: Scene, speech_samples: int, random: np.random.Generator
) -> tuple[Spans, Spans]:
    """The caller's turns, and the call-taker's, who has the first word and the last."""

    def drawn(seconds: Range) -> int:
        return to_samples(random.uniform(*seconds))

    start = drawn(scene.lead_seconds)
    turns: Spans = []
    answers = [(start, start + drawn(_ANSWER_SECONDS))]
    while speech_samples >= _LEAST_TURN_SAMPLES or not turns:
        length = min(drawn(_TURN_SECONDS if turns else scene.first_turn_seconds), speech_samples)
        speech_samples -= length
        start = answers[-1][1] + drawn(_GAP_SECONDS)
        turns.append((start, start + length))
        start += length + drawn(_GAP_SECONDS)
        answers.append((start, start + drawn(_ANSWER_SECONDS)))
    return turns, answers


def _spoken_in(spans: Spans, speech: Samples, length: int) -> Samples:
    side, taken = np.zeros(length, np.float32), 0
    for start, end in spans:
        side[start:end] = speech[taken : taken + end - start]
        side[start : start + len(_FADE)] *= _FADE
        side[end - len(_FADE) : end] *= _FADE[::-1]
        taken += end - start
    return side
