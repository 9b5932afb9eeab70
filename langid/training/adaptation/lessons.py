"""What one labelled recording teaches: its snippets, as each encoder hears them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from langid.audio.line import Samples, to_samples
from langid.audio.segmenter import speech_in
from langid.data.corpus import read_clip
from langid.decision.profile import Profile
from langid.errors import InputError
from langid.kept import KeptModel
from langid.model.encoder import Encode
from langid.simulation.lines import is_available, random_line
from langid.training.adaptation.labels import Label
from langid.training.excerpts import SHORTEST_SECONDS, random_turn
from langid.training.store import NO_CLIP, Stored
from langid.triage.hearing import hear, joined, read_call

# Drawn from all of the recordings of one language. A quarter go to the other encoders too.
_DRAWS, _DRAWS_A_READ, _LATER_EVERY = 600, 20, 4
_SPEEDS = (0.8, 1.2)


@dataclass(frozen=True)
class Lesson:
    """For the first stage, `features` is the network's embedding."""

    label: Label
    turns: Sequence[Stored]
    """The caller's."""
    local_turns: Sequence[Stored] = ()
    """Those of a foreign call that sound local. Most are the call-taker's."""
    referred: Sequence[tuple[Stored, Stored]] = ()
    """By the first stage and by the second."""
    checked: Sequence[Stored] = ()
    backwards: Sequence[Stored] = ()
    """The same speakers and line, but not the language."""


def lesson_of(profile: Profile, count: int, kept: KeptModel, label: Label) -> Lesson:
    """`count` is the number of recordings."""
    random = np.random.default_rng([*label.clip.sound_key[0].encode()])
    if not label.is_call:
        return _drawn(math.ceil(_DRAWS / count), kept, label, random)
    hearing = hear(kept.model, profile, *sides_of(label))
    first, _, check = kept.encoders
    is_local = label.language == profile.call_taker_language
    turns = [turn.audio for turn in hearing.turns if is_local or turn.is_foreign]
    local_turns = [turn.audio for turn in hearing.turns if not (is_local or turn.is_foreign)]
    # Whatever the language, it is speech that sounds foreign that is referred.
    speech = joined(hearing.foreign)[: to_samples(kept.bundle.spec.turns.longest_snippet_seconds)]
    referred = [speech] if is_local else [speech, random_turn(speech, random)]
    least_samples = to_samples(kept.bundle.spec.turns.least_speech_seconds)
    return Lesson(
        label,
        _encoded(first, turns),
        _encoded(first, local_turns),
        _referred(kept, [own for own in referred if len(own) >= least_samples]),
        _encoded(check, turns)
        if kept.bundle.spec.check_encoder and not (is_local or label.is_by_model)
        else (),
    )


def sides_of(label: Label) -> tuple[Samples, int | None]:
    """The audio, and the caller's channel if it is stated."""
    clip = label.clip
    if not label.is_call:
        return read_clip(clip, np.random.default_rng(0))[None], None
    try:
        sides = read_call(clip.path)
    except InputError as error:
        raise InputError(f"{clip.source}: {clip.written_path}: {error}") from error
    return sides, clip.caller_channel(len(sides))


def _drawn(count: int, kept: KeptModel, label: Label, random: np.random.Generator) -> Lesson:
    """No other language shares this line, so each snippet goes through another, lest the line be
    learnt as the language.
    """
    codecs = tuple(filter(is_available, ("mulaw", "mulaw", "alaw", "gsm", "amr")))
    snippets = []
    for number in range(count):
        if not number % _DRAWS_A_READ:
            speech = speech_in(read_clip(label.clip, random), kept.model.vad)
        if len(speech) >= to_samples(SHORTEST_SECONDS):
            line = replace(random_line(random, codecs), speed=random.uniform(*_SPEEDS))
            snippets.append(line(random_turn(speech, random), random))
    (first, _, check), later = kept.encoders, snippets[::_LATER_EVERY]
    return Lesson(
        label,
        _encoded(first, snippets),
        referred=_referred(kept, later),
        checked=_encoded(check, later) if kept.bundle.spec.check_encoder else (),
        backwards=_encoded(first, [own[::-1].copy() for own in later]),
    )


def _referred(kept: KeptModel, snippets: Sequence[Samples]) -> list[tuple[Stored, Stored]]:
    first, second, _ = kept.encoders
    heard = snippets if kept.bundle.second_encoder else ()
    return list(zip(_encoded(first, heard), _encoded(second, heard), strict=True))


def _encoded(encoder: Encode, snippets: Sequence[Samples]) -> list[Stored]:
    heard = ((len(own), *encoder(own)) for own in snippets)
    return [
        Stored(NO_CLIP, samples, logits, np.atleast_2d(features).astype(np.float16))
        for samples, logits, features in heard
    ]
