"""The experiment of adding a language to a model that was trained without it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
import soundfile

from evaluation.tables import text_table
from experiments.lab import Lab
from experiments.scorecard import WIDER_LANGUAGES
from experiments.site_calls import over_odd_line
from langid.audio.line import LINE_RATE_HZ
from langid.data.corpus import clip_seconds, read_clip, usable_clips
from langid.data.manifest import Clip
from langid.decision.profile import read_profile
from langid.kept import KeptModel
from langid.training.adaptation.adapt import adapt_bundle
from langid.training.adaptation.labels import language_labels
from langid.training.recipe import read_recipe

_LEFT_OUT = ("yue", "ky")
_GIVEN_SECONDS = 300
_RECALL_SECONDS = 5
_ODD_LINE_EVERY = 3


def _first_minutes(clips: Sequence[Clip], tag: str) -> list[Clip]:
    own = [clip for clip in clips if clip.language == tag]
    return own[: np.searchsorted(np.cumsum([clip_seconds(clip) for clip in own]), _GIVEN_SECONDS)]


def _over_odd_line(clips: Sequence[Clip], folder: Path) -> list[Clip]:
    copies = [replace(c, path=folder / f"{c.language}-{c.path.stem}.wav") for c in clips]
    for clip, copy in zip(clips, copies, strict=True):
        soundfile.write(copy.path, over_odd_line(read_clip(clip)), LINE_RATE_HZ)
    return copies


def adaptation_table(lab: Lab) -> str:
    whole, rows = read_recipe("default", lab.corpus), []
    base = lab.trained(msgspec.structs.replace(whole, leave_out=(*whole.leave_out, *_LEFT_OUT)))
    profile = read_profile(whole.profile, base.spec.languages)
    with TemporaryDirectory() as scratch:
        for tag, is_odd in (("yue", False), ("ky", False), ("ky", True)):
            among, given = (*WIDER_LANGUAGES, tag), _first_minutes(usable_clips(whole.train), tag)
            tested = [clip for clip in lab.clips("languages") if clip.language in among]
            if is_odd:
                tested = [
                    c for n, c in enumerate(tested) if c.language == tag or not n % _ODD_LINE_EVERY
                ]
                given, tested = (_over_odd_line(own, Path(scratch)) for own in (given, tested))
            labels = language_labels(given, "train.csv")
            adapted, _ = adapt_bundle(KeptModel(base, lab.cache), labels, profile, "train.csv")
            before, after = (
                lab.forced_choices(own, tested, _RECALL_SECONDS, among) for own in (base, adapted)
            )
            is_own, is_other = after["language"] == tag, ~after["language"].isin(_LEFT_OUT)
            rows.append([
                tag + ", all over one odd line" * is_odd,
                f"{after['right'][is_own].sum()} of {is_own.sum()}",
                *(f"{calls['right'][is_other].mean():.1%}" for calls in (before, after)),
                f"{(after['choice'][is_other] == tag).sum()} of {is_other.sum()}",
            ])  # fmt: skip
    head = ["", "Named", "Others: before", "After", "Others taken for it"]
    return text_table(head, rows)
