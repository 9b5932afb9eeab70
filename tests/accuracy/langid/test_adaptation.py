"""Splitting the corpus, and adding one of its languages to the default model."""

import numpy as np

from evaluation.report.build import Plan, make_report
from evaluation.systems import LocalModel
from langid.audio.segmenter import speech_in
from langid.data.corpus import read_clip, split_by_speaker
from langid.data.manifest import read_manifest
from langid.loading import load_model, open_encoder
from langid.model.components import SHIPPED
from langid.model.folder import read_folder
from langid.model.scorer import Referral
from testbed.processes import Server, command
from testbed.speech import mulaw, prompt_file


def test_no_speaker_is_on_both_sides_of_the_split(corpus):
    training, validation = split_by_speaker(read_manifest(corpus / "train.csv"))
    held_out = {clip.speaker for clip in validation}
    assert len(held_out) > 100 and not held_out & {"", *(clip.speaker for clip in training)}


def test_a_language_is_added_from_a_folder(corpus, tmp_path):
    clips = [clip for clip in read_manifest(corpus / "train.csv") if clip.language == "eo"]
    new_speakers = sorted({clip.speaker for clip in clips})[::4]
    tested = [clip for clip in clips if clip.speaker in new_speakers]
    (recordings := tmp_path / "our-calls").mkdir()
    for clip in clips:
        if clip not in tested:
            (recordings / clip.path.name).symlink_to(clip.path)
    # The model has never met it, so every table has to grow.
    flags = "--out", tmp_path / "m", "--cache", tmp_path / "cache"
    done = command("langid", "adapt", "Esperanto", *flags, recordings, timeout=900)
    assert "0% before" in done.stdout and "too few speakers" in done.stdout, done.stderr
    old, new = read_folder(SHIPPED / "default"), read_folder(tmp_path / "m")
    weights, means = new.tables.output_weight, new.second_tables.head_means
    np.testing.assert_array_equal(np.delete(weights, -2, 0), old.tables.output_weight)
    np.testing.assert_array_equal(means[:-1], old.second_tables.head_means)
    raised = [new.spec.check_bars[tag] - bar for tag, bar in old.spec.check_bars.items()]
    assert min(raised) >= 0
    model, second = load_model(str(tmp_path / "m")), open_encoder(new.second_encoder)
    learnt = []
    for clip in tested:
        speech = speech_in(read_clip(clip), model.vad)
        vote = model.scorer(speech)
        scores = vote.scores, model.scorer(Referral(speech, vote)).scores
        head = new.second_tables.head_logits(second(speech)[1].mean(axis=0))
        is_named = [own.argmax() == model.spec.languages.index("eo") for own in scores]
        learnt.append([*is_named, head.argmax() == len(head) - 1])
    assert (np.mean(learnt, axis=0) >= 0.5).all(), learnt
    with Server("--model", tmp_path / "m") as server:
        final = server.results(mulaw("fr"), top=500)[-1]
    assert final.language == "fr" and "eo" in {entry.language for entry in final.ranking}
    (tmp_path / "m.csv").write_text(f"path,language\n{prompt_file('fr', 'vm-intro')},fr")
    system = LocalModel(str(tmp_path / "m"))
    plan = Plan([tmp_path / "m.csv"], tmp_path / "report", conditions="none")
    source = make_report(plan, system, system.model_info()).provenance.sources[-1]
    assert (source.use, source.name, source.languages) == (
        "adaptation",
        "our-calls",
        ("eo",),
    )
