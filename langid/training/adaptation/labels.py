"""Which recordings to learn from, what each stands for, and which are held back together."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import multimode

from langid.data.corpus import checked_clips, clip_seconds, hash_fraction
from langid.data.layouts import index_in
from langid.data.manifest import NO_LANGUAGE, Clip, clips_in, read_manifest
from langid.errors import InputError
from langid.languages import is_placeholder, name_of, tag_of
from langid.triage.sheet import CLUSTER, MODEL_LABEL

FOLDS = 5
_LEAST_SECONDS = 60
# Of each language. More would take longer, and say the same.
_MOST_MODEL_LABELS, _MOST_RECORDINGS = 100, 600


@dataclass(frozen=True)
class Label:
    clip: Clip
    is_call: bool = True
    """A call-taker may be heard. If not, all of the speech is in the clip's language."""
    is_by_model: bool = False
    weight: float = 1
    """How many of the site's calls it stands for."""
    fold: int = 0

    @property
    def language(self) -> str:
        return self.clip.language

    @property
    def owner(self) -> str:
        """With no speaker stated, a recording and its copies are one speaker."""
        return self.clip.speaker or self.clip.sound_key[0]


def call_labels(clips: Sequence[Clip], name: str) -> list[Label]:
    """A person's word overrules the model's, even if it is only "unknown"."""
    if not (by_people := checked_clips([*filter(_is_labelled, clips)])):
        raise InputError(f"{name} has no labels yet; fill in its language column from the top")
    labels, heard_in = [Label(clip) for clip in by_people], defaultdict(list)
    for clip in by_people:
        heard_in[clip.columns.get(CLUSTER)].append(clip.language)
    by_model = defaultdict(list)
    for clip in clips:
        written = _model_label(clip) or ""
        # A site may have deleted some since, and a sample of these is enough.
        if not clip.language and not is_placeholder(written) and clip.path.is_file():
            tag, cluster = _tag_in(clip, written), clip.columns.get(CLUSTER)
            # The model can be sure that a language which it lacks is a close relative.
            if not (cluster and heard_in[cluster]) or tag in multimode(heard_in[cluster]):
                by_model[tag].append(clip)
    for tag, own in by_model.items():
        sample = [replace(c, language=tag, problem="") for c in _sample(own, _MOST_MODEL_LABELS)]
        labels += [Label(clip, is_by_model=True, weight=len(own) / len(sample)) for clip in sample]
    return _in_folds(labels)


def language_clips(tag: str, recordings: Path) -> list[Clip]:
    if recordings.is_dir() and not index_in(recordings):
        return checked_clips(list(clips_in(recordings, tag)))
    clips = read_manifest(recordings)
    if _model_label(clips[0]) is not None:
        raise InputError(
            f"{recordings} lists whole calls, whose call-takers do not speak {name_of(tag)}; "
            "leave out the language"
        )
    return checked_clips([clip for clip in clips if clip.language == tag])


def language_labels(clips: Sequence[Clip], name: str) -> list[Label]:
    """For recordings that hold one language and nothing else."""
    clips = _sample(clips, _MOST_RECORDINGS)
    seconds = sum(map(clip_seconds, clips))
    if len(clips) < 2 or seconds < _LEAST_SECONDS:
        raise InputError(
            f"{name} has {len(clips)} recordings and {seconds:.0f} s of this language; "
            f"the least is 2 and {_LEAST_SECONDS} s"
        )
    return _in_folds([Label(clip, is_call=False) for clip in clips])


def _model_label(clip: Clip) -> str | None:
    """None if there is no such column. People tidy its name into words."""
    cells = (
        cell for name, cell in clip.columns.items() if re.sub("[ -]", "_", name) == MODEL_LABEL
    )
    return next(cells, None)


def _is_labelled(clip: Clip) -> bool:
    return clip.language != NO_LANGUAGE and not (clip.problem and is_placeholder(clip.language))


def _tag_in(clip: Clip, written: str) -> str:
    try:
        return tag_of(written)
    except InputError as error:
        raise InputError(f"{clip.source}: {MODEL_LABEL}: {error}") from error


def _sample(clips: Sequence[Clip], count: int) -> list[Clip]:
    """The same however the rows are sorted."""
    return sorted(clips, key=lambda clip: hash_fraction(clip.path.name))[:count]


def _in_folds(labels: Sequence[Label]) -> list[Label]:
    """A language's speakers are dealt in turn. If one has made every recording, those are."""
    speakers = Counter(tag for tag, _ in {(own.language, own.owner) for own in labels})
    folds: dict[str, int] = {}
    dealt = []
    for own in sorted(labels, key=lambda own: (own.language, own.is_by_model, own.clip.sound_key)):
        owner = own.owner if own.is_call or speakers[own.language] > 1 else own.clip.sound_key[0]
        dealt.append(replace(own, fold=folds.setdefault(owner, len(folds) % FOLDS)))
    return dealt
