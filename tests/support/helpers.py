"""What a test needs installed, and shorthands for judging a call."""

import os
import shutil
from dataclasses import replace
from itertools import chain, cycle, repeat

import msgspec
import numpy as np
import pytest

from langid.decision.call import Call
from langid.decision.profile import read_profile
from langid.decision.recording import identify_recording
from langid.decision.settings import Settings
from langid.model.scorer import Vote


def need(is_there, what):
    if not is_there:
        # In CI a skipped test would be a check that cannot fail.
        (pytest.fail if os.environ.get("LANGID_TEST_NO_SKIPS") else pytest.skip)(f"needs {what}")


def program(name):
    need(path := shutil.which(name), f"the {name} program")
    return path


def settings_for(model, profile="us", **limits):
    return Settings(read_profile(str(profile), model.spec.languages), **limits)


def results_of(model, audio, sizes=(10**9,), channel=None, **options):
    """Every result of a live call, with packets of these sizes in turn."""
    audio = np.atleast_2d(audio)
    call, results, start = Call(model, settings_for(model, **options), len(audio), channel), [], 0
    for size in cycle(sizes):
        call.receive_audio(audio[:, start : start + size])
        results += call.results(model.scorer)
        if (start := start + size) >= audio.shape[1]:
            break
    call.hang_up()
    return [*results, *call.results(model.scorer)]


def vote_for(model, probabilities):
    tags = [*model.spec.languages, "other"]
    return Vote(np.log([probabilities.get(tag, 1e-5) for tag in tags]))


def without_check(model):
    return replace(model, spec=msgspec.structs.replace(model.spec, check_bars={}))


def scripted_scorer(model, *votes):
    """Its votes give these probabilities, in turn, and then the last for ever."""
    waiting = chain(votes, repeat(votes[-1]))
    return lambda snippet: vote_for(model, next(waiting))


def voting(model, *votes):
    """A model with scripted votes, and no check or preview to use them up."""
    turns = msgspec.structs.replace(model.spec.turns, preview_seconds=20)
    spec = msgspec.structs.replace(model.spec, check_bars={}, turns=turns)
    return replace(model, spec=spec, scorer=scripted_scorer(model, *votes))


def judged(model, *sides, channel=None, **options):
    return identify_recording(model, settings_for(model, **options), [np.stack(sides)], channel)
