"""The default model on the corpus."""

import numpy as np

from evaluation.report.calls import MAJOR_LANGUAGES, first_ranked
from evaluation.systems import LocalModel, TrialSettings
from experiments.scorecard import WIDER_LANGUAGES, over_telephone
from langid.data.manifest import read_manifest


def test_accuracy_on_the_major_languages_over_a_telephone_line(corpus):
    system = LocalModel.cross_fitted("default")
    settings = [TrialSettings("flat", MAJOR_LANGUAGES, s) for s in (3, 5)] + [TrialSettings("us")]
    rows = []
    for clip in read_manifest(corpus / "languages.csv"):
        if clip.language in MAJOR_LANGUAGES:
            *forced, final = system.identify(clip, over_telephone(clip)[None], settings)
            rows.append(
                [tag == clip.language for tag in (*map(first_ranked, forced), final.language)]
            )
    assert (np.mean(rows, axis=0) >= [0.97, 0.98, 0.8]).all(), np.mean(rows, axis=0)


def test_accented_english_is_named_and_not_sent_to_an_interpreter(corpus):
    settings = [TrialSettings("flat", WIDER_LANGUAGES, 3), TrialSettings("us")]
    clips = [c for c in read_manifest(corpus / "accents.csv") if c.columns["accent"] != "us"][::3]
    calls = [LocalModel("default").identify(c, over_telephone(c)[None], settings) for c in clips]
    assert len(calls) > 100
    assert np.mean([first_ranked(forced) == "en" for forced, _ in calls]) >= 0.97
    assert np.mean([final.language not in ("en", None) for _, final in calls]) <= 0.01
