"""The experiment of a simulated site that labels 60 of its calls, and adapts a model to them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from evaluation.tables import text_table
from experiments.lab import Lab
from experiments.site_calls import callers, record
from experiments.site_model import trained_without
from langid.data.corpus import hash_fraction, split_by_speaker
from langid.data.manifest import Clip, read_manifest
from langid.decision.profile import Profile, read_profile
from langid.decision.recording import identify_recording
from langid.decision.settings import recording_settings
from langid.decision.verdict import Verdict, verdict_of
from langid.kept import KeptModel
from langid.model.folder import find_folder, read_folder, save_folder
from langid.training.adaptation.adapt import adapt_bundle
from langid.training.adaptation.labels import call_labels
from langid.triage.hearing import read_call
from langid.triage.triage import triage

# Whisper has a token for Mongolian, as it has for Haitian Creole, and none for Kinyarwanda.
NEW = ("mn", "rw")
_MIX = {
    "en": 504, "es": 24, "mn": 24, "rw": 16, "zh": 8, "vi": 6, "ar": 4, "ru": 4, "fr": 4, "ko": 3,
    "pt": 3,
}  # fmt: skip
# The last four never call the site.
_TESTED = dict.fromkeys([*_MIX, "tr", "ja", "am", "fa"], 6)
_TESTED |= {"en": 120, "es": 16, "mn": 20, "rw": 20}
_CALLER_SECONDS = 10
_SITE_SHARE = 0.6
_LABELS, _FIRST_ROWS, _RANDOM_SEEDS = 60, 30, (1, 2, 3)


class Site(NamedTuple):
    calls: list[Clip]
    tested: list[Clip]
    """Calls of speakers whom neither the site nor the model has heard."""


def simulated_site(corpus: Path, folder: Path, seed: int, unheard: Sequence[Clip]) -> Site:
    """`unheard` are more speakers to test on, beside the training manifest's held-out ones."""
    training, validation = split_by_speaker(read_manifest(corpus / "train.csv"))
    held = {clip.speaker for clip in validation if clip.language not in NEW}
    for tag in NEW:
        own = {clip.speaker for clip in training + validation if clip.language == tag}
        speakers = sorted(own, key=lambda speaker: hash_fraction(f"{seed} {speaker}"))
        held |= set(speakers[round(_SITE_SHARE * len(speakers)) :])
    at_site = [clip for clip in training + validation if clip.speaker not in held]
    new = [*unheard, *(clip for clip in training + validation if clip.speaker in held)]
    random = np.random.default_rng(seed)

    def recorded(name: str, clips: Sequence[Clip], counts: dict[str, int]) -> list[Clip]:
        chosen = callers(clips, counts, _CALLER_SECONDS, random)
        return record(folder / name, chosen, [c for c in clips if c.language == "en"], random)

    return Site(recorded("calls", at_site, _MIX), recorded("tested", new, _TESTED))


def _verdict(profile: Profile, kept: KeptModel, clip: Clip) -> Verdict:
    result = identify_recording(kept.model, recording_settings(profile), [read_call(clip.path)])
    return verdict_of(result, clip.language, profile.groups)


def verdicts(kept: KeptModel, profile: Profile, tested: Sequence[Clip]) -> pd.DataFrame:
    """Weighted to the site's mix."""
    calls = pd.DataFrame({
        "language": [clip.language for clip in tested],
        "verdict": [*kept.each(partial(_verdict, profile), tested, "new speakers")],
    })  # fmt: skip
    return calls.assign(weight=[_MIX.get(tag, 0) / _TESTED[tag] for tag in calls["language"]])


def _column(calls: pd.DataFrame) -> list[str]:
    shares = calls.groupby("verdict")["weight"].sum() / calls["weight"].sum()
    counts = pd.crosstab(calls["language"], calls["verdict"])
    counts = counts.reindex(index=[*_TESTED], columns=["right", "wrong"], fill_value=0)
    return [
        f"{1 - shares['right']:.1%}",
        f"{shares.get('wrong', 0):.1%}",
        *(f"{right} / {wrong}" for right, wrong in counts.itertuples(index=False)),
    ]


def site_table(lab: Lab) -> str:
    with TemporaryDirectory() as scratch:
        save_folder(trained_without(lab, NEW), Path(scratch))
        return site_table_for(scratch, lab)


def site_table_for(model: str, lab: Lab, seed: int = 1) -> str:
    wild = [clip for clip in lab.clips("wild") if clip.columns["fold"] != "a"]
    folder = lab.cache / f"site-{seed}"
    site = simulated_site(lab.corpus, folder, seed, [*wild, *lab.clips("accents")])
    triage(model, folder / "calls", manifest := folder / "calls.csv", None, "us", lab.cache)
    rows, truth = read_manifest(manifest), {c.path: c.language for c in site.calls}
    kept = KeptModel(read_folder(find_folder(model)), lab.cache)
    profile = read_profile("us", kept.bundle.spec.languages)
    choices = {"By triage": np.arange(_LABELS)} | {
        f"At random, {own}": np.random.default_rng(own).choice(len(rows), _LABELS, replace=False)
        for own in _RANDOM_SEEDS
    }
    columns = {"Before": ["", "", *_column(verdicts(kept, profile, site.tested))]}
    for name, chosen in choices.items():
        filled = [
            replace(row, language=truth[row.path], problem="") if number in chosen else row
            for number, row in enumerate(rows)
        ]
        adapted, change = adapt_bundle(kept, call_labels(filled, name), profile, name)
        served = kept if change.objections else replace(kept, bundle=adapted)
        columns[name] = [
            str(sum(row.language in NEW for row in filled)),
            "No" if change.objections else "Yes",
            *_column(verdicts(served, profile, site.tested)),
        ]
    names = [
        "Labels in the new languages", "Model written", "Wrong or undecided", "Wrong",
        *(f"{tag}: right / wrong, of {count}" for tag, count in _TESTED.items()),
    ]  # fmt: skip
    first = [truth[row.path] for row in rows[:_FIRST_ROWS]]
    found = " and ".join(f"{first.count(tag)} in {tag}" for tag in NEW)
    table = text_table(["", *columns], [*zip(names, *columns.values(), strict=True)])
    return f"{table}\n\nThe first {_FIRST_ROWS} rows have {found}."
