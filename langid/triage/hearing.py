"""Hears one recording past any decision, and finds where its caller speaks."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from langid.audio.files import read_recording
from langid.audio.frames import blocks_of
from langid.audio.line import NO_SAMPLES, Samples, to_samples, to_seconds
from langid.audio.vad import CONTEXT_SAMPLES, FRAME_SAMPLES
from langid.decision.call import Call
from langid.decision.channels import find_caller_channels
from langid.decision.profile import Profile
from langid.decision.result import Result
from langid.decision.settings import recording_settings
from langid.decision.tally import Tally
from langid.errors import InputError
from langid.model.scorer import Model

_READ_SECONDS = 300
# Of both sides, if they are mixed. Enough for a caller who tries the local language first.
_SPEECH_SECONDS = 30


class Turn(NamedTuple):
    """Or one snippet of a long turn."""

    start_seconds: float
    end_seconds: float
    local_share: float
    """The local language's probability, by this turn's own vote."""
    audio: Samples

    @property
    def is_foreign(self) -> bool:
        """On one channel, this tells a caller who needs an interpreter from the call-taker."""
        return self.local_share < 0.5


@dataclass(frozen=True)
class Hearing:
    result: Result
    channel: int
    """The caller's, from 1. Unless it was named, the one that sounds least local."""
    turns: Sequence[Turn]
    """That channel's, without background voices and echo."""

    @property
    def foreign(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.is_foreign]


def check_local_language(profile: Profile) -> None:
    if not profile.local_language:
        raise InputError("the profile needs a local_language, to tell call-takers from callers")


def read_call(path: Path) -> Samples:
    return read_recording(path, _READ_SECONDS)


def joined(turns: Iterable[Turn]) -> Samples:
    return np.concatenate([NO_SAMPLES, *(turn.audio for turn in turns)])


def hear(model: Model, profile: Profile, sides: Samples, channel: int | None) -> Hearing:
    settings = recording_settings(profile, (), _SPEECH_SECONDS)
    call, tally = Call(model, settings, len(sides), channel), Tally(model.spec, settings)
    call.receive_audio(sides)
    call.hang_up()
    result = deque(call.results(model.scorer), maxlen=1).pop()
    index = find_caller_channels([side.result for side in call.sides], profile.local_language)[0]
    stretches = [stretch for vote in call.sides[index].evidence for stretch in vote.stretches]
    channel = channel or 1 + index
    start = call.first_frame_at
    blocks = blocks_of(sides[channel - 1, start : to_samples(call.heard_seconds)])
    frames = [frame for block in blocks for frame in block.frames[:, CONTEXT_SAMPLES:]]
    turns = [
        Turn(
            to_seconds(start + FRAME_SAMPLES * numbers[0]),
            to_seconds(start + FRAME_SAMPLES * (numbers[-1] + 1)),
            tally.local_share(vote),
            np.concatenate([frames[number] for number in numbers]),
        )
        for numbers, vote in stretches
    ]
    return Hearing(result, channel, sorted(turns, key=lambda turn: turn.start_seconds))
