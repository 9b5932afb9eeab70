"""Adapts a model to a site's labelled calls, or to recordings of one language."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from langid.audio.files import duration_seconds
from langid.data.manifest import read_manifest
from langid.data.provenance import clip_digest, source_of
from langid.decision.profile import Profile, read_profile
from langid.decision.recording import identify_recording
from langid.decision.settings import recording_settings
from langid.decision.verdict import Verdict, verdict_of
from langid.errors import InputError
from langid.kept import KeptModel
from langid.languages import name_of, tag_of
from langid.model.folder import Bundle, Exemplars, check_free, find_folder, read_folder, save_folder
from langid.model.scorer import Model
from langid.training.adaptation.change import Change, Judged
from langid.training.adaptation.labels import (
    FOLDS,
    Label,
    call_labels,
    language_clips,
    language_labels,
)
from langid.training.adaptation.lessons import Lesson, lesson_of, sides_of
from langid.training.adaptation.offsets import recalibrated, scored
from langid.training.adaptation.refit import refitted
from langid.triage.hearing import check_local_language

# For a language that the network lacks: two to learn from, while one is held back.
_LEAST_CALLS = 3


def adapt(
    model: str,
    language: str | None,
    recordings: Path,
    out: Path,
    channel: int | None = None,
    profile: str = "us",
    cache: Path = Path("runs/cache"),
) -> Change:
    """Writes the model unless the change has objections."""
    check_free(out, cache)
    bundle = read_folder(folder := find_folder(model))
    if not len(bundle.exemplars.labels):
        raise InputError(f"{model} is for testing alone; adapt the model that holds it")
    clips = language_clips(tag_of(language), recordings) if language else read_manifest(recordings)
    if channel:
        clips = [clip.with_caller_channel(channel) for clip in clips]
    name = recordings.resolve().name
    labels = language_labels(clips, name) if language else call_labels(clips, name)
    site = read_profile(profile, {*bundle.spec.languages, *(own.language for own in labels)})
    if not language:
        check_local_language(site)
        _check_unheard(bundle, labels)
    adapted, change = adapt_bundle(KeptModel(bundle, cache, folder), labels, site, name)
    if not change.objections:
        save_folder(adapted, out)
    return change


def adapt_bundle(
    kept: KeptModel, labels: Sequence[Label], profile: Profile, name: str
) -> tuple[Bundle, Change]:
    """By cross-validation, so that every label both teaches and tests."""
    old, local = kept.bundle, profile.call_taker_language
    heard = kept.each(partial(lesson_of, profile, len(labels)), labels, "recordings")
    lessons, left_out = _usable(old, list(heard))
    tags, folds = {own.label.language for own in lessons}, range(FOLDS)
    exemplar_folds = np.arange(len(old.exemplars.labels)) % FOLDS
    held = [[own for own in lessons if own.label.fold == fold] for fold in folds]
    fits = [
        refitted(
            replace(old, exemplars=old.exemplars.only(exemplar_folds != fold)),
            [own for own in lessons if own.label.fold != fold],
        )
        for fold in folds
    ]
    scores = [own for fold in folds for own in scored(fits[fold], held[fold], local)]
    fits = [
        recalibrated(
            fit, [own for own in scores if own.label.fold != fold], old.spec.speakers, profile
        )
        for fold, fit in enumerate(fits)
    ]
    # Also those that taught nothing, since they too can be harmed.
    judged = kept.each(partial(_judged, profile, fits), labels, "held back")
    change = Change(
        list(judged),
        _forgotten(old, fits, exemplar_folds),
        1 / max(1 - (profile.thresholds.identified or old.spec.calibration.threshold), 1e-3),
        left_out,
        tags - old.spec.speakers.keys(),
    )
    new = recalibrated(refitted(old, lessons), scores, old.spec.speakers, profile)
    return _named(new, old, [own.label for own in lessons], name), change


def _check_unheard(bundle: Bundle, labels: Sequence[Label]) -> None:
    """A call that the model has learnt from cannot be held back."""
    learnt = {clip for own in bundle.spec.sources if own.use == "adaptation" for clip in own.clips}
    if again := next((own.clip for own in labels if clip_digest(own.clip) in learnt), None):
        raise InputError(
            f"{again.source}: {bundle.spec.name} has already learnt from {again.written_path}; "
            "adapt the model that it was made from"
        )


def _usable(old: Bundle, lessons: Sequence[Lesson]) -> tuple[list[Lesson], list[str]]:
    """And why the rest are not."""
    taught = [own.label for own in lessons if own.turns and not own.label.is_by_model]
    counts = Counter(tag for tag, _ in {(own.language, own.fold) for own in taught})
    least = _LEAST_CALLS if lessons[0].label.is_call else 2
    known = {*old.spec.speakers} - {*old.spec.other_languages}
    thin = (
        {own.label.language for own in lessons} - known - {t for t in counts if counts[t] >= least}
    )
    labelled = {own.label.language for own in lessons if not own.label.is_by_model}
    left_out = [
        f"{name_of(tag)} was left out: it has {counts[tag]} of the {least} speakers that it needs"
        for tag in sorted(thin & labelled)
    ]
    if not counts.keys() - thin:
        raise InputError("; ".join(left_out) or "the labelled recordings hold no caller's speech")
    return [own for own in lessons if own.label.language not in thin], left_out


def _judged(profile: Profile, fits: Sequence[Bundle], kept: KeptModel, label: Label) -> Judged:
    sides, channel = sides_of(label)

    def verdict(own: Model) -> Verdict:
        site = profile if label.is_call else Profile()
        result = identify_recording(own, recording_settings(site), [sides], channel)
        # Such a recording may be too short to decide on, and its language has yet to get a prior.
        if not label.is_call and label.language in dict(result.ranking[:1]):
            return "right"
        return verdict_of(result, label.language, site.groups)

    return Judged(label, verdict(kept.model), verdict(replace(kept, bundle=fits[label.fold]).model))


def _forgotten(old: Bundle, fits: Sequence[Bundle], folds: np.ndarray) -> dict[str, float]:
    def is_right(bundle: Bundle, held: Exemplars) -> np.ndarray:
        return np.asarray(bundle.tables.network_logits(held.embeddings).argmax(1) == held.labels)

    losses = is_right(old, old.exemplars).astype(float)
    for fold, fit in enumerate(fits):
        losses[folds == fold] -= is_right(fit, old.exemplars.only(folds == fold))
    owned = {tag: losses[old.exemplars.labels == n] for n, tag in enumerate(old.spec.speakers)}
    return {tag: float(own.mean()) for tag, own in owned.items() if len(own)}


def _named(new: Bundle, old: Bundle, labels: Sequence[Label], name: str) -> Bundle:
    before, is_call = old.spec.speakers, labels[0].is_call
    mostly_new = {tag for tag, count in new.spec.speakers.items() if count > 2 * before.get(tag, 0)}
    taught = mostly_new if is_call else {labels[0].language}
    clips = [own.clip for own in labels]
    if is_call:
        # With no speakers: a mark may be a telephone number, whose hash would hide nothing.
        clips = [replace(c, columns={"seconds": str(duration_seconds(c.path))}) for c in clips]
    return new.with_spec(
        name=f"{old.spec.name}+{'site' if is_call else labels[0].language}",
        # The held-back recordings share the site's line, so they are no test of the model at large.
        recalls={tag: recall for tag, recall in old.spec.recalls.items() if tag not in taught},
        sources=(*old.spec.sources, source_of("adaptation", name, clips)),
    )
