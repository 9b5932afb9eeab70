"""Which clips train and which validate, and how often each is drawn."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from langid.audio.files import duration_seconds, read_recording
from langid.audio.line import LINE_RATE_HZ, Samples
from langid.data.manifest import Clip, read_manifest
from langid.errors import InputError

_VALIDATION_SHARE = 0.1
_SPEAKERS_TO_SPLIT = 5
# Beyond this many voices a language is drawn no more often.
_PLENTY_VOICES = 300
_LONGEST_READ_SECONDS = 60
# The correlation above which two channels are two microphones on one speaker.
_SAME_SOUND = 0.3


def usable_clips(manifest: str) -> list[Clip]:
    return checked_clips(read_manifest(Path(manifest)))


def checked_clips(clips: list[Clip]) -> list[Clip]:
    for clip in clips:
        if clip.problem or not clip.path.is_file():
            raise InputError(f"{clip.source}: {clip.problem or f'{clip.path} does not exist'}")
    return clips


def read_clip(clip: Clip, random: np.random.Generator | None = None) -> Samples:
    """One side, at 8 kHz. With `random`, a long recording gives one minute from anywhere in it."""
    try:
        if random and (spare := duration_seconds(clip.path) - _LONGEST_READ_SECONDS) > 0:
            sides = read_recording(clip.path, _LONGEST_READ_SECONDS, random.uniform(0, spare))
        else:
            sides = read_recording(clip.path)
    except InputError as error:
        raise InputError(f"{clip.source}: {clip.written_path}: {error}") from error
    return _labelled_side(clip, sides)


def _labelled_side(clip: Clip, sides: Samples) -> Samples:
    """Learning the call-taker's side under the caller's label would spoil the model."""
    if channel := clip.caller_channel(len(sides)):
        return np.asarray(sides[channel - 1])
    strengths = np.linalg.norm(sides, axis=1)
    loudest: Samples = sides[strengths.argmax()]
    if (np.abs(sides @ loudest) < _SAME_SOUND * strengths * strengths.max()).any():
        raise InputError(
            f"{clip.written_path} has a different sound on each channel; name the caller's "
            "with --channel, or in a manifest's channel column"
        )
    return loudest


def hash_fraction(name: str) -> float:
    """From 0 to 1 and fixed, so that a split does not shift when the corpus grows."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) / 2**32


def split_by_speaker(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Training and validation. Unknown speakers, and languages with few speakers, all train."""
    speakers = defaultdict(set)
    for clip in clips:
        speakers[clip.language].add(clip.speaker)
    needed = {""}.union(*(s for s in speakers.values() if len(s) < _SPEAKERS_TO_SPLIT))
    held_out = {s for c in clips if hash_fraction(s := c.speaker) < _VALIDATION_SHARE} - needed
    training = [clip for clip in clips if clip.speaker not in held_out]
    return training, [clip for clip in clips if clip.speaker in held_out]


def fold_of(clip: Clip) -> str:
    """The manifest's own, or else one of two halves that share no speaker."""
    owner = clip.speaker or clip.written_path
    return clip.columns.get("fold") or "ab"[hash_fraction(f"fold {owner}") < 0.5]


def training_noise(clips: Sequence[Clip]) -> list[Clip]:
    """Half of the noise. The rest is for testing."""
    return [clip for clip in clips if hash_fraction(clip.written_path) < 0.5]


def draw_probabilities(clips: Sequence[Clip], demand: Mapping[str, float]) -> NDArray[np.float64]:
    """Evens out languages and speakers, short of repeating a handful of clips endlessly.

    Languages in `demand`, a profile's priors, are drawn more often. The loss corrects for the
    imbalance, so they are learnt better but not favoured.
    """
    by_speaker = Counter((clip.language, clip.speaker or clip.path) for clip in clips)
    probabilities = np.array([by_speaker[c.language, c.speaker or c.path] ** -0.5 for c in clips])
    languages = np.array([clip.language for clip in clips])
    for language in set(languages):
        own = languages == language
        voices = probabilities[own].sum()
        share = min(voices, _PLENTY_VOICES) ** 0.6 * demand.get(language, 1) ** 0.4
        probabilities[own] *= share / voices
    return np.asarray(probabilities / probabilities.sum())


def clip_seconds(clip: Clip) -> float:
    try:
        return float(clip.columns["seconds"])
    except KeyError, ValueError:
        return len(read_clip(clip)) / LINE_RATE_HZ


def speaker_counts(clips: Sequence[Clip]) -> dict[str, float]:
    """Clips with no speaker may each have their own or all share one, so n count as its root."""
    named, unnamed = defaultdict(set), Counter[str]()
    for clip in clips:
        named[clip.language].add(clip.speaker)
        unnamed[clip.language] += not clip.speaker
    return {
        language: len(named[language] - {""}) + round(unnamed[language] ** 0.5, 2)
        for language in sorted(named)
    }
