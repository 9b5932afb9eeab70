"""The default model on languages that it has no training data for."""

import numpy as np

from evaluation.systems import LocalModel, TrialSettings
from experiments.scorecard import NEVER_MET, over_telephone
from langid.data.manifest import read_manifest


def test_languages_that_the_model_has_never_met_are_seldom_named(corpus):
    system = LocalModel.cross_fitted("default")
    clips = [clip for clip in read_manifest(corpus / "languages.csv") if clip.language in NEVER_MET]
    finals = [system.identify(c, over_telephone(c)[None], [TrialSettings("us")])[0] for c in clips]
    assert np.mean([final.outcome == "identified" for final in finals]) <= 0.2
