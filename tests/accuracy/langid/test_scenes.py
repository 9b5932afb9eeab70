"""The default model in the simulator's scenes."""

from functools import partial

import numpy as np
import pytest

from langid.data.corpus import read_clip
from langid.data.manifest import read_manifest
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES
from tests.support.helpers import results_of

FOREIGN = ("es", "zh", "ar", "fr", "de", "ja", "ru", "vi", "ko", "pt")


@pytest.fixture(scope="module")
def finals(model, corpus):
    """Each caller's language and final result in a scene."""
    read = [clip for clip in read_manifest(corpus / "languages.csv") if clip.language in FOREIGN]
    accented = read_manifest(corpus / "accents.csv")
    cast = Cast(*([partial(read_clip, clip) for clip in own] for own in (accented[1::2], read)))

    def in_scene(scene, is_english=False):
        random = np.random.default_rng(0)
        for clip in accented[::20] if is_english else read[::5]:
            call = cast.call(SCENES[scene], read_clip(clip), model.vad, random)
            yield clip.language, results_of(model, call.sides[0])[-1]

    return in_scene


@pytest.mark.parametrize(
    ("scene", "is_english"),
    [
        ("echo", False),
        ("mono-mix", False),
        ("television", False),
        ("mono-mix", True),
        ("foreign-television", True),
    ],
)
def test_other_voices_do_not_take_the_route(finals, scene, is_english):
    named = [(language, final.language) for language, final in finals(scene, is_english)]
    assert sum(spoken == routed for spoken, routed in named) >= 0.75 * len(named)
    assert sum(routed not in (spoken, None) for spoken, routed in named) <= 1


def test_whispers_are_heard(finals):
    assert np.mean([final.outcome != "no_speech" for _, final in finals("whisper")]) >= 0.9


def test_one_word_gets_no_wrong_language(finals):
    assert all(final.language in (language, None) for language, final in finals("one-word"))
