"""A training run, from a recipe to a model folder."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from speechbrain.utils.distributed import if_main_process, run_on_main

from langid.data.corpus import (
    hash_fraction,
    speaker_counts,
    split_by_speaker,
    training_noise,
    usable_clips,
)
from langid.data.manifest import NO_LANGUAGE, Clip
from langid.data.provenance import source_of
from langid.decision.profile import read_profile
from langid.errors import InputError
from langid.model.check import checking_encoder
from langid.model.components import Component
from langid.model.folder import (
    EXEMPLARS_PER_LANGUAGE,
    HELD_OUT_FOLDER,
    Bundle,
    Exemplars,
    check_free,
    save_folder,
)
from langid.model.scorer import Embedder
from langid.model.spec import Spec
from langid.training.backend import check_bars, first_tables, second_tables
from langid.training.calibrate import Calibrator
from langid.training.encoders import feature_encoder, served_encoder, tokens_of
from langid.training.examples import Examples
from langid.training.fit import CURVES_FILE, fit_network, process_count, process_group
from langid.training.material import Material
from langid.training.recipe import Recipe
from langid.training.store import Labelled, fingerprint, open_cache
from langid.training.to_onnx import embedding_graph

_NO_SPEECH_SHARE = 0.03


def train(recipe: Recipe, out: Path, cache: Path) -> None:
    check_free(out, cache)
    with process_group():
        run = Run(recipe, cache)
        everything = run.training + run.calibration
        model, calibrator, is_main = run.fitted(everything), run.calibrator(), if_main_process()
    if not is_main:
        return
    held_out = calibrator.held_out()
    spec = held_out.spec
    both = source_of("training and calibration", spec.sources[1].name, run.calibration.clips)
    model = model.with_spec(
        calibration=spec.calibration, recalls=spec.recalls, sources=(spec.sources[0], both)
    )
    with TemporaryDirectory() as scratch:
        save_folder(held_out, folder := Path(scratch) / HELD_OUT_FOLDER)
        save_folder(with_exemplars(model, everything), out, [folder])
    shutil.copy(run.work_folder(everything) / CURVES_FILE, out)


class Run:
    """Snippets are drawn from whole manifests and filtered after, so that runs share them."""

    def __init__(self, recipe: Recipe, cache: Path) -> None:
        self._recipe, self._cache = recipe, cache
        training, validation = split_by_speaker(usable_clips(recipe.train))
        calibration = usable_clips(recipe.calibration)
        for manifest, clips in ((recipe.train, training), (recipe.calibration, calibration)):
            if silent := next((clip for clip in clips if clip.language == NO_LANGUAGE), None):
                raise InputError(
                    f"{silent.source}: {NO_LANGUAGE!r} is not a language; list clips without "
                    "speech in the recipe's noise manifest"
                )
            if len({clip.language for clip in self._used(clips)} - {*recipe.unseen_languages}) < 2:
                raise InputError(f"{manifest} needs clips in two languages or more")
        self._features = feature_encoder(recipe)
        self._tokens = tokens_of(self._features)
        languages = {*self._tokens, *(clip.language for clip in (*training, *calibration))}
        self.profile = read_profile(recipe.profile, languages)
        noise = training_noise(usable_clips(recipe.noise)) if recipe.noise else []
        self._draws = Examples(
            training, noise, recipe.speed_percent, recipe.codecs, _NO_SPEECH_SHARE,
            self.profile.priors,
        )  # fmt: skip
        self.training = self._material(self._draws, "snippets", recipe.examples, 0)
        count = round(recipe.examples * recipe.calibration_share) or 1
        draws = replace(self._draws, clips=calibration)
        self.calibration = self._material(draws, "calibration snippets", count, 1)
        self.validation = Material([], [])
        if validation:
            draws = Examples(validation, [], (100, 100), ("mulaw",), scenes={})
            self.validation = self._material(draws, "validation", recipe.validation_examples)

    def calibrator(self) -> Calibrator:
        """Each manifest is scored by what was fitted on the other."""
        recipe = self._recipe
        training, calibration = (
            own.without(recipe.unseen_languages) for own in (self.training, self.calibration)
        )
        sources = (
            source_of("training", Path(recipe.train).name, training.clips),
            source_of("calibration", Path(recipe.calibration).name, calibration.clips),
        )
        held_out = self.fitted(training).with_spec(name=f"{recipe.name}-held-out", sources=sources)
        return Calibrator(
            held_out, calibration, self.fitted(calibration), training, self.profile,
            recipe.wrong_cost, self._cache,
        )  # fmt: skip

    def fitted(self, material: Material) -> Bundle:
        """The scorers, with no calibration and no exemplars."""
        recipe, speakers = self._recipe, speaker_counts(material.clips)
        others = (*recipe.other_languages, *recipe.unseen_languages)
        checked = [(e.check, e.language) for e in material.speech if e.check]
        spec = Spec(
            recipe.name,
            recipe.encoder_name,
            self._tokens,
            speakers,
            tuple(tag for tag in others if tag in speakers),
            second_encoder=recipe.second_encoder or None,
            check_encoder=recipe.check_encoder or None,
            check_bars=check_bars(self._tokens, *zip(*checked, strict=True)) if checked else {},
            local_language=self.profile.local_language,
        )
        examples, validation = (_labelled(own, spec) for own in (material, self.validation))
        work = self.work_folder(material)
        network = fit_network(recipe, len(speakers) + 1, examples, validation, work)
        weight, bias = (own.detach().numpy() for own in network.output.parameters())
        snippets, languages = zip(*((e.first, e.language) for e in material.speech), strict=True)
        second = None
        if heard := [(e.second, e.language) for e in material.speech if e.second]:
            second = second_tables(spec, *zip(*heard, strict=True))
        return Bundle(
            spec,
            embedding_graph(network) if if_main_process() else b"",
            first_tables(spec, weight, bias, snippets, languages),
            Exemplars.of(np.zeros((0, recipe.width)), np.zeros(0)),
            self._encoder.pruning if self._encoder else b"",
            second,
        )

    def work_folder(self, material: Material) -> Path:
        recipe = self._recipe
        settings = recipe.epochs, recipe.batch_size, recipe.learning_rate, recipe.width, recipe.seed
        counts = recipe.examples, len(material.examples), recipe.validation_examples
        draws = self._draws.key(self._features, counts), fingerprint(self.validation.clips)
        # A checkpoint fits only the number of processes that wrote it.
        key = fingerprint(material.clips, draws, settings, process_count())
        return open_cache(self._cache / "runs").get_path(key)

    @cached_property
    def _encoder(self) -> Component | None:
        return served_encoder(self._recipe, self._draws, self._cache)

    def _material(
        self, draws: Examples, label: str, count: int, manifest: int | None = None
    ) -> Material:
        recipe = self._recipe
        heard = 0 if manifest is None else recipe.second_examples[manifest]
        second = Component(recipe.second_encoder) if recipe.second_encoder else None
        stages = (
            (self._features, count),
            (second, heard),
            (checking_encoder(recipe.check_encoder), heard),
        )
        # Under torchrun one process fills the cache, using every core, and the others read it.
        run_on_main(lambda: len(Material.drawn(draws, self._cache, label, *stages).examples))
        material = Material.drawn(draws, self._cache, label, *stages)
        return material.only(self._used(material.clips, manifest == 0))

    def _used(self, clips: Sequence[Clip], is_thinned: bool = False) -> list[Clip]:
        share = self._recipe.speaker_share if is_thinned else 1
        return [
            clip
            for clip in clips
            if hash_fraction(f"share {clip.speaker or clip.written_path}") < share
            and clip.language not in self._recipe.leave_out
        ]


def _labelled(material: Material, spec: Spec) -> list[Labelled]:
    labels = {tag: index for index, tag in enumerate([*spec.speakers, ""])}
    return [(e.first, labels[e.language]) for e in material.examples if e.language in labels]


def with_exemplars(bundle: Bundle, material: Material) -> Bundle:
    examples, network = _labelled(material, bundle.spec), Embedder(bundle.network)
    order = np.random.default_rng(0).permutation(len(examples))
    labels = np.array([label for _, label in examples])
    kept = np.concatenate(
        [order[labels[order] == label][:EXEMPLARS_PER_LANGUAGE] for label in set(labels)]
    )
    embeddings = [network(examples[index][0].features) for index in kept]
    return replace(bundle, exemplars=Exemplars.of(np.array(embeddings), labels[kept]))
