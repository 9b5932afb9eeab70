"""A simulated site: mono recordings of dialogues, all over one unusual line."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from langid.audio.line import LINE_RATE_HZ, Samples, at_level
from langid.data.corpus import clip_seconds, read_clip
from langid.data.manifest import Clip
from langid.loading import open_vad
from langid.parallel import in_parallel
from langid.simulation.cast import Cast
from langid.simulation.lines import SimulatedLine
from langid.simulation.scenes import SCENES
from langid.storage import write_folder

# Unmistakable, so that a model which learnt the microphone would be caught.
_ODD_LINE = SimulatedLine(
    microphone_db=(-9, 9, -9, 9, -9, 9, -9), noise_snr_db=20, echo_seconds=0.25
)
_CALL_TAKER_CLIPS = 12

Caller = Sequence[Clip]


class _Script(NamedTuple):
    path: Path
    caller: Caller
    call_taker: Sequence[Clip]


def over_odd_line(samples: Samples) -> Samples:
    # One seed, so that every call has the same room.
    return _ODD_LINE(samples, np.random.default_rng(0))


def callers(
    clips: Sequence[Clip], counts: Mapping[str, int], seconds: float, random: np.random.Generator
) -> list[Caller]:
    """Each language's speakers call in turn. If one has less than `seconds`, others carry on."""
    speakers: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        speakers[clip.language][clip.speaker].append(clip)
    chosen = []
    for language, count in counts.items():
        own = _shuffled([*speakers[language].values()], random)
        for first in (own[number % len(own)] for number in range(count)):
            others = _shuffled([other for other in own if other is not first], random)
            said = [clip for speaker in (first, *others[:9]) for clip in _shuffled(speaker, random)]
            enough = np.searchsorted(np.cumsum([*map(clip_seconds, said)]), seconds) + 1
            chosen.append(said[:enough])
    return _shuffled(chosen, random)


def record(
    folder: Path, chosen: Sequence[Caller], local: Sequence[Clip], random: np.random.Generator
) -> list[Clip]:
    """Each recording, with its true language. A folder that is there already is used as it is."""
    call_takers = [_shuffled(local, random)[:_CALL_TAKER_CLIPS] for _ in chosen]
    names = [f"{number:04}.wav" for number in range(len(chosen))]

    def fill(draft: Path) -> None:
        scripts = map(_Script, (draft / name for name in names), chosen, call_takers, strict=True)
        list(in_parallel(_write, [*batched(scripts, 20, strict=False)], "simulated calls"))

    if not folder.is_dir():
        write_folder(folder, fill)
    return [
        replace(own[0], path=folder / name, written_path=name, columns={"speaker": own[0].speaker})
        for name, own in zip(names, chosen, strict=True)
    ]


def _write(scripts: Sequence[_Script]) -> None:
    vad = open_vad()
    for path, caller, call_taker in scripts:
        random = np.random.default_rng([*f"{path.name} {caller[0].written_path}".encode()])
        speech = np.concatenate([at_level(read_clip(clip), 0.05) for clip in caller])
        cast = Cast([partial(read_clip, clip) for clip in call_taker])
        call = cast.call(SCENES["mono-mix"], speech, vad, random)
        soundfile.write(path, over_odd_line(call.sides[0]), LINE_RATE_HZ, "ULAW")


def _shuffled[Item](items: Sequence[Item], random: np.random.Generator) -> list[Item]:
    return [items[index] for index in random.permutation(len(items)).tolist()]
