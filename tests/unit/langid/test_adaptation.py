"""Adaptation's rules, with no audio."""

from pathlib import Path

import numpy as np
import pytest

from langid.data.manifest import Clip, read_manifest
from langid.decision.profile import Profile
from langid.decision.settings import Settings
from langid.decision.tally import Tally
from langid.model.folder import find_folder, read_folder
from langid.model.scorer import Vote
from langid.training.adaptation.change import Change, Judged
from langid.training.adaptation.labels import Label, call_labels
from langid.training.adaptation.offsets import Scored, recalibrated


def label(tag, **more):
    return Label(Clip(Path(), "", tag, "", {"speaker": "somebody"}), **more)


def labels_of(folder, *rows):
    lines = ["path,language,model_labelled,cluster,speaker"]
    for number, row in enumerate(rows):
        (folder / f"{number}.wav").write_text(str(number))
        lines.append(f"{number}.wav,{row}")
    (folder / "m.csv").write_text("\n".join(lines))
    return call_labels(read_manifest(folder / "m.csv"), "m.csv")


def test_a_person_overrules_the_model_in_a_row_and_in_its_cluster(tmp_path):
    rows = "Haitian Creole,fr,1", ",fr,1", ",fr,2", "?,fr,2", "none,en,", "nan-TW,,3", ",,2"
    used = {
        (own.clip.path.stem, own.language, own.is_by_model) for own in labels_of(tmp_path, *rows)
    }
    assert used == {("0", "ht", False), ("2", "fr", True), ("5", "nan", False)}


def test_a_sample_of_the_model_labels_stands_for_them_all(tmp_path):
    sample = [own for own in labels_of(tmp_path, "es,,1", *[",en,"] * 250) if own.is_by_model]
    assert len(sample) == 100 and sum(own.weight for own in sample) == 250


def test_a_speakers_calls_are_held_back_together(tmp_path):
    labels = labels_of(tmp_path, *(f"ht,,1,caller {number % 5}" for number in range(15)))
    assert len({(own.owner, own.fold) for own in labels}) == len({own.fold for own in labels}) == 5


def test_one_caller_is_one_speaker_however_often_they_ring(tmp_path):
    assert len({own.fold for own in labels_of(tmp_path, *["ht,,1,a caller"] * 3)}) == 1


def changed(tag, count, before, after, **more):
    return [Judged(label(tag, **more), before, after)] * count


@pytest.mark.parametrize(
    ("losses", "forgotten", "objection"),
    [
        (changed("es", 2, "right", "undecided"), {"fr": 0.1}, None),
        (changed("es", 5, "right", "undecided"), {}, "Spanish loses 5"),
        (changed("ht", 2, "undecided", "wrong"), {}, "cost more"),
        (changed("en", 3, "right", "undecided", weight=5), {}, "Fewer calls"),
        ([], {"fr": 0.5}, "French loses 50%"),
    ],
)
def test_a_gain_in_one_language_excuses_no_real_loss(losses, forgotten, objection):
    reasons = Change([*changed("ht", 10, "undecided", "right"), *losses], forgotten, 10).objections
    assert [objection in reason for reason in reasons] == [True] * bool(objection)


def test_recalibration_finds_a_bias_though_half_of_the_turns_are_the_call_takers():
    random, bundle, calls = np.random.default_rng(0), read_folder(find_folder("fast")), []
    tags = np.array([*bundle.spec.languages, ""])
    for tag in ["en"] * 400 + ["es"] * 150 + ["ht"] * 50:
        said = np.where(random.random(8) < 0.5, tag, "en")[:, None] == tags
        # These are true log-likelihoods, but for the bias against one language.
        scores = 2 * (2 * said + random.normal(size=said.shape)) - 2 * (tags == "ht")
        calls.append(Scored(label(tag), ([*scores], [])))
    profile = Profile(local_language="en", priors={"es": 15_000, "ht": 5_000})
    offsets = recalibrated(bundle, calls, bundle.spec.speakers, profile).spec.calibration.offsets
    assert offsets == pytest.approx({"es": 0, "ht": 2}, abs=0.4)


@pytest.mark.parametrize(
    ("priors", "odds"), [({"es": 20, "en": 900}, 0.5), ({"es": 20, "mn": 2}, 0.1), ({}, 1)]
)
def test_a_sites_language_is_in_demand_unless_the_profile_says_otherwise(priors, odds):
    spec = read_folder(find_folder("fast")).with_spec(site_demand={"mn": 0.5}).spec
    even = Vote(np.zeros(len(spec.languages) + 1))
    ranking = dict(
        Tally(spec, Settings(Profile(local_language="en", priors=priors)))
        .ranked([even], np.ones(1))
        .ranking
    )
    assert ranking["mn"] / ranking["es"] == pytest.approx(odds)
