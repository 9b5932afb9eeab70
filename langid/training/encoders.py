"""The encoders that a recipe asks for: as published, another model's, or newly pruned."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from speechbrain.utils.distributed import run_on_main

from langid.errors import InputError
from langid.loading import component_folder
from langid.model.components import TOKENS_FILE, Component
from langid.model.folder import find_folder, read_folder
from langid.training.compression.distill import TeacherExample, learn_pruning
from langid.training.examples import Examples
from langid.training.fit import process_count
from langid.training.recipe import Recipe
from langid.training.store import NO_CLIP, open_cache


def tokens_of(encoder: Component | None) -> tuple[str, ...]:
    if not encoder:
        return ()
    return tuple(json.loads((component_folder(encoder) / TOKENS_FILE).read_bytes()))


def feature_encoder(recipe: Recipe) -> Component | None:
    """The one that the network learns from. Every pruning imitates it, so they share a network."""
    if not recipe.encoder_name:
        return None
    return _borrowed(recipe, recipe.features_from) or Component(recipe.encoder)


def served_encoder(recipe: Recipe, draws: Examples, cache: Path) -> Component | None:
    if recipe.encoder_name and (recipe.slim_from or recipe.slim_examples):
        return _borrowed(recipe, recipe.slim_from) or _distilled(recipe, draws, cache)
    return feature_encoder(recipe)


def _borrowed(recipe: Recipe, model: str) -> Component | None:
    if not model:
        return None
    encoder = read_folder(find_folder(model)).encoder
    if not encoder or encoder.name != recipe.encoder:
        raise InputError(f"the encoder of {model} is not {recipe.encoder}")
    return encoder


def _distilled(recipe: Recipe, draws: Examples, cache: Path) -> Component:
    # Languages with no Whisper token are left out of distillation, so that tests on them
    # predict how a language that a site adds will fare.
    taught = sorted(set(tokens_of(Component(recipe.encoder))) - set(recipe.leave_out))
    settings = recipe.slim_examples, recipe.slim_share, recipe.slim_frame_share
    key = draws.key(Component(recipe.encoder), settings), taught
    prunings = open_cache(cache / "prunings")
    pruning = prunings.read_entry(key, bytes)
    if pruning is None:
        run_on_main(lambda: len(_teacher_examples(recipe, draws, taught, cache)))
        work = prunings.get_path((key, process_count()))
        pruning = learn_pruning(recipe, _teacher_examples(recipe, draws, taught, cache), work)
        run_on_main(prunings.write_entry, [key, pruning])
    return Component(recipe.encoder, pruning)


def _teacher_examples(
    recipe: Recipe, draws: Examples, taught: Sequence[str], cache: Path
) -> list[TeacherExample]:
    samples, answers = (
        draws.stored(cache, encoder, recipe.slim_examples, "snippets to distil on")
        for encoder in (None, Component(recipe.encoder))
    )
    return [
        (speech.features[:, 0].astype(np.float32), answer)
        for speech, answer in zip(samples, answers, strict=True)
        if answer.clip == NO_CLIP or draws.clips[answer.clip].language in taught
    ]
