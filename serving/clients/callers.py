"""The load generator's callers: recordings as they are, or staged as dialogues."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from langid.audio.codecs import encode
from langid.audio.files import read_recording
from langid.audio.line import Samples
from langid.data.manifest import NO_LANGUAGE, read_manifest
from langid.errors import InputError
from langid.loading import open_vad
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES
from serving.clients.playback import PACKET_SAMPLES, in_packets

_LONGEST_CALL_SECONDS = 30
_MOST_RECORDINGS = 500

Recording = tuple[Path, str | None]


@dataclass(frozen=True)
class Caller:
    packets: list[bytes]
    language: str | None = None
    first_word_seconds: float | None = None
    """Known only for a staged call."""


def read_callers(
    paths: Sequence[Path], scenes: Sequence[str], local: str, count: int
) -> list[Caller]:
    """From recordings, or from manifests, which give the language. `local` is the call-taker's.

    Each call is staged in one of `scenes`. With none, the recordings are played as they are.
    """
    if unknown := [name for name in scenes if name not in SCENES]:
        raise InputError(f"unknown scene {unknown[0]!r}; there are {', '.join(SCENES)}")
    listed, random = list[Recording](), np.random.default_rng(0)
    for path in paths:
        if path.is_dir() or path.suffix in (".csv", ".tsv"):
            listed += [(clip.path, clip.language) for clip in read_manifest(path)]
        else:
            listed.append((path, None))
    chosen = [listed[n] for n in random.permutation(len(listed))[: min(count, _MOST_RECORDINGS)]]
    if not scenes:
        return [Caller(_packets(_read(path)), language) for path, language in chosen]
    vad, callers = open_vad(), []
    for path, language in chosen:
        cast = _cast(listed, (path, language), scenes, local)
        call = cast.call(SCENES[random.choice(scenes)], _read(path), vad, random)
        callers.append(Caller(_packets(call.sides[0]), language, call.turns[0][0]))
    return callers


def _cast(
    listed: Sequence[Recording], caller: Recording, scenes: Sequence[str], local: str
) -> Cast:
    not_foreign = (None, NO_LANGUAGE, local, caller[1])
    cast = Cast(
        [partial(_read, path) for path, tag in listed if tag == local and path != caller[0]],
        [partial(_read, path) for path, tag in listed if tag not in not_foreign],
    )
    for name in scenes:
        if not cast.can_play(SCENES[name]):
            voice = "another language" if SCENES[name].is_background_foreign else local
            raise InputError(f"the scene {name} needs a manifest with other speakers of {voice}")
    return cast


def _read(path: Path, random: np.random.Generator | None = None) -> Samples:
    try:
        return np.asarray(read_recording(path, _LONGEST_CALL_SECONDS)[0])
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _packets(samples: Samples) -> list[bytes]:
    return in_packets(encode(samples, "mulaw"), PACKET_SAMPLES)
